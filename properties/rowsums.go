package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var rowSums = property{
	name:      "row-sums",
	statement: "The weights, read through V, are non-negative and sum to 1 in each row.",
	core: func(*recipe.Space) recipes {
		shapes := recipes{shape(1, 1, 2, 2, 2), shape(2, 2, 7, 7, 8), shape(1, 2, 40, 40, 16), shape(1, 1, 3, 300, 32)}
		return withEach(each(shapes, setScores, levels(recipe.NormalScores, 1, 3)...), attn.Causal, attn.Mask)
	},
	draws: 20,
	vary:  small,
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		ones := edit.With(p, func(p *attn.Problem) { p.V = edit.Map(p.V, func(int, float64) float64 { return 1 }) })
		return append(weightReadings(m, p), ones)
	},
}

// weightReadings reads the weights in slices as wide as V: the first two, the last
// and one between. A wider V could send the engine down another path.
func weightReadings(m *recipe.Maker, p *attn.Problem) (calls []*attn.Problem) {
	last := (m.Lk - 1) / m.Dv
	chosen := []int{0, min(1, last), m.Below(last + 1), last}
	slices.Sort(chosen)
	for _, slice := range slices.Compact(chosen) {
		calls = append(calls, edit.OneHot(p, slice*m.Dv))
	}
	return calls
}
