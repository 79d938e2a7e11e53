package properties

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var extremes = property{
	name:      "extremes",
	statement: "Huge, hugely negative and shifted logits, and values far from 1, are stable with and without masks.",
	core: func(*recipe.Space) recipes {
		// Powers of two keep these scores exact, and a lone visible key keeps its budget tight.
		exact := each(sized(shape(1, 2, 1, 1, 4), shape(1, 2, 2, 2, 4), shape(1, 2, 2, 2, 1)), setScores,
			levels(recipe.Extreme, 64, 128, 1024, 0x1p17, 0x1p29, 0x1p40, -16, -64, -128, -1024, -0x1p14, -0x1p17, -0x1p20, -0x1p30, -0x1p40)...)
		noisy := slices.Concat(
			levels(recipe.NormalScores, 8, 30), levels(recipe.Split, 100),
			levels(recipe.Shifted, 25, 60, 95, 800, 1e4, -25, -60, -110, -800, -2e4, -7e4),
		)
		hidden := each(exact, setBias, recipe.Bias{Pattern: recipe.Pattern{Kind: recipe.Lone}, Gain: 0x1p-1074})
		return slices.Concat(
			withEach(exact, attn.Causal, attn.KeyPadding), each(exact, setMask, recipe.Pattern{Kind: recipe.Lone}),
			each(exact, setWindow, attn.Window{0, 0}), hidden,
			withEach(each(folded(shape(2, 2, 6, 6, 4)), setScores, noisy...), attn.Causal, attn.Mask, attn.Bias),
			each(folded(shape(1, 1, 67, 67, 4), shape(1, 2, 1, 600, 4).With(attn.GQA)), setScores, noisy...),
			each(recipes{shape(1, 2, 64, 64, 64)}, setScores, levels(recipe.NormalScores, 30)...),
			each(usualShapes(), setScores, levels(recipe.Lopsided, 20, -20)...),
			each(each(usualShapes(), setValues, recipe.Huge, recipe.Tiny, recipe.Offset), setScores, recipe.Scores{}, recipe.Scores{Kind: recipe.Flat}),
		)
	},
	draws: 40,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		small(t, r)
		r.Scores.Kind = recipe.Pick(t, recipe.Shifted, recipe.Extreme, recipe.Split, recipe.Jump)
		r.Scores.Level = math.Ldexp(recipe.Pick(t, 1.0, -1), 5+recipe.Below(t, 13))
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		if m.Scores.Kind != recipe.Extreme || !slices.ContainsFunc(append(hiders, attn.Bias), m.Uses) {
			return []*attn.Problem{p}
		}
		// A finite stand-in for −∞ loses to a hidden score this far above the visible ones.
		return []*attn.Problem{p, edit.Louden(p, 0, 4*math.Abs(m.Scores.Level))}
	},
}
