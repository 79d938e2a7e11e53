package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var cacheLength = property{
	name:      "cache",
	statement: "Each batch has its own query offset and KV length, and not even NaN past the length reaches the output.",
	unless:    unlessAny(attn.KVLen, attn.QOffset),
	core: func(*recipe.Space) recipes {
		caches := servingShapes()
		offset := each(each(caches, add, attn.Causal, attn.Windowed), add, attn.QOffset)
		limited := each(slices.Concat(withEach(caches, options...), offset), add, attn.KVLen)
		return slices.Concat(offset, each(limited, setStale, recipe.LoudSlots, recipe.NaNSlots))
	},
	draws: 30,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Offsets, r.Stale = recipe.OneIn(t, 2), recipe.Pick(t, recipe.LoudSlots, recipe.NaNSlots)
		using(attn.KVLen)(t, r)
	},
}

func servingShapes() recipes {
	return folded(shape(3, 2, 1, 16, 8), shape(3, 2, 4, 24, 8), shape(3, 1, 1, 320, 16), shape(3, 1, 18, 128, 16))
}

func setStale(r *recipe.Recipe, stale recipe.Stale) { r.Stale = stale }
