package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var visibility = property{
	name:      "visibility",
	statement: "The weights, read through V, are non-zero just where every rule lets a key through, whole hidden tiles included.",
	unless:    unlessAny(attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding),
	core: func(*recipe.Space) recipes {
		var fine, coarse []recipe.Pattern
		for _, kind := range []recipe.PatternKind{recipe.Open, recipe.Scattered, recipe.Holes, recipe.Lone, recipe.Band, recipe.Past} {
			fine = append(fine, recipe.Pattern{Kind: kind})
		}
		for _, kind := range []recipe.PatternKind{recipe.Leading, recipe.Middle, recipe.Trailing, recipe.Blocks} {
			fine = append(fine, recipe.Pattern{Kind: kind, Tile: 1})
			coarse = append(coarse, recipe.Pattern{Kind: kind, Tile: 64}, recipe.Pattern{Kind: kind, Tile: 512})
		}
		narrow := withEach(folded(shape(2, 2, 8, 8, 8), shape(2, 1, 70, 70, 32)), attn.Causal)
		wide := folded(shape(3, 1, 2, 1100, 16), shape(2, 1, 1, 2100, 16))
		return slices.Concat(
			each(narrow, setMask, fine...), each(narrow, setPadding, fine...),
			each(wide, setMask, coarse...), each(wide, setPadding, coarse...),
			each(withEach(folded(shape(1, 1, 260, 260, 16)), attn.Causal), setMask, slices.Concat(fine[2:6], coarse[:1], coarse[6:7])...),
			each(folded(shape(1, 1, 640, 640, 16)), setMask, recipe.Pattern{Kind: recipe.Band}),
		)
	},
	draws: 30,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		using(recipe.Pick(t, hiders...), recipe.Pick(t, hiders...))(t, r)
		r.Scores = recipe.Scores{Kind: recipe.Flat}
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		if m.Lk > 4*m.Dv {
			return []*attn.Problem{p, edit.Louden(p, m.Below(m.Lq), loudScore)}
		}
		return weightReadings(m, p)
	},
}
