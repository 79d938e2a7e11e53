package judge

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

func (h *head) anyVisible(holds func(key budget.Key) bool) bool {
	return slices.ContainsFunc(h.row.Keys, func(key budget.Key) bool { return key.Index >= 0 && holds(key) })
}

func (h *head) hasFiniteScores(r screen.Row) bool {
	return screen.Finite(h.q.Row(r.I)...) && !h.anyVisible(func(key budget.Key) bool { return !screen.Finite(h.k.Row(key.Index)...) })
}

func (h *head) seesNonFinite(r screen.Row) bool {
	return !h.isEmpty() && (!h.hasFiniteScores(r) || h.anyVisible(func(key budget.Key) bool { return !screen.Finite(h.v.Row(key.Index)...) }))
}

// judgeSpoiledRow asks that a NaN which matters does not vanish, and that whatever it
// cannot reach is either right or not finite.
func (h *head) judgeSpoiledRow(all ledgers, r screen.Row, got []float64) {
	hasNaN := func(row []float64) bool { return slices.ContainsFunc(row, math.IsNaN) }
	inScores := h.Scale != 0 && (hasNaN(h.q.Row(r.I)) || h.anyVisible(func(key budget.Key) bool { return hasNaN(h.k.Row(key.Index)) }))
	out, start, scoresFinite := all[attn.Out], h.outputStart(r), h.hasFiniteScores(r)
	for c, x := range got {
		value := func(key budget.Key) float64 { return h.v.Row(key.Index)[c] }
		switch {
		case inScores || scoresFinite && !h.row.Unbounded() &&
			h.anyVisible(func(key budget.Key) bool { return key.Weight*key.Gain > 0x1p-12 && math.IsNaN(value(key)) }):
			if out.count(true, 1); screen.Finite(x) {
				out.breakRule(finding{output: attn.Out, at: start + c, got: x, want: math.NaN(), kind: LostNaN, message: "a row that sees a NaN came back finite"})
			}
		case scoresFinite && !h.anyVisible(func(key budget.Key) bool { return !screen.Finite(value(key)) }):
			h.judgeElement(out, start+c, c, x, excuseNonFinite)
		default:
			out.skip(excuseNonFinite)
		}
	}
	switch lse := all[attn.LSE]; {
	case lse == nil:
	case scoresFinite:
		h.judgeLSE(all, r)
	case inScores:
		f := finding{output: attn.LSE, at: h.Index(r), got: h.got[attn.LSE][h.Index(r)], want: math.NaN(), kind: LostNaN, message: "a row whose score is NaN has a finite log-sum-exp"}
		if lse.count(true, 1); screen.Finite(f.got) {
			lse.breakRule(f)
		}
	default:
		lse.skip(excuseNonFinite)
	}
}
