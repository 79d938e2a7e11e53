package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var batch = property{
	name:      "batch",
	statement: "A batch's answer depends neither on its place nor on its neighbours, however loud they are.",
	core: func(s *recipe.Space) recipes {
		sizes := ladder(s, []int{2, 3, 4, 5, 8, 9, 17, 33, 65, 257}, 3, 17)
		many := each(sized(shape(1, 2, 3, 3, 4)), func(r *recipe.Recipe, n int) { r.B = n }, sizes...)
		return slices.Concat(withEach(many, attn.Mask, attn.KeyPadding), withEach(recipes{shape(3, 2, 9, 9, 8)}, options...))
	},
	draws: 10,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		small(t, r)
		r.B += 2
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		amplify := func(t *attn.Tensor) *attn.Tensor {
			return edit.Map(t, func(at int, x float64) float64 {
				if at < t.Len()/m.B {
					return 256 * x
				}
				return x
			})
		}
		loudFirst := edit.With(p, func(p *attn.Problem) { p.Q, p.V = amplify(p.Q), amplify(p.V) })
		return []*attn.Problem{p, edit.Batches(p, m.Permutation(m.B)), edit.Batches(p, []int{m.B - 1}), loudFirst}
	},
}
