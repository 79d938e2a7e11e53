package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var runningMax = property{
	name:      "running-max",
	statement: "A row's maximum may climb slowly, jump late, come first or belong to a hidden key.",
	core: func(*recipe.Space) recipes {
		scores := slices.Concat(
			levels(recipe.Climb, 1.0/256, 1.0/32, 0.25, 2, -1.0/32, -2), levels(recipe.Jump, 4, 9, 20, 120), levels(recipe.Sink, 9, 13, 18, 120),
		)
		shapes := folded(shape(1, 2, 3, 515, 8), shape(1, 2, 1, 2100, 8), shape(1, 1, 140, 140, 8).With(attn.Causal))
		return slices.Concat(
			each(shapes, setScores, scores...),
			each(each(shapes[:1], setValues, recipe.Offset, recipe.Marked), setScores, scores...),
			each(recipes{shape(2, 2, 6, 6, 8), shape(1, 1, 70, 70, 8)}, add, hiders...),
		)
	},
	draws: 20,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Scores.Kind = recipe.Pick(t, recipe.Jump, recipe.Sink, recipe.Climb)
		if r.Scores.Level = float64(3 + recipe.Below(t, 32)); r.Scores.Kind == recipe.Climb {
			r.Scores.Level /= 128
		}
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		if m.Scores.Kind != recipe.NormalScores {
			return []*attn.Problem{p}
		}
		// Subtracting this as the maximum would underflow every visible weight, even in f64.
		return []*attn.Problem{edit.Louden(p, m.Lq/2, 150), edit.Louden(p, m.Lq/2, 900)}
	},
}
