package properties

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var bias = property{
	name:      "bias",
	statement: "The bias is added as it is, after the scale and the softcap; −∞ hides a key, and a finite value never does.",
	needs:     []attn.Feature{attn.Bias},
	core: func(*recipe.Space) recipes {
		open, scattered := recipe.Pattern{Kind: recipe.Open}, recipe.Pattern{Kind: recipe.Scattered}
		biases := []recipe.Bias{
			{Pattern: open}, {Pattern: open, Gain: 0.05}, {Pattern: open, Gain: 12}, {Pattern: open, Gain: 3e4}, {Pattern: open, Slopes: true},
			{Pattern: scattered}, {Pattern: scattered, Fill: -12}, {Pattern: scattered, Fill: -1e4}, {Pattern: scattered, Fill: -1e9},
			{Pattern: scattered, Fill: -math.MaxFloat64}, {Pattern: recipe.Pattern{Kind: recipe.Leading, Tile: 64}},
			{Pattern: recipe.Pattern{Kind: recipe.Blank}, Fill: -1e4},
		}
		leading := recipe.Bias{Pattern: recipe.Pattern{Kind: recipe.Leading, Tile: 512}}
		return slices.Concat(
			each(usualShapes(), setBias, biases...),
			each(each(folded(shape(2, 2, 5, 5, 8)), add, attn.Causal, attn.Softcap, attn.Scale, attn.Mask, attn.KeyPadding), setBias, biases...),
			each(folded(shape(2, 1, 2, 1100, 8)), setBias, leading),
		)
	},
	draws: 30,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Bias = recipe.DrawBias(t)
		small(t, r)
	},
}
