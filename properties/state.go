package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var state = property{
	name:      "state",
	statement: "No call depends on an earlier one, even of the same shape with other data and options.",
	core: func(*recipe.Space) recipes {
		return slices.Concat(withEach(recipes{shape(1, 1, 3, 3, 2), shape(2, 2, 2, 5, 4)}, options...), withEach(usualShapes(), attn.Causal))
	},
	draws: 10,
	vary:  small,
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		other := m.Build()
		calls := []*attn.Problem{p, other, edit.With(other, nudgeOptions)}
		for _, f := range p.Features() {
			calls = append(calls, edit.Without(other, f), p)
		}
		// Smaller problems after a larger one meet what it left in a reused buffer.
		half := func(n int) []int { return edit.Range(0, (n+1)/2) }
		narrower := edit.Channels(other, half(m.D), half(m.Dv))
		return append(calls, edit.Keys(edit.Rows(other, half(m.Lq)), half(m.Lk)), narrower, p)
	},
}

// nudgeOptions keeps each option in use, with another value.
func nudgeOptions(p *attn.Problem) {
	if p.Scale != nil {
		p.Scale = new(*p.Scale / 2)
	}
	if p.Window != nil {
		p.Window = &attn.Window{p.Window[0] / 2, p.Window[1] / 2}
	}
	p.Softcap /= 2
}
