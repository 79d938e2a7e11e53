package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

var strides = property{
	name:      "strides",
	statement: "Non-contiguous inputs give what contiguous ones give.",
	needs:     []attn.Feature{attn.Strided},
	core: func(*recipe.Space) recipes {
		shapes := slices.Concat(usualShapes(), withEach(recipes{shape(3, 3, 3, 3, 16)}, attn.Causal, attn.GQA, attn.Bias, attn.Gradients))
		return each(shapes, func(r *recipe.Recipe, s attn.Strides) { r.Strides = s }, attn.Transposed, attn.Sliced, attn.Stepped)
	},
	draws: 8,
	vary:  using(attn.Strided),
}
