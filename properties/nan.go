package properties

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var visibleNaN = property{
	name:      "nan",
	statement: "A row that sees a NaN, in its query, a key or a value, never comes back finite.",
	level:     attn.AttentionLevel,
	core: func(s *recipe.Space) recipes {
		shapes := each(sized(shape(2, 2, 1, 1, 8)), setLength, ladder(s, []int{1, 2, 4, 7, 16, 67}, 2)...)
		return slices.Concat(withEach(shapes, attn.Causal), each(recipes{shape(1, 2, 5, 5, 8)}, add, append(slices.Clone(options), attn.ReturnLSE)...), recipes{shape(1, 2, 1, 600, 8)})
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		poison := func(t *attn.Tensor, everywhere bool) *attn.Tensor {
			size := t.Shape[2] * t.Shape[3]
			chosen := m.Below(size)
			return edit.Map(t, func(at int, x float64) float64 {
				if everywhere || at%size == chosen {
					return math.NaN()
				}
				return x
			})
		}
		return []*attn.Problem{
			edit.With(p, func(p *attn.Problem) { p.Q = poison(p.Q, false) }),
			edit.With(p, func(p *attn.Problem) { p.K = poison(p.K, false) }),
			edit.With(p, func(p *attn.Problem) { p.V = poison(p.V, false) }),
			edit.With(p, func(p *attn.Problem) { p.Q = poison(p.Q, true) }),
		}
	},
}
