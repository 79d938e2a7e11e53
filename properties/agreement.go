package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var agreement = property{
	name:      "oracle",
	statement: "Every element is within its rounding budget of the oracle, with every pair of options crossed.",
	core: func(*recipe.Space) recipes {
		dense := recipes{shape(1, 1, 4, 4, 4), shape(2, 3, 33, 33, 32), shape(1, 4, 128, 128, 64), shape(1, 2, 200, 200, 128)}
		everything := each(usualShapes(), func(r *recipe.Recipe, all []attn.Feature) { *r = r.With(all...) }, options)
		return slices.Concat(withEach(dense, attn.Causal), withEach(withEach(usualShapes(), options...), options...), everything)
	},
	draws: 560,
	vary:  func(*rapid.T, *recipe.Recipe) {},
}
