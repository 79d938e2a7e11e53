package properties

import (
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var projections = property{
	name:      "projections",
	statement: "A layer splits Q, K, V and the heads, scales by the head size, merges and projects as documented.",
	level:     attn.LayerLevel,
	core: func(*recipe.Space) recipes {
		shapes := recipes{
			shape(1, 1, 2, 2, 1), shape(1, 1, 3, 3, 2), shape(1, 2, 2, 2, 2), shape(2, 3, 5, 5, 3), shape(3, 3, 3, 3, 3), shape(2, 4, 9, 9, 7),
			shape(1, 12, 4, 4, 5), shape(2, 2, 67, 67, 16), shape(1, 2, 6, 6, 64), shape(2, 8, 1, 1, 8),
		}
		weighted := each(shapes, func(r *recipe.Recipe, w recipe.Weights) { r.Weights = w }, recipe.Permuted, recipe.Dense)
		return withEach(withEach(weighted, attn.Causal), attn.KeyPadding, attn.Gradients)
	},
	draws: 40,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Weights = recipe.Pick(t, recipe.Permuted, recipe.Dense)
		r.Hq, r.D, r.Lk = r.Hkv, min(r.D, 128/r.Hkv), min(r.Lq, 130)
		r.Lq = r.Lk
	},
}
