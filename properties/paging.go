package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var paging = property{
	name:      "paging",
	statement: "A cache read through a block table gives what a contiguous one gives, whatever its unused pages hold.",
	needs:     []attn.Feature{attn.BlockTable},
	core: func(*recipe.Space) recipes {
		setPage := func(r *recipe.Recipe, slots int) { r.Lengths, r.Page = true, slots }
		paged := slices.Concat(
			each(withEach(servingShapes(), attn.Causal), setPage, 1, 4, 5, 16, 64),
			each(each(servingShapes()[:2], add, append(slices.Clone(options), attn.Sinks, attn.ReturnLSE)...), setPage, 4),
		)
		return each(paged, setStale, recipe.LoudSlots, recipe.NaNSlots)
	},
	draws: 16,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Offsets, r.Stale = recipe.OneIn(t, 2), recipe.Pick(t, recipe.LoudSlots, recipe.NaNSlots)
		r.Lengths, r.Page = true, recipe.Pick(t, 4, 1, 3, 8, 16, 32, 256)
		small(t, r)
	},
}
