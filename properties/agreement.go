package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var agreement = property{
	name:      "oracle",
	statement: "Every element is within its rounding budget of the oracle, with every pair of features crossed.",
	core: func(*recipe.Space) recipes {
		dense := recipes{shape(1, 1, 4, 4, 4), shape(2, 3, 33, 33, 32), shape(1, 4, 128, 128, 64), shape(1, 2, 200, 200, 128)}
		everything := each(usualShapes(), func(r *recipe.Recipe, all []attn.Feature) { *r = r.With(all...) }, options)
		return slices.Concat(withEach(dense, attn.Causal), withEach(withEach(usualShapes(), options...), options...), everything, everyPair())
	},
	draws: 560,
	vary:  func(*rapid.T, *recipe.Recipe) {},
}

// everyPair crosses all features, on a problem small enough to give each key a column of V.
func everyPair() (pairs recipes) {
	base := shape(2, 2, 5, 5, 12)
	base.Values = recipe.Markers
	for i, first := range attn.AllFeatures() {
		for _, second := range attn.AllFeatures()[:i] {
			r := base.With(first, second)
			if r.Offsets { // an offset moves nothing without a diagonal
				r = r.With(attn.Causal)
			}
			pairs = append(pairs, r)
		}
	}
	return pairs
}
