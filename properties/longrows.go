package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Other properties make single keys show through sparse values. An error that is spread over
// dense ones stays inside the budget of a long row, and only the simulation can see it.
var longRows = property{
	name:      "long-rows",
	statement: "On ordinary data, rows of up to 131,072 keys and their gradients err by no more than simulated rounding does.",
	core: func(s *recipe.Space) recipes {
		rows := sized(shape(1, 2, 1, 4100, 64), shape(1, 1, 2, 131072, 8), shape(1, 2, 1, 32768, 16).With(attn.GQA), shape(1, 1, 1030, 1030, 16).With(attn.Causal))
		if !s.Supports(attn.CrossLength) {
			rows = sized(shape(1, 1, 2049, 2049, 16))
		}
		for i := range rows {
			rows[i].Gauged = true
		}
		if !s.Supports(attn.Gradients) {
			return rows
		}
		return slices.Concat(rows, each(sized(shape(1, 1, 8, 4100, 16), shape(1, 1, 4100, 8, 16), shape(1, 1, 520, 520, 16).With(attn.Causal)), add, attn.Gradients))
	},
	draws: 8,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Lq, r.Lk = recipe.Pick(t, 1, 2, 5, 17), 500+recipe.Below(t, 8000)
		r.Values = recipe.Pick(t, recipe.NormalValues, recipe.NormalValues, recipe.Offset, recipe.Stepped, recipe.Constant)
		r.Gradients = recipe.OneIn(t, 3)
		r.Trim(1 << 22)
	},
}
