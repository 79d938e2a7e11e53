package properties

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
)

var decoding = property{
	name:      "decoding",
	statement: "Token-by-token decoding and chunked prefill give one full causal pass, with and without a window.",
	level:     attn.AttentionLevel,
	needs:     []attn.Feature{attn.Causal},
	unless:    unlessAny(attn.CrossLength),
	core: func(s *recipe.Space) recipes {
		sequences := each(folded(shape(2, 2, 1, 1, 8)), setLength, ladder(s, []int{7, 40, 140}, 7)...)
		return each(slices.Concat(withEach(sequences, attn.GQA, attn.Sinks), each(sequences, setWindow, attn.Window{3, 0}, attn.Window{32, -1})), add, attn.Causal)
	},
	relate: func(m *recipe.Maker, p *attn.Problem) []*attn.Problem {
		calls := []*attn.Problem{p}
		chunk := (m.Lq + 2) / 3
		for first := 0; first < m.Lq; first += chunk {
			calls = append(calls, step(m.Space, p, first, min(first+chunk, m.Lq)))
		}
		for token := max(0, m.Lq-7); token < m.Lq; token++ {
			calls = append(calls, step(m.Space, p, token, token+1))
		}
		return calls
	},
}

// step asks for some rows of a full causal pass, in the way that the engine serves them.
func step(s *recipe.Space, full *attn.Problem, first, end int) *attn.Problem {
	rows, d := edit.Range(first, end), full.Dims()
	everywhere := func(n int) *attn.Tensor { return attn.FromInt32s(slices.Repeat([]int32{int32(n)}, d.B), d.B) }
	p := edit.Rows(full, rows)
	switch {
	case s.Supports(attn.QOffset):
		p.QOffset = everywhere(first)
	case s.Supports(attn.EitherAlign), s.Align == attn.BottomRight:
		p.Align = attn.BottomRight
	case len(rows) == 1: // the newest token sees every key, back to the window's edge
		oldest, _ := screen.New(full).Span(screen.Row{I: first})
		return edit.Keys(edit.Without(edit.Without(p, attn.Causal), attn.Windowed), edit.Range(oldest, end))
	default:
		return edit.Keys(edit.Rows(edit.AsMask(full), rows), edit.Range(0, end))
	}
	if s.Supports(append(p.Features(), attn.KVLen)...) {
		p.KVLen = everywhere(end)
		return p
	}
	return edit.Keys(p, edit.Range(0, end))
}
