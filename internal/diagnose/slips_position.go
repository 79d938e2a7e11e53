package diagnose

import (
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

func positionSlips() []hypothesis {
	slips := []hypothesis{
		slip("causal-ignored", "matches attention that is not causal", ignoring(attn.Causal)),
		slip("causal-reversed", "hides the past in place of the future", when(attn.Causal, func(p *attn.Problem, _ attn.Dims) {
			p.Causal, p.Window = false, &attn.Window{0, -1}
		})),
		slip("align-swapped", "uses the other alignment here than it does elsewhere", when("", func(p *attn.Problem, _ attn.Dims) {
			p.Align = map[attn.Align]attn.Align{attn.TopLeft: attn.BottomRight, attn.BottomRight: attn.TopLeft}[p.Align]
		})).as(special),
		slip("window-ignored", "matches attention with no window", ignoring(attn.Windowed)),
		slip("window-sides-swapped", "swaps the window's left and right", rewindow(func(w attn.Window) attn.Window { return attn.Window{w[1], w[0]} })),
		slip("window-side-ignored", "ignores the window's left edge", rewindow(func(w attn.Window) attn.Window { return attn.Window{-1, w[1]} })).as(special),
		slip("window-side-ignored", "ignores the window's right edge", rewindow(func(w attn.Window) attn.Window { return attn.Window{w[0], -1} })).as(special),
		slip("causal-shifted", "places the diagonal by the size of the cache, not by kv_len", when(attn.KVLen, func(p *attn.Problem, _ attn.Dims) {
			p.QOffset = offsets(edit.Without(p, attn.KVLen), 0)
		})).as(special),
		slip("batch-mapping", "uses the first batch's q_offset and kv_len in every batch", when("", func(p *attn.Problem, d attn.Dims) {
			first := edit.Batches(p, make([]int, d.B))
			p.QOffset, p.KVLen = first.QOffset, first.KVLen
		})),
		slip("offset-ignored", "ignores q_offset", ignoring(attn.QOffset)),
		slip("kv-len-ignored", "reads the cache past kv_len", when(attn.KVLen, func(p *attn.Problem, _ attn.Dims) {
			p.QOffset = offsets(p, 0)
			p.KVLen = nil
		})),
	}
	for _, by := range []int{1, -1, 2, -2} {
		slips = append(slips, slip("causal-shifted", fmt.Sprintf("the causal diagonal is off by %+d: row i sees keys up to i%+[1]d", by),
			when(attn.Causal, func(p *attn.Problem, _ attn.Dims) { p.QOffset = offsets(p, by) })))
	}
	for _, side := range []struct {
		name        string
		left, right int
	}{{"on the left", 1, 0}, {"on the right", 0, 1}, {"on both sides", 1, 1}} {
		slips = append(slips,
			slip("window-too-wide", "the window is one key too wide "+side.name, resize(side.left, side.right)),
			slip("window-too-narrow", "the window is one key too narrow "+side.name, resize(-side.left, -side.right)))
	}
	return slips
}

// offsets gives each batch's diagonal, moved by some keys.
func offsets(p *attn.Problem, by int) *attn.Tensor {
	s := screen.New(p)
	moved := make([]int32, s.B)
	for b := range moved {
		moved[b] = int32(s.Diagonal(screen.Row{B: b}) + by)
	}
	return attn.FromInt32s(moved, s.B)
}

func rewindow(change func(attn.Window) attn.Window) variant {
	return when(attn.Windowed, func(p *attn.Problem, _ attn.Dims) { p.Window = new(change(*p.Window)) })
}

// resize moves the window's bounded edges outward, which can leave out the diagonal itself.
func resize(left, right int) variant {
	var w attn.Window
	v := when(attn.Windowed, func(p *attn.Problem, _ attn.Dims) { w, p.Window = *p.Window, nil })
	v.logit = func(m *model, k key) float64 {
		ahead := k.j - m.Diagonal(k.row)
		k.visible = k.visible && (w[0] < 0 || -ahead <= w[0]+left) && (w[1] < 0 || ahead <= w[1]+right)
		return k.masked(m.score(k))
	}
	return v
}
