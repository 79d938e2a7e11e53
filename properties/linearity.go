package properties

import (
	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var linearity = property{
	name:      "linearity",
	statement: "The output is linear in V: it follows sums, negation, scaling and zero.",
	core: func(*recipe.Space) recipes {
		return withEach(each(usualShapes(), setValues, recipe.NormalValues), attn.Causal)
	},
	draws: 8,
	vary:  small,
	relate: func(m *recipe.Maker, p *attn.Problem) (calls []*attn.Problem) {
		other := m.Normals(p.V.Len(), 1)
		for _, mix := range [][2]float64{{1, 0}, {0, 1}, {1, 1}, {-512, 0}, {0, 0}} {
			calls = append(calls, edit.With(p, func(p *attn.Problem) {
				p.V = edit.Map(p.V, func(at int, x float64) float64 { return mix[0]*x + mix[1]*other[at] })
			}))
		}
		return calls
	},
}
