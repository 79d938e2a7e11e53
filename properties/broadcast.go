package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var broadcast = property{
	name:      "broadcast",
	statement: "A mask or bias in any broadcast form gives what its expansion gives.",
	unless:    unlessAny(attn.Mask, attn.Bias),
	core: func(s *recipe.Space) recipes {
		// Where every axis has one size, an index on the wrong axis is still in range.
		shapes := folded(shape(3, 3, 3, 3, 4), shape(2, 2, 4, 7, 8).With(attn.GQA), shape(2, 2, 35, 35, 8))
		forms := edit.Range(0, 16)
		masks := each(shapes, func(r *recipe.Recipe, form int) { r.Mask = recipe.Pattern{Kind: recipe.Scattered, Broadcast: form} }, forms...)
		biases := each(shapes, func(r *recipe.Recipe, form int) { r.Bias.Pattern = recipe.Pattern{Kind: recipe.Open, Broadcast: form} }, forms...)
		both := each(masks[:8], func(r *recipe.Recipe, form int) { r.Bias.Pattern = recipe.Pattern{Kind: recipe.Open, Broadcast: form} }, 1, 6)
		return slices.DeleteFunc(slices.Concat(masks, biases, both, each(slices.Concat(masks[:8], biases[:8]), add, attn.Causal)),
			func(r recipe.Recipe) bool {
				return r.Uses(attn.Mask) && !s.Supports(attn.Mask) || r.Uses(attn.Bias) && !s.Supports(attn.Bias)
			})
	},
	draws: 16,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Mask, r.Bias = recipe.DrawPattern(t), recipe.DrawBias(t)
		small(t, r)
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		return []*attn.Problem{p, edit.With(p, func(p *attn.Problem) { p.Mask, p.Bias = edit.Expand(p.Mask, m.Dims), edit.Expand(p.Bias, m.Dims) })}
	},
}
