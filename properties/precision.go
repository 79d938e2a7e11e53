package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Each probe leaves one kind of rounding to do, so that the budget is a few units
// in the last place and a narrower type cannot hide in it.
var precision = property{
	name:      "precision",
	statement: "No product, sum, score or exponential is coarser than the declared precision.",
	core: func(s *recipe.Space) recipes {
		flat := recipe.Scores{Kind: recipe.Flat}
		loneKey := each(sized(shape(2, 4, 1, 1, 64), shape(1, 2, 2, 2, 16)), setScores, flat)
		longSums := each(sized(shape(1, 1, 2, 300, 8), shape(1, 1, 1, 800, 8), shape(1, 1, 1, 1024, 8), shape(1, 1, 2, 5000, 8), shape(1, 1, 600, 600, 4)), setScores, flat)
		fewProducts := each(folded(sized(shape(2, 4, 4, 4, 1), shape(4, 4, 2, 2, 2), shape(2, 4, 4, 4, 3), shape(1, 2, 40, 40, 5))...), setScores,
			slices.Concat(levels(recipe.NormalScores, 1, 3, 6), levels(recipe.Shifted, 40, -300))...)
		// A sum that is kept in the I/O type between tiles drifts once there are many of them.
		manyTiles := sized(shape(1, 1, 1, 40000, 16), shape(1, 1, 70, 9000, 16))
		if !s.Supports(attn.CrossLength) {
			manyTiles = sized(shape(1, 1, 4096, 4096, 16))
		}
		return slices.Concat(
			each(each(manyTiles, setScores, flat), setValues, recipe.Constant, recipe.Stepped),
			each(loneKey, setValues, recipe.Constant),
			each(longSums, setValues, recipe.Constant, recipe.Ones),
			each(folded(shape(1, 1, 2, 2, 64), shape(1, 2, 4, 4, 128), shape(1, 1, 33, 33, 32)), setScores, recipe.Scores{Kind: recipe.Cancelling}),
			each(folded(sized(shape(1, 2, 4, 64, 64), shape(1, 1, 1, 200, 64))...), setScores, levels(recipe.Ramp, 1, 1.3, 0.11, 0.013, -0.37)...),
			withEach(fewProducts, attn.Scale, attn.Causal),
			each(each(folded(shape(2, 2, 8, 8, 8)), setScores, flat), setBias, recipe.Bias{Pattern: recipe.Pattern{Kind: recipe.Open}, Gain: 4}),
		)
	},
}
