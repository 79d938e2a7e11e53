package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var emptyRows = property{
	name:      "empty-rows",
	statement: "A row that sees no key follows the declared policy, however it came to be empty, and spares the other rows.",
	unless: func(s *recipe.Space) string {
		if s.EmptyRows == attn.EmptyUndefined {
			return "the engine has no empty-row policy, or takes nothing that could empty a row"
		}
		return ""
	},
	core: func(s *recipe.Space) (core recipes) {
		shapes := slices.Concat(
			withEach(recipes{shape(2, 2, 3, 3, 4)}, attn.GQA, attn.Softcap, attn.Bias, attn.Causal, attn.Sinks),
			recipes{shape(1, 1, 1, 1, 4), shape(2, 1, 2, 2, 2), shape(2, 2, 70, 70, 8), shape(2, 1, 1, 300, 8), shape(1, 1, 200, 200, 4)},
		)
		for _, r := range shapes {
			core = append(core, recipe.EmptyRowRecipes(r)...)
		}
		return slices.DeleteFunc(core, func(r recipe.Recipe) bool { return !s.Supports(r.Without(attn.CrossLength).Features()...) })
	},
	draws: 12,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		small(t, r)
		*r = recipe.Pick(t, recipe.EmptyRowRecipes(*r)...)
	},
}
