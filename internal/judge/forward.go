package judge

import (
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

// attention judges every output at the attention level.
func (t *trial) attention() *ledger {
	total := &ledger{model: t.Model}
	rows := t.chosenRows()
	if t.Problem.DOut != nil {
		g := t.newGradients()
		for n := range t.B * t.Hkv {
			t.eachRow(n/t.Hkv, n%t.Hkv, rows, func(h *head, r screen.Row) {
				h.judgeRow(total, r)
				g.addRow(h, r)
			})
		}
		g.judge(total)
		return total
	}
	ledgers := make([]ledger, t.B*t.Hkv)
	var group errgroup.Group
	// A head takes 16 bytes an element of K and V, so few long ones are held at once.
	group.SetLimit(max(1, min(runtime.GOMAXPROCS(0), 1<<25/(t.Lk*(t.D+t.Dv)))))
	for n := range ledgers {
		ledgers[n].model = t.Model
		work := func() error {
			t.eachRow(n/t.Hkv, n%t.Hkv, rows, func(h *head, r screen.Row) { h.judgeRow(&ledgers[n], r) })
			return nil
		}
		if len(rows)*t.Lk < 1<<15 {
			_ = work()
		} else {
			group.Go(work)
		}
	}
	_ = group.Wait()
	for n := range ledgers {
		total.merge(&ledgers[n])
	}
	return total
}

// chosenRows lists the query positions to judge: all of them, or the ends, the
// rows either side of each power of two and an even spread of the rest.
func (t *trial) chosenRows() []int {
	allowed := t.Lq
	if t.MaxScores > 0 && t.Problem.DOut == nil && t.keep == nil {
		allowed = max(8, t.MaxScores/(t.B*t.Hq*t.Lk*(1+(t.D+t.Dv)/128)))
	}
	if t.Problem.IsLayer() && allowed < t.Lq {
		allowed = max(8, allowed/2) // every element needs its full budget
	}
	var rows []int
	step := 1
	if allowed < t.Lq {
		step = t.Lq/allowed | 1 // odd, so as to land everywhere within a tile
		rows = []int{t.Lq - 2, t.Lq - 1}
		for edge := 16; edge < t.Lq; edge *= 2 {
			rows = append(rows, edge-1, edge)
		}
	}
	for i := 0; i < t.Lq; i += step {
		rows = append(rows, i)
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (h *head) judgeRow(l *ledger, r screen.Row) {
	start := h.outputStart(r)
	got := h.got[attn.Out][start : start+h.Dv]
	spoiled := h.nonFinite && h.seesNonFinite(r)
	excused := (h.fragile || h.nonFinite && !h.HiddenNaNSafe) && !screen.Finite(got...)
	switch {
	case spoiled:
		h.judgeSpoiledRow(l, r, got)
		return
	case excused:
		l.skip(h.Dv)
		return
	case h.isEmpty():
		h.judgeEmptyRow(l, start, got)
	default:
		for c := range got {
			h.judgeElement(l, start+c, c, got[c])
		}
	}
	// Engines mark an empty row's log-sum-exp with either infinity.
	if h.Problem.ReturnLSE && (!h.isEmpty() || len(h.row.Keys) > 0 && h.EmptyRows == attn.EmptyZero) {
		f := finding{output: attn.LSE, at: h.Index(r), got: h.got[attn.LSE][h.Index(r)]}
		f.want, f.budget = h.row.LSE()
		l.weigh(f, 1, 1)
	}
}

// Ratios up to this are only sampled for the report's worst; larger ones are all computed.
const sampledRatio = 0.25

// judgeElement computes the full budget only where the cheap bounds leave a question.
func (h *head) judgeElement(l *ledger, at, c int, got float64) {
	n, want, mass := len(h.row.Keys), h.out[c], h.mass[c]
	if mass == 0 && got == 0 && !h.row.Unbounded() {
		l.count(true, 0)
		return
	}
	ceiling := math.Abs(got-want) / h.row.AtLeast(want, mass)
	if (ceiling <= l.settled() || ceiling <= l.sampled) && !h.Model.Vacuous(h.row.AtMost(want, mass, h.maxV[c]), mass, n) {
		l.count(true, mass)
		return
	}
	if ceiling > l.sampled {
		l.sampled = min(1.25*ceiling, sampledRatio)
	}
	l.weigh(finding{output: attn.Out, at: at, got: got, want: want, budget: h.budgetAt(c)}, mass, n)
}

// AnsweredEmptyRow is the message for an engine that should have raised.
const AnsweredEmptyRow = "a row sees no key and the engine answered, though its empty-row policy is error"

func (t *trial) judgeEmptyRow(l *ledger, start int, got []float64) {
	if t.EmptyRows == attn.EmptyUndefined {
		return
	}
	for c, x := range got {
		f := finding{output: attn.Out, at: start + c, got: x, kind: WrongEmptyRow}
		switch {
		case t.EmptyRows == attn.EmptyError:
			f.want, f.message = math.NaN(), AnsweredEmptyRow
		case t.EmptyRows == attn.EmptyNaN && !math.IsNaN(x) && (t.sinks == nil || x != 0):
			f.want, f.message = math.NaN(), fmt.Sprintf("a row that sees no key holds %.6g, and the empty-row policy is nan", x)
		case t.EmptyRows == attn.EmptyZero && x != 0:
			f.message = fmt.Sprintf("a row that sees no key holds %.6g, and the empty-row policy is zero", x)
		default:
			l.count(true, 1)
			continue
		}
		l.elements++
		l.breakRule(f)
	}
}

func (h *head) seesNonFinite(r screen.Row) bool {
	return !h.isEmpty() && (!screen.Finite(h.q.Row(r.I)...) || slices.ContainsFunc(h.row.Keys, func(key budget.Key) bool {
		return key.Index >= 0 && (!screen.Finite(h.k.Row(key.Index)...) || !screen.Finite(h.v.Row(key.Index)...))
	}))
}

// judgeSpoiledRow asks only that a NaN which matters does not vanish.
func (h *head) judgeSpoiledRow(l *ledger, r screen.Row, got []float64) {
	hasNaN := func(row []float64) bool { return slices.ContainsFunc(row, math.IsNaN) }
	matters := h.Scale != 0 && hasNaN(h.q.Row(r.I)) || slices.ContainsFunc(h.row.Keys, func(key budget.Key) bool {
		return key.Index >= 0 && (h.Scale != 0 && hasNaN(h.k.Row(key.Index)) ||
			!h.row.Unbounded() && key.Weight*key.Gain > 0x1p-12 && hasNaN(h.v.Row(key.Index)))
	})
	if !matters {
		l.skip(len(got))
		return
	}
	for range got {
		l.count(true, 1)
	}
	if screen.Finite(got...) {
		l.breakRule(finding{
			output: attn.Out, at: h.outputStart(r), got: got[0], want: math.NaN(),
			kind: LostNaN, message: "a row that sees a NaN came back finite",
		})
	}
}
