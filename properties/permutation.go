package properties

import (
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var permutation = property{
	name:      "permutation",
	statement: "Reordering the keys, with their values, mask and bias, changes nothing.",
	core: func(*recipe.Space) recipes {
		return withEach(usualShapes(), attn.Mask, attn.KeyPadding, attn.Bias)
	},
	draws: 10,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		*r = r.Without(attn.Causal, attn.Windowed)
		small(t, r)
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		return []*attn.Problem{p, edit.Keys(p, m.Permutation(m.Lk))}
	},
}
