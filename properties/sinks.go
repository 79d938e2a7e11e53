package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var sinks = property{
	name:      "sinks",
	statement: "A head's sink joins each row's denominator once, unscaled and uncapped, and adds no value.",
	needs:     []attn.Feature{attn.Sinks},
	core: func(*recipe.Space) recipes {
		// Low scores keep the sink's share large in a long row.
		long := each(folded(shape(2, 2, 1, 1100, 8), shape(1, 2, 3, 300, 8)), setScores, levels(recipe.Shifted, -6, -120, 120)...)
		split := each(long, setPadding, recipe.Pattern{Kind: recipe.Leading, Tile: 256})
		return each(slices.Concat(withEach(usualShapes(), options...), withEach(long, attn.Windowed, attn.KVLen), split), add, attn.Sinks)
	},
	draws: 20,
	vary:  using(attn.Sinks),
}
