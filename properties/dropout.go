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
		many := each(sized(shape(32, 2, 16, 16, 18), shape(2, 2, 60, 60, 64)), setScores, recipe.Scores{Level: 0.5})
		tiny := withEach(sized(shape(2, 2, 5, 5, 8)), options...)
		idle := each(withEach(usualShapes(), attn.Causal), func(r *recipe.Recipe, rate float64) { r.Dropout = rate }, 0.5)
		return slices.Concat(
			each(withEach(many, attn.Causal, attn.GQA), setRate, 0.125, 0.5, 0.75),
			withEach(each(tiny, setRate, 0.25), attn.Gradients),
			idle,
		)
	},
}
