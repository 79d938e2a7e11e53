package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var dropout = property{
	name:      "dropout",
	statement: "Dropout does nothing unless training; then each weight is 0 or its value over 1−p, independently at rate p.",
	needs:     []attn.Feature{attn.Dropout},
	core: func(*recipe.Space) recipes {
		setRate := func(r *recipe.Recipe, rate float64) { r.Dropout, r.Training, r.Values = rate, true, recipe.Markers }
		// Each key needs a column of V to itself, and the statistics need many weights.
		many := each(sized(shape(32, 2, 16, 16, 18), shape(2, 2, 60, 60, 64), shape(1, 1, 64, 64, 64)), setScores, recipe.Scores{Level: 0.5})
		long := each(sized(shape(1, 1, 260, 16, 16), shape(1, 1, 12, 130, 130)), setScores, recipe.Scores{Level: 0.5})
		tiny := withEach(withEach(sized(shape(2, 2, 5, 5, 8)), hiders...), options...)
		idle := each(withEach(usualShapes(), attn.Causal), func(r *recipe.Recipe, rate float64) { r.Dropout = rate }, 0.5)
		return slices.Concat(
			each(many, setRate, 0.125, 0.75), each(slices.Concat(withEach(many, attn.Causal, attn.GQA), long), setRate, 0.5),
			withEach(each(tiny, setRate, 0.25), attn.Gradients),
			idle,
		)
	},
}
