package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Kernels are specialised by head size, and have a faster path for whole tiles. Each
// specialisation is its own code, in which any option can go missing.
var modelShapes = property{
	name:      "model-shapes",
	statement: "Every option holds at the head sizes and lengths of real models, on whole tiles and on ragged ones.",
	level:     attn.AttentionLevel,
	core: func(s *recipe.Space) recipes {
		setWidths := func(r *recipe.Recipe, w [2]int) { r.D, r.Dv = w[0], w[1] }
		common := ladder(s, []int{32, 64, 80, 96, 128, 256}, 128)
		widths := each(sized(shape(1, 1, 6, 6, 1)), setHeadSize, slices.Concat(common, ladder(s, []int{40, 48, 72, 112, 160, 192, 320, 512}))...)
		if !s.FewShapes {
			widths = append(widths, each(widths[:1], setWidths, [2]int{192, 128}, [2]int{576, 512}, [2]int{128, 64}, [2]int{64, 128}, [2]int{96, 64})...)
		}
		whole := each(sized(shape(1, 1, 128, 128, 1)), setHeadSize, ladder(s, []int{64, 128}, 128)...)
		decode := each(sized(shape(1, 2, 1, 256, 1)), setHeadSize, ladder(s, []int{64, 128})...)
		tiled := each(sized(shape(1, 1, 130, 130, 1), shape(1, 1, 256, 256, 1)), setHeadSize, common...)
		// The sequences of well-known image, text and speech encoders.
		encoders := each(sized(shape(1, 1, 1, 1, 64)), setLength, ladder(s, []int{49, 50, 77, 100, 196, 197, 577})...)
		// Some paths start only when everything is large at once.
		grouped := func(r recipe.Recipe, kvHeads int) recipe.Recipe {
			r.Hkv = kvHeads
			return r
		}
		served := sized(
			grouped(shape(1, 16, 1, 1024, 128), 2), grouped(shape(2, 8, 1, 2048, 64), 2),
			shape(1, 1, 1024, 1024, 128).With(attn.Causal), grouped(shape(1, 4, 512, 512, 64), 2),
		)
		for i := range widths {
			widths[i].Values = recipe.Markers
		}
		return slices.Concat(
			withEach(widths, options...), folded(served...),
			// Large scores show a specialisation that rounds more coarsely than the rest.
			each(widths, setScores, levels(recipe.Shifted, 40)...),
			withEach(folded(slices.Concat(whole, decode)...), options...),
			withEach(folded(slices.Concat(tiled, encoders)...), attn.Causal),
		)
	},
	draws: 24,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.B, r.Hq, r.Hkv = 1, min(2, r.Hq/r.Hkv), 1
		r.Lq, r.Lk = recipe.Pick(t, 64, 128, 1, min(r.Lq, 160)), recipe.Pick(t, 64, 128, 256, min(r.Lk, 300))
		setHeadSize(r, recipe.Pick(t, 64, 128, 80, 96, 256, 32))
	},
}
