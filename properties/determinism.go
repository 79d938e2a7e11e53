package properties

import (
	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var determinism = property{
	name:      "determinism",
	statement: "A repeated call gives the same bits.",
	unless:    unlessPromised(func(s *recipe.Space) bool { return s.Deterministic }),
	core: func(*recipe.Space) recipes {
		return append(withEach(usualShapes(), attn.Causal), shape(1, 2, 1, 4100, 16), shape(2, 2, 70, 70, 8).With(attn.GQA, attn.Gradients))
	},
	draws:  8,
	vary:   small,
	relate: func(_ *recipe.Maker, p *attn.Problem) []*attn.Problem { return []*attn.Problem{p, p} },
}
