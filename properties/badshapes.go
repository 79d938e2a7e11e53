package properties

import (
	"maps"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var badShapes = property{
	name:      "bad-shapes",
	statement: "Mismatched shapes get an error, not an answer or a crash.",
	unless:    unlessPromised(func(s *recipe.Space) bool { return s.RejectsBadShapes }),
	core: func(*recipe.Space) recipes {
		r := shape(3, 4, 5, 5, 8)
		r.Weights = recipe.Permuted
		bases := withEach(recipes{r}, attn.Mask, attn.KeyPadding, attn.Bias)
		return each(bases, func(r *recipe.Recipe, variant int) { r.Variant = variant }, edit.Range(0, 8)...)
	},
	// One axis of one of the last two inputs grows by one.
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		var names []string
		for name := range p.Inputs() {
			names = append(names, name)
		}
		name := names[len(names)-1-m.Variant/4%2]
		t := maps.Collect(p.Inputs())[name]
		axis := m.Variant % len(t.Shape)
		longer := edit.With(p, func(p *attn.Problem) { p.SetInput(name, t.Take(axis, append(edit.Range(0, t.Shape[axis]), 0))) })
		// A wider V is no mismatch, and with heads packed, one more of them may pass for that.
		if longer.Validate() == nil || m.Space.Layout == attn.BLD && name == "v" && axis == 1 {
			longer.V = t.Take(2, append(edit.Range(0, t.Shape[2]), 0, 0))
		}
		return []*attn.Problem{longer}
	},
	mustReject: true,
}
