package properties

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

var padding = property{
	name:      "padding",
	statement: "Padding changes nothing, whatever it holds and whether it is added on the left, on the right or inside.",
	unless:    unlessAny(attn.KeyPadding, attn.Mask, attn.Bias),
	core: func(*recipe.Space) recipes {
		shapes := folded(shape(2, 2, 3, 3, 4), shape(3, 2, 30, 30, 8), shape(2, 1, 1, 127, 8))
		return withEach(shapes, attn.Causal, attn.GQA, attn.Softcap, attn.Bias, attn.Windowed)
	},
	draws: 16,
	vary: func(t *rapid.T, r *recipe.Recipe) {
		*r = r.Without(attn.KeyPadding, attn.Mask)
		small(t, r)
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		calls := []*attn.Problem{p}
		for _, at := range []int{m.Lk, 0, (m.Lk + 1) / 2} {
			count := max(1, m.Space.LengthMultiple) * []int{1, 3, 17, 70}[m.Below(4)]
			if m.Space.FewShapes {
				count = m.Lk
			}
			padded := pad(m.Space, p, at, count)
			calls = append(calls, padded, edit.Louden(padded, padded.Dims().Lq-1, loudScore))
		}
		return calls
	},
}

// pad inserts hidden copies of the first key. A square problem gains queries too
// where that keeps its diagonal, or the engine needs it.
func pad(s *recipe.Space, from *attn.Problem, at, count int) *attn.Problem {
	d := from.Dims()
	positions := slices.Insert(edit.Range(0, d.Lk), at, make([]int, count)...)
	p := edit.Keys(from, positions)
	if d.Lq == d.Lk && (from.Causal || from.Window != nil || !s.Supports(append(from.Features(), attn.CrossLength)...)) {
		p = edit.Rows(p, positions)
	}
	hidden := slices.Repeat(slices.Insert(make([]bool, d.Lk), at, slices.Repeat([]bool{true}, count)...), d.B)
	flags := attn.FromBools(hidden, d.B, 1, 1, d.Lk+count)
	switch {
	case s.Supports(attn.KeyPadding):
		p.KeyPadding = flags.Reshape(d.B, d.Lk+count)
	case s.Supports(attn.Mask):
		p.Mask = edit.Map(flags, func(_ int, padded float64) float64 { return 1 - padded })
	default:
		p.Bias = edit.Map(attn.FromFloats(s.DType, flags.Float64s(), flags.Shape...), func(_ int, padded float64) float64 {
			return math.Log(1 - padded)
		})
	}
	return p
}
