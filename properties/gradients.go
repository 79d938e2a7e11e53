package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var gradients = property{
	name:      "gradients",
	statement: "Every gradient is within its rounding budget of the oracle's, and hidden keys get none.",
	needs:     []attn.Feature{attn.Gradients},
	core: func(s *recipe.Space) recipes {
		extras := append(slices.Clone(options), attn.BiasGradient, attn.Sinks, attn.KVLen)
		tiny := recipes{shape(2, 2, 3, 3, 4)}
		// Two keys, few channels and sparse values leave few terms in each budget.
		tight := each(folded(sized(shape(2, 4, 1, 2, 1), shape(2, 4, 2, 2, 2))...), setScores, levels(recipe.NormalScores, 1, 2)...)
		tiled := each(sized(shape(1, 1, 1, 1, 8)), setLength, ladder(s, []int{1, 16, 17, 33, 64, 65, 129, 192})...)
		long := each(sized(shape(1, 1, 2, 1025, 8), shape(1, 1, 1025, 3, 8)), setValues, recipe.Marked, recipe.Constant)
		biasForms := each(tiny, func(r *recipe.Recipe, form int) {
			r.Bias.Pattern, r.BiasGradient = recipe.Pattern{Kind: recipe.Open, Broadcast: form}, true
		}, edit.Range(0, 8)...)
		sunk := each(recipes{shape(1, 1, 2, 2, 4), shape(1, 2, 9, 9, 8)}, setBias, recipe.Bias{Pattern: recipe.Pattern{Kind: recipe.Blank}, Fill: -1e9})
		core := slices.Concat(
			withEach(withEach(tiny, options...), extras...), withEach(tight, attn.Causal, attn.Softcap, attn.Scale, attn.BiasGradient),
			withEach(folded(shape(1, 1, 67, 67, 16), shape(1, 2, 1, 70, 16), shape(1, 1, 9, 40, 8), shape(1, 2, 11, 5, 8)), extras...),
			each(withEach(each(tiled, setValues, recipe.Marked), attn.Causal, attn.Mask), setScores, recipe.Scores{Kind: recipe.Shifted, Level: -120}),
			withEach(folded(tiled...), attn.Causal), each(sized(shape(1, 1, 4, 4, 1)), setHeadSize, ladder(s, []int{33, 64, 80, 128, 256})...),
			each(withEach(tiny, attn.Causal, attn.BiasGradient), setScale, 0, -0.5),
			long, biasForms, sunk, withEach(recipe.EmptyRowRecipes(shape(2, 2, 3, 3, 4)), attn.BiasGradient), each(extremeSizes(s), add, attn.BiasGradient),
		)
		return each(core, add, attn.Gradients)
	},
	draws: 40,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Lq, r.Lk = 1+(r.Lq-1)%96, 1+(r.Lk-1)%96
		r.BiasGradient = r.Uses(attn.Bias) && recipe.OneIn(t, 2)
		using(attn.Gradients)(t, r)
	},
}
