package judge

import (
	"math"
	"slices"
	"sync"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simulate"
)

// simulator prepares runs of a KV head, which must not be released while they go on.
func (h *head) simulator() *simulate.Head {
	h.pack()
	s := &simulate.Head{
		Scene: h.Scene, Roundings: h.Model.Roundings(), Batch: h.batch, KVHead: h.kvHead,
		Q: h.queries, K: h.k, V: h.v, PackedK: &h.packedK, PackedV: &h.packedV, Sinks: h.sinks,
	}
	if h.keep != nil {
		s.Keep = h.keep.Bools()
	}
	if h.backward != nil {
		s.DOut = h.backward.dOut
	}
	return s
}

// isGauged chooses the rows that gauge the forward pass: the last of the first head, which are the longest.
func (t *trial) isGauged(r screen.Row) bool { return r.B == 0 && r.H == 0 && r.I >= t.Lq-rowsGauged }

// simulateForward settles the second test of a KV head's output.
func (h *head) simulateForward(all ledgers) {
	simulator := sync.OnceValue(h.simulator)
	h.second.settle(all, func(number int, open []*tested) {
		simulator().Forward(number, h.rowsOf(open), func(r screen.Row, o simulate.Output) { h.second.take(attn.Out, h.outputStart(r), o) })
	})
}

// rowsOf gives the queries that some rows of out or dq belong to.
func (t *trial) rowsOf(open []*tested) []screen.Row {
	rows := make([]screen.Row, len(open))
	for n, row := range open {
		rows[n] = t.RowAt(row.at / len(row.want))
	}
	return rows
}

// gradientRun hands the rows of a run to the second test. The bias's gradient may sum over
// heads, so it is gathered first.
type gradientRun struct {
	*secondTest
	kvHead         int // counted over the batches
	dBias, squares []float64
	swamped        []bool
}

func (g *gradientRun) Row(output string, r screen.Row, o simulate.Output) {
	g.take(output, g.Index(r)*len(o.Values), o)
}

func (g *gradientRun) Key(output string, j int, o simulate.Output) {
	g.take(output, (g.kvHead*g.Lk+j)*len(o.Values), o)
}

func (g *gradientRun) Scores(r screen.Row, first int, o simulate.Output) {
	if g.dBias == nil {
		return
	}
	at, step := screen.Locate(g.Problem.Bias, r)
	row := at / g.Problem.Bias.Shape[3]
	g.swamped[row] = g.swamped[row] || o.Swamped
	for j, x := range o.Values {
		g.dBias[at+(first+j)*step] += x
		g.squares[at+(first+j)*step] += x * x
	}
}

// simulateBackward settles the second test of the gradients, one KV head at a time unless
// the bias's gradient ties them together.
func (g *gradients) simulateBackward(all ledgers) {
	if !g.simulates() || g.nonFinite {
		return
	}
	together := 1
	if g.Problem.BiasGradient {
		together = g.B * g.Hkv
	}
	for first := 0; first < g.B*g.Hkv && !all.foundWrong(); first += together {
		second, simulators := g.newSecondTest(), make([]*simulate.Head, together)
		for n := range simulators {
			g.considerHead(second, first+n)
		}
		if g.Problem.BiasGradient {
			g.considerBias(second)
		}
		second.settle(all, func(number int, open []*tested) {
			run := &gradientRun{secondTest: second}
			if together == 1 && !slices.ContainsFunc(open, func(row *tested) bool { return row.output != attn.DQ }) {
				g.simulatorOf(simulators, 0, first).BackwardRows(number, g.rowsOf(open), run)
				return
			}
			if g.Problem.BiasGradient {
				run.dBias, run.squares, run.swamped = make([]float64, len(g.dBias.Val)), make([]float64, len(g.dBias.Val)), make([]bool, len(g.ofBias))
			}
			for n := range simulators {
				run.kvHead = first + n
				g.simulatorOf(simulators, n, run.kvHead).Backward(number, run)
			}
			g.finishBias(run)
		})
	}
}

// simulatorOf makes simulators[n], for a KV head counted over the batches, when it is first needed.
func (g *gradients) simulatorOf(simulators []*simulate.Head, n, kvHead int) *simulate.Head {
	if simulators[n] == nil {
		simulators[n] = g.newHead(kvHead/g.Hkv, kvHead%g.Hkv).simulator()
	}
	return simulators[n]
}

func (g *gradients) biasTerms() int { return g.B * g.Hq * g.Lq * g.Lk / g.Problem.Bias.Len() }

// finishBias allows for each term being stored before they are added.
func (g *gradients) finishBias(run *gradientRun) {
	r := g.Model.Roundings()
	for row, swamped := range run.swamped {
		width := g.Problem.Bias.Shape[3]
		values, drift := run.dBias[row*width:][:width], run.squares[row*width:][:width]
		for c, squares := range drift {
			terms := float64(g.biasTerms())
			drift[c] = (r.IO.Roundoff()+r.Sum*terms)*math.Sqrt(squares) + r.Sum*terms*math.Abs(values[c]) + min(terms*r.IO.MinNormal*r.IO.Roundoff(), math.Sqrt(terms*squares))
		}
		run.take(attn.DBias, row*width, simulate.Output{Values: values, Drift: drift, Swamped: swamped})
	}
}

func (g *gradients) considerHead(second *secondTest, kvHead int) {
	rows := g.Hq / g.Hkv * g.Lq
	for row := kvHead * rows; row < (kvHead+1)*rows; row++ {
		if g.ofRow[row].excuse == "" {
			g.considerSums(second, attn.DQ, g.dq, row*g.D, g.D, g.Lk, row < rows && row >= rows-rowsGauged)
		}
	}
	for j := 0; j < g.Length(kvHead/g.Hkv) && g.ofKVHead[kvHead].excuse == "" && !g.queriesOnly; j++ {
		key := kvHead*g.Lk + j
		g.considerSums(second, attn.DK, g.dk, key*g.D, g.D, rows, key < rowsGauged)
		g.considerSums(second, attn.DV, g.dv, key*g.Dv, g.Dv, rows, key < rowsGauged)
	}
}

func (g *gradients) considerBias(second *secondTest) {
	for row, allowed := range g.ofBias {
		if width := g.Problem.Bias.Shape[3]; allowed.excuse == "" {
			g.considerSums(second, attn.DBias, g.dBias, row*width, width, g.biasTerms(), false)
		}
	}
}

func (g *gradients) considerSums(second *secondTest, output string, s budget.Sums, at, width, terms int, gauge bool) {
	vacuous := 0
	for c := at; c < at+width; c++ {
		if math.IsInf(s.Err[c], 1) {
			return // it may overflow
		}
		if g.Model.Vacuous(s.Err[c], s.Mass[c], g.mostTerms()) {
			vacuous++
		}
	}
	second.consider(output, at, s.Val[at:at+width], s.Mass[at:at+width], terms, vacuous, gauge)
}
