package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var groupedHeads = property{
	name:      "gqa",
	statement: "Grouped heads give what repeating each KV head gives.",
	needs:     []attn.Feature{attn.GQA},
	core: func(s *recipe.Space) recipes {
		type counts struct{ query, kv int }
		setHeads := func(r *recipe.Recipe, c counts) { r.Hq, r.Hkv = c.query, c.kv }
		groupings := []counts{{2, 1}, {6, 2}, {3, 1}, {4, 2}, {6, 3}, {8, 1}, {8, 2}, {10, 2}, {12, 2}, {14, 2}, {16, 2}, {32, 8}, {32, 2}, {71, 1}}
		if s.FewShapes {
			groupings = groupings[:2]
		}
		return slices.Concat(
			withEach(each(sized(shape(2, 1, 5, 5, 4), shape(2, 1, 1, 20, 4)), setHeads, groupings...), attn.Causal),
			each(each(folded(shape(2, 1, 7, 7, 8), shape(2, 1, 3, 40, 8)), setHeads, groupings[:2]...), add, options...),
			each(folded(sized(shape(1, 1, 1, 1024, 16))...), setHeads, counts{32, 2}),
			// Decode kernels pack a group into a tile, and split long rows.
			each(folded(sized(shape(1, 1, 1, 1100, 8))...), setHeads, groupings...),
		)
	},
	draws: 20,
	vary:  using(attn.GQA),
	relate: func(_ *recipe.Maker, p *attn.Problem) []*attn.Problem {
		return []*attn.Problem{p, edit.RepeatKV(p)}
	},
}
