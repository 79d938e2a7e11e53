package judge

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// inferKeep reads from the output which weights were dropped, and reports whether it could.
func (t *trial) inferKeep() bool {
	scores := t.B * t.Hq * t.Lq * t.Lk
	if t.Lk > t.Dv {
		return false
	}
	keep, legible := make([]bool, scores), make([]bool, scores)
	for n := range t.B * t.Hkv {
		h := t.newHead(n/t.Hkv, n%t.Hkv)
		defer h.release()
		markers := markerColumns(h.v)
		for r := range h.rows {
			h.weigh(r)
			for _, key := range h.row.Keys {
				if key.Index < 0 {
					continue
				}
				c := markers[key.Index]
				shown := t.outputColumn(r, c)
				if shown < 0 {
					return false
				}
				at := t.Index(r)*t.Lk + key.Index
				keep[at] = t.got[attn.Out][t.outputStart(r)+shown] != 0
				legible[at] = h.mass[c] > 0x1p-12 && !t.Model.Vacuous(h.row.AtMost(h.out[c], h.mass[c], h.maxV[c]), h.mass[c], t.Lk)
			}
		}
	}
	t.keep, t.legible = attn.FromBools(keep, t.B, t.Hq, t.Lq, t.Lk), legible
	return true
}

// judgeUnreadableDropout can still fail NaN, which no choice of dropped weights explains.
func judgeUnreadableDropout(p *attn.Problem, got attn.Outputs, rules Rules) (Verdict, error) {
	verdict, err := Answer(edit.Without(p, attn.Dropout), got, rules)
	if err != nil || verdict.Kind == NotFinite && math.IsNaN(float64(verdict.Element.Got)) {
		return verdict, err
	}
	return Verdict{Outcome: report.Inconclusive, Message: "dropout is judged only when each key has a column of V to itself"}, nil
}

// markerColumns finds for each key a column in which it alone is not zero, or −1.
func markerColumns(v screen.Matrix) []int {
	markers := slices.Repeat([]int{-1}, v.Rows)
	for c, columns := 0, v.Transposed(); c < v.Cols; c++ {
		if j := loneNonzero(columns.Row(c)); j >= 0 && markers[j] < 0 {
			markers[j] = c
		}
	}
	return markers
}

// outputColumn finds where column c of a head shows, unmixed, in the output, or −1.
func (t *trial) outputColumn(r screen.Row, c int) int {
	if c < 0 || !t.Problem.IsLayer() {
		return c
	}
	if t.outputSources == nil {
		wOut := screen.Flatten(t.Problem.WOut)
		for o := range wOut.Rows {
			t.outputSources = append(t.outputSources, loneNonzero(wOut.Row(o)))
		}
	}
	return slices.Index(t.outputSources, r.H*t.D+c)
}

func loneNonzero(row []float64) int {
	nonzero := func(x float64) bool { return x != 0 }
	first := slices.IndexFunc(row, nonzero)
	if first < 0 || slices.ContainsFunc(row[first+1:], nonzero) {
		return -1
	}
	return first
}

const (
	// tailChance is the false-alarm chance of one side of one test. A call makes
	// under 100 tests and a run under 1,000 such calls, so a run's is under 2e-10.
	tailChance = 1e-15
	// rateStep allows for kernels that draw eight random bits a weight.
	rateStep = 1.0 / 256
)

// checkDropoutStatistics fails a mask that is not independent draws at the given rate.
func (t *trial) checkDropoutStatistics() Verdict {
	rate, keep := t.Problem.Dropout, t.keep.Bools()
	var n, dropped int
	for at, legible := range t.legible {
		if legible {
			n++
			if !keep[at] {
				dropped++
			}
		}
	}
	observed, stride := float64(dropped)/float64(n), 1
	agreement := func(rate float64) float64 { return rate*rate + (1-rate)*(1-rate) }
	for axis, name := range slices.Backward([]string{"batches", "heads", "rows", "keys"}) {
		size := t.keep.Shape[axis]
		for lag := 1; lag < size; lag *= 2 {
			// A wrong rate alone also changes how often pairs agree.
			same, pairs := t.agreeingPairs(stride, size, lag)
			if implausible(same, pairs, agreement(rate), 2*rateStep) && implausible(same, pairs, agreement(observed), 2*rateStep) {
				return Failure(DropoutShared, "%s %d apart share their dropout: %d of %d pairs agree, and chance gives %.0f",
					name, lag, same, pairs, agreement(rate)*float64(pairs))
			}
		}
		stride *= size
	}
	if implausible(dropped, n, rate, rateStep) {
		return Failure(DropoutRate, "%d of %d weights were dropped, a rate of %.3f, and dropout is %g", dropped, n, observed, rate)
	}
	return Verdict{}
}

// agreeingPairs compares weights lag apart on one axis. No weight is in two pairs,
// so the count is binomial.
func (t *trial) agreeingPairs(stride, size, lag int) (same, pairs int) {
	for at, legible := range t.legible {
		position, other := at/stride%size, at+lag*stride
		if legible && position&lag == 0 && position+lag < size && t.legible[other] {
			pairs++
			if t.keep.Data[at] == t.keep.Data[other] {
				same++
			}
		}
	}
	return same, pairs
}

// implausible reports whether so many hits rule out every chance within slack of the given one.
func implausible(hits, trials int, chance, slack float64) bool {
	tooFew := func(hits int, chance float64) bool {
		return chance > 0 && float64(hits) < chance*float64(trials) &&
			distuv.Binomial{N: float64(trials), P: chance}.CDF(float64(hits)) < tailChance
	}
	return tooFew(hits, chance-slack) || tooFew(trials-hits, 1-chance-slack)
}
