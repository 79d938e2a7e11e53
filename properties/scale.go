package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var scale = property{
	name:      "scale",
	statement: "The default scale is 1/√D at every head size, and a given scale is honoured, zero and negative too.",
	core: func(s *recipe.Space) recipes {
		every := each(sized(shape(1, 1, 4, 4, 1)), setHeadSize, ladder(s, edit.Range(1, 257), 1, 7, 80, 256)...)
		// A long fall in the scores magnifies a small error in their scale.
		ramps := each(sized(shape(1, 1, 16, 16, 1)), setHeadSize, ladder(s, recipe.HeadSizes, 24, 64)...)
		ramps = each(folded(ramps...), setScores, recipe.Scores{Kind: recipe.Ramp, Level: 0.6})
		tiled := each(sized(shape(1, 2, 35, 35, 1)), setHeadSize, ladder(s, recipe.HeadSizes)...)
		given := slices.Concat(
			each(usualShapes(), setScale, 1, 0.125, 1.0/3, 2, 1e-3, 0, -0.25),
			each(withEach(folded(shape(2, 2, 5, 5, 4), shape(1, 1, 40, 40, 8)), options...), setScale, 0, -1, 1, 3),
			each(ramps[:min(len(ramps), 12)], setScale, 0.3),
		)
		return slices.Concat(each(every, setValues, recipe.Markers), withEach(ramps, attn.ValueSize), each(tiled, add, attn.Causal), given)
	},
	draws: 20,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		small(t, r)
		r.Scale = recipe.Pick(t, nil, nil, new(0.0), new(-0.5), new(1.0), new(1.7))
		r.D = recipe.Pick(t, recipe.HeadSizes...)
		r.Dv = recipe.Pick(t, r.D, r.Dv)
	},
}
