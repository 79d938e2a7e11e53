package judge

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simulate"
)

// layerRun gathers a run of attention in the matrices that a layer's projections read.
type layerRun struct {
	*trial
	batch, head  int
	merged, dQKV *mat.Dense
	swamped      []bool // by token
}

func (t *trial) newLayerRun() *layerRun {
	tokens, width := t.B*t.Lq, t.Hq*t.D
	run := &layerRun{trial: t, merged: mat.NewDense(tokens, width, nil), swamped: make([]bool, tokens)}
	if t.backward != nil {
		run.dQKV = mat.NewDense(tokens, 3*width, nil)
	}
	return run
}

func (l *layerRun) Row(output string, r screen.Row, o simulate.Output) { l.Key(output, r.I, o) }

func (l *layerRun) Key(output string, i int, o simulate.Output) {
	token, to := l.batch*l.Lq+i, l.merged
	third := slices.Index([]string{attn.DQ, attn.DK, attn.DV}, output)
	if third >= 0 {
		to = l.dQKV
	}
	row := to.RawRowView(token)[(max(0, third)*l.Hq+l.head)*l.D:]
	for c, x := range o.Values {
		row[c] = x + math.Copysign(o.Drift[c], x)
	}
	l.swamped[token] = l.swamped[token] || o.Swamped
}

func (l *layerRun) Scores(screen.Row, int, simulate.Output) {}

func dense(t *attn.Tensor) *mat.Dense {
	m := screen.Flatten(t)
	return mat.NewDense(m.Rows, m.Cols, m.Val)
}

// project hands x·w to the second test, from a row on. The engine may store equal shares of
// the sum before it adds them.
func (l *layerRun) project(second *secondTest, output string, firstRow int, x, w *mat.Dense, shares int, swamped func(row int) bool) {
	rows, depth := x.Dims()
	_, cols := w.Dims()
	r := l.Model.Roundings()
	relative := r.IO.Roundoff()/2*float64(1+min(1, r.Operands)) + r.Sum*float64(depth) + r.Product
	sum, drift, share := mat.NewDense(rows, cols, nil), mat.NewDense(rows, cols, nil), &mat.Dense{}
	for n := range shares {
		first, end := n*depth/shares, (n+1)*depth/shares
		share.Mul(x.Slice(0, rows, first, end), w.Slice(first, end, 0, cols))
		sum.Add(sum, share)
		drift.Apply(func(i, j int, d float64) float64 { return math.Hypot(d, relative*share.At(i, j)) }, drift)
	}
	for i := range rows {
		second.take(output, (firstRow+i)*cols, simulate.Output{Values: sum.RawRowView(i), Drift: drift.RawRowView(i), Swamped: swamped(i)})
	}
}

// simulateForward settles the second test of a sequence's output.
func (s *sequence) simulateForward(all ledgers) {
	var simulators []func() *simulate.Head
	for _, h := range s.heads {
		simulators = append(simulators, sync.OnceValue(h.simulator))
	}
	width := s.Hq * s.D
	s.second.settle(all, func(number int, open []*tested) {
		run := s.newLayerRun()
		for h, simulator := range simulators {
			rows := make([]screen.Row, len(open))
			for n, row := range open {
				rows[n] = screen.Row{B: s.batch, H: h, I: row.at / width % s.Lq}
			}
			run.batch, run.head = s.batch, h
			simulator().Forward(number, rows, func(r screen.Row, o simulate.Output) { run.Row(attn.Out, r, o) })
		}
		first := s.batch * s.Lq
		merged := mat.DenseCopyOf(run.merged.Slice(first, first+s.Lq, 0, width))
		run.project(s.second, attn.Out, first, merged, mat.DenseCopyOf(dense(s.Problem.WOut).T()), 1, func(i int) bool { return run.swamped[first+i] })
	})
}

// simulateLayer settles the second test of a layer's gradients.
func (g *gradients) simulateLayer(all ledgers, second *secondTest) {
	simulators, p := make([]*simulate.Head, g.B*g.Hq), g.Problem
	second.settle(all, func(number int, _ []*tested) {
		run := g.newLayerRun()
		for n := range simulators {
			run.batch, run.head = n/g.Hq, n%g.Hq
			g.simulatorOf(simulators, n, n).Backward(number, run)
		}
		anySwamped := slices.Contains(run.swamped, true)
		everywhere := func(int) bool { return anySwamped }
		run.project(second, attn.DX, 0, run.dQKV, dense(p.WQKV), 3, func(token int) bool { return run.swamped[token] })
		run.project(second, attn.DWQKV, 0, mat.DenseCopyOf(run.dQKV.T()), dense(p.X), g.B, everywhere)
		run.project(second, attn.DWOut, 0, mat.DenseCopyOf(dense(p.DOut).T()), run.merged, g.B, everywhere)
	})
}
