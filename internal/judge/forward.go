package judge

import (
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// attention judges every output at the attention level.
func (t *trial) attention() ledgers {
	var g *gradients
	if t.Problem.DOut != nil {
		g = t.newGradients()
	}
	total, parts := t.newLedgers(), make([]ledgers, t.B*t.Hkv)
	var group errgroup.Group
	// A head takes 32 bytes an element of K and V, so few long ones are held at once.
	group.SetLimit(max(1, min(runtime.GOMAXPROCS(0), 1<<24/(t.Lk*(t.D+t.Dv)))))
	for n := range parts {
		work := func() error {
			h := t.newHead(n/t.Hkv, n%t.Hkv)
			defer h.release()
			parts[n] = h.judge(g)
			return nil
		}
		if t.Lq*t.Lk < 1<<15 || g != nil {
			_ = work()
		} else {
			group.Go(work)
		}
	}
	_ = group.Wait()
	for _, part := range parts {
		total.merge(part)
	}
	if g != nil {
		g.judge(total)
	}
	return total
}

// judge judges the forward outputs of a KV head, and adds its rows to g if there is one.
func (h *head) judge(g *gradients) ledgers {
	all := h.newLedgers()
	if !h.nonFinite {
		h.second = h.newSecondTest()
		defer h.simulateForward(all)
	}
	if !h.suitsBulk() {
		for r := range h.rows {
			h.weigh(r)
			if h.judgeRow(all, r); g != nil {
				g.addRow(h, r)
			}
		}
		return all
	}
	list, out, lse := shortlist[screen.Row]{limit: 1 - h.Model.ScreenShare()}, all[attn.Out], all[attn.LSE]
	h.estimateRows(func(e *estimate) {
		if !list.settles(e.Row, h.rowOverFloor(e)) {
			return
		}
		out.noteRow(e.keys, e.top)
		h.second.consider(attn.Out, h.outputStart(e.Row), e.out, e.mass, e.keys, 0, h.isGauged(e.Row))
		for _, mass := range e.mass {
			out.count(true, mass)
		}
		if lse != nil {
			lse.count(true, 1)
		}
	})
	list.judge(h.trial, all, h.batch+h.kvHead == 0 && (h.Audit || h.Lk <= longRow), func(all ledgers, rows []screen.Row) {
		for _, r := range rows {
			h.weigh(r)
			h.judgeRow(all, r)
		}
	})
	return all
}

func (h *head) rowOverFloor(e *estimate) (worst float64) {
	if !e.usable {
		return math.Inf(1)
	}
	for c, got := range h.outputRow(e.Row) {
		if ratio := h.overFloor(got, e.out[c], e.floorAt(c), e.mass[c], e.keys); ratio > worst {
			worst = ratio
		}
	}
	if h.Problem.ReturnLSE {
		worst = max(worst, h.overFloor(h.got[attn.LSE][h.Index(e.Row)], e.top+math.Log(e.total), e.floor.LSE(), 1, 1))
	}
	return worst
}

// judgeRow holds the row that was last weighed to its full budgets.
func (h *head) judgeRow(all ledgers, r screen.Row) {
	out, start := all[attn.Out], h.outputStart(r)
	got, excuse := h.outputRow(r), h.excuseForNaN(h.hasNonFiniteKeys)
	switch {
	case h.nonFinite && h.seesNonFinite(r):
		h.judgeSpoiledRow(all, r, got)
		return
	case h.isEmpty():
		h.judgeEmptyRow(out, start, got, excuse)
	default:
		out.noteRow(h.keyCount(), h.row.Top())
		vacuous := out.vacuous
		for c, x := range got {
			h.judgeElement(out, start+c, c, x, excuse)
		}
		if h.isWithinRange() {
			h.second.consider(attn.Out, start, h.out, h.mass, h.keyCount(), out.vacuous-vacuous, h.isGauged(r))
		}
	}
	h.judgeLSE(all, r)
}

// isWithinRange reports whether the current row is clear of overflow, and its scores small
// enough for the accumulator to tell apart.
func (h *head) isWithinRange() bool {
	return !h.row.Unbounded() && math.Abs(h.row.Top())*h.Model.Roundings().Sum < 1.0/64
}

// excuseForNaN says why a correct engine may give NaN in the current row, if it may.
func (h *head) excuseForNaN(readsNonFinite bool) string {
	switch {
	case readsNonFinite && !h.HiddenNaNSafe:
		return excuseNonFinite
	case h.hiddenMayOverflow:
		return excuseOverflow
	}
	return ""
}

// Ratios up to this are only sampled for the report's worst; larger ones are all computed.
const sampledRatio = 0.25

// Past so many keys a full budget is dear, and the simulation says more than it does.
const longRow = 256

// judgeElement computes the full budget only where the cheap bounds leave a question.
func (h *head) judgeElement(l *ledger, at, c int, got float64, excuse string) {
	n, want, mass := len(h.row.Keys), h.out[c], h.mass[c]
	switch {
	case excuse != "" && !screen.Finite(got):
		l.skip(excuse)
		return
	case mass == 0 && got == 0 && !h.row.Unbounded():
		l.count(true, 0)
		return
	}
	ceiling := math.Inf(1)
	if floor := h.row.AtLeast(want, mass); floor <= math.MaxFloat64 {
		ceiling = math.Abs(got-want) / floor
	}
	conclusive := func() bool { return !h.Model.Vacuous(h.row.AtMost(want, mass, h.maxV[c]), mass, n) }
	switch {
	case (ceiling <= l.settled() || ceiling <= l.sampled) && conclusive():
		l.count(true, mass)
		return
	case n > longRow && l.sample != nil && ceiling <= 1-h.Model.ScreenShare():
		l.count(conclusive(), mass)
		return
	}
	if ceiling > l.sampled {
		l.sampled = min(1.25*ceiling, sampledRatio)
	}
	l.weigh(finding{output: attn.Out, at: at, got: got, want: want, budget: h.budgetAt(c)}, mass, n)
}

func (h *head) judgeLSE(all ledgers, r screen.Row) {
	l := all[attn.LSE]
	if l == nil {
		return
	}
	f := finding{output: attn.LSE, at: h.Index(r), got: h.got[attn.LSE][h.Index(r)]}
	switch excuse := h.excuseForNaN(h.hasNonFiniteScores); {
	case excuse != "" && !screen.Finite(f.got):
		l.skip(excuse)
	case h.isEmpty():
		h.judgeEmptyLSE(l, f)
	default:
		f.want, f.budget = h.row.LSE()
		l.weigh(f, 1, 1)
	}
}
