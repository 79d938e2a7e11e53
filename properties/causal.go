package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var causal = property{
	name:      "causal",
	statement: "At every position, a row is unmoved when its future is given dominant scores and huge values.",
	needs:     []attn.Feature{attn.Causal},
	core: func(*recipe.Space) recipes {
		shapes := recipes{
			shape(1, 1, 2, 2, 4), shape(1, 1, 34, 34, 8), shape(1, 1, 66, 66, 8), shape(1, 4, 64, 64, 64), shape(1, 1, 260, 260, 8),
			shape(1, 2, 5, 12, 8), shape(1, 2, 12, 5, 8), shape(1, 2, 1, 70, 8), shape(1, 1, 17, 200, 8), shape(1, 1, 140, 40, 8),
		}
		return each(slices.Concat(shapes, withEach(recipes{shape(2, 2, 6, 6, 8)}, options...)), add, attn.Causal)
	},
	draws: 16,
	vary:  using(attn.Causal),
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		calls := []*attn.Problem{p}
		for _, i := range pivots(m) {
			calls = append(calls, edit.Louden(p, i, loudScore))
		}
		return calls
	},
}

// pivots lists every row of a small problem, and a few on the tile edges of a large one.
func pivots(m *recipe.Maker) []int {
	if m.Work()*m.Lq <= 1<<24 && m.Variant == 0 {
		return edit.Range(0, m.Lq)
	}
	rows := []int{0, m.Below(m.Lq), max(0, m.Below(m.Lq)/16*16-1), max(0, m.Lq-2)}
	slices.Sort(rows)
	return slices.Compact(rows)
}
