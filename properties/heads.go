package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var heads = property{
	name:      "heads",
	statement: "Many heads give what each gives alone, in order.",
	core: func(s *recipe.Space) recipes {
		counts := ladder(s, []int{2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 32, 33, 40, 64, 65, 129}, 3, 17)
		many := each(sized(shape(2, 1, 5, 5, 4)), func(r *recipe.Recipe, n int) { r.Hq, r.Hkv = n, n }, counts...)
		return slices.Concat(withEach(many, attn.Bias), withEach(recipes{shape(2, 3, 9, 9, 8), shape(1, 4, 1, 40, 8)}, options...))
	},
	draws: 10,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		small(t, r)
		r.Hq, r.Hkv = r.Hq*2, r.Hkv*2
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		calls := []*attn.Problem{p}
		for h := range m.Hq {
			if h < 3 || h == m.Hq-1 {
				calls = append(calls, edit.Heads(p, []int{h}, []int{h / (m.Hq / m.Hkv)}))
			}
		}
		return calls
	},
}
