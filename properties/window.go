package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var window = property{
	name:      "window",
	statement: "A window ends exactly on its left and right edges, alone and under causality.",
	needs:     []attn.Feature{attn.Windowed},
	core: func(*recipe.Space) recipes {
		var short, long []attn.Window
		for _, left := range []int{-1, 0, 1, 3} {
			for _, right := range []int{-1, 0, 2} {
				short = append(short, attn.Window{left, right})
			}
		}
		short = append(short, attn.Window{6, 6}, attn.Window{7, 0}, attn.Window{8, 8}, attn.Window{100000, 0})
		for _, reach := range []int{15, 16, 31, 32, 63, 64, 65, 127, 128, 256} {
			long = append(long, attn.Window{reach, 0}, attn.Window{2, reach})
		}
		shapes := folded(shape(1, 2, 8, 8, 8), shape(1, 2, 4, 11, 16), shape(1, 2, 9, 5, 8), shape(1, 2, 1, 9, 16))
		return slices.Concat(
			each(withEach(shapes, attn.Causal), setWindow, short...),
			each(folded(shape(1, 1, 300, 300, 16), shape(1, 1, 1, 400, 16)), setWindow, long...),
			each(folded(shape(1, 1, 1100, 1100, 8).With(attn.Causal)), setWindow, attn.Window{9, -1}, attn.Window{1023, 0}),
		)
	},
	draws: 30,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		r.Window = recipe.DrawWindow(t, r.Lk)
		small(t, r)
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		calls := []*attn.Problem{p}
		if m.Lk > m.Dv { // several keys share a column of V, so make the hidden ones loud
			calls = append(calls, edit.Louden(p, (m.Lq-1)*m.Below(2), loudScore))
		}
		return calls
	},
}
