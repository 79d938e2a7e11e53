package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var logSumExp = property{
	name:      "lse",
	statement: "The second output is each row's natural log-sum-exp over its visible keys.",
	needs:     []attn.Feature{attn.ReturnLSE},
	core: func(s *recipe.Space) recipes {
		shifted := each(append(usualShapes(), shape(1, 2, 1, 2100, 8)), setScores, levels(recipe.Split, 3, 200)...)
		core := slices.Concat(withEach(usualShapes(), append(slices.Clone(options), attn.Sinks, attn.KVLen)...), shifted, recipe.EmptyRowRecipes(shape(3, 2, 4, 4, 4)), extremeSizes(s),
			each(usualShapes()[:1], setScale, 0, -0.5))
		return each(core, add, attn.ReturnLSE)
	},
	draws: 20,
	vary:  using(attn.ReturnLSE),
}
