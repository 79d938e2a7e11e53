package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var softcap = property{
	name:      "softcap",
	statement: "The softcap is cap·tanh(x/cap) of the scaled score, before bias and masks, however far beyond the cap that is.",
	needs:     []attn.Feature{attn.Softcap},
	core: func(*recipe.Space) recipes {
		scores := slices.Concat(levels(recipe.NormalScores, 1, 6, 40), levels(recipe.Split, 5000))
		tiny := withEach(folded(shape(2, 2, 5, 5, 8)), options...)
		return slices.Concat(
			each(each(usualShapes(), setScores, scores...), setSoftcap, 0.5, 5, 50),
			each(each(tiny, setScores, scores[:2]...), setSoftcap, 1, 30),
			each(each(folded(shape(1, 1, 32, 32, 32)), setScores, levels(recipe.Ramp, 1, -1)...), setSoftcap, 20, 200),
		)
	},
	draws: 20,
	vary:  using(attn.Softcap),
}
