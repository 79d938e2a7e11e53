package properties

import (
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var hiddenNaN = property{
	name:      "hidden-nan",
	statement: "NaN in a hidden key or value stays out of the output.",
	level:     attn.AttentionLevel,
	unless:    unlessPromised(func(s *recipe.Space) bool { return s.HiddenNaNSafe }),
	core:      func(*recipe.Space) recipes { return each(usualShapes(), add, hiders...) },
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		row := m.Below(m.Lq)
		return []*attn.Problem{
			edit.Hidden(p, row, func(_, k, _ []float64) { k[0] = math.NaN() }),
			edit.Hidden(p, row, func(_, _, v []float64) { v[0] = math.NaN() }),
		}
	},
}
