package judge

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

// layer carries the budget from the input projection, through attention, to the output.
func (t *trial) layer() ledgers {
	all, wOut := t.newLedgers(), screen.Flatten(t.Problem.WOut)
	var g *gradients
	if t.Problem.DOut != nil {
		g = t.newGradients()
		g.dOut = t.splitHeads(t.Model.Project(g.dOut, wOut.Transposed()).Matrix)
	}
	merged := screen.Matrix{Rows: t.B * t.Lq, Cols: t.Hq * t.D}
	for b := range t.B {
		sequence := t.newSequence(b, wOut)
		if t.suitsBulk() {
			sequence.judgeInBulk(all)
		} else {
			part := sequence.judge(all, edit.Range(0, t.Lq), g)
			merged.Val, merged.Err = append(merged.Val, part.Val...), append(merged.Err, part.Err...)
		}
		sequence.simulateForward(all)
		for _, h := range sequence.heads {
			h.release()
		}
	}
	if g != nil {
		g.judgeLayer(all, merged)
	}
	return all
}

// sequence is one batch of a layer.
type sequence struct {
	*trial
	batch  int
	heads  []*head
	wOut   screen.Matrix
	second *secondTest
}

func (t *trial) newSequence(b int, wOut screen.Matrix) *sequence {
	s := &sequence{trial: t, batch: b, wOut: wOut, second: t.newSecondTest()}
	for h := range t.Hq {
		s.heads = append(s.heads, t.newHead(b, h))
	}
	return s
}

// project gives the output of merged heads, and the magnitude of the terms in each element.
func (s *sequence) project(merged budget.Sums) (out budget.Sums) {
	out = s.Model.Project(merged.Matrix, s.wOut)
	out.Mass = s.Model.Project(screen.Matrix{Rows: merged.Rows, Cols: merged.Cols, Val: merged.Mass}, s.wOut).Mass
	return out
}

// judgeInBulk projects the floors of attention's budgets, which gives floors of the layer's.
func (s *sequence) judgeInBulk(all ledgers) {
	l, width := all[attn.Out], s.Hq*s.D
	merged, unusable := budget.NewSums(s.Lq, width), make([]bool, s.Lq)
	for _, h := range s.heads {
		h.estimateRows(func(e *estimate) {
			if unusable[e.I] = unusable[e.I] || !e.usable; !e.usable {
				return
			}
			l.noteRow(e.keys, e.top)
			for c, at := 0, e.I*width+e.H*s.D; c < s.D; c++ {
				merged.Val[at+c], merged.Mass[at+c], merged.Err[at+c] = e.out[c], e.mass[c], e.floorAt(c)
			}
		})
	}
	out, list := s.project(merged), shortlist[int]{limit: 1 - s.Model.ScreenShare()}
	for i := range s.Lq {
		var worst float64
		if unusable[i] {
			worst = math.Inf(1)
		}
		for c, got := range s.outputRow(screen.Row{B: s.batch, I: i}) {
			worst = max(worst, s.overFloor(got, out.Val[i*width+c], out.Err[i*width+c], out.Mass[i*width+c], s.Lk*width))
		}
		if list.settles(i, worst) {
			for _, mass := range out.Mass[i*width:][:width] {
				l.count(true, mass)
			}
			s.consider(i, out.Row(i), out.Mass[i*width:][:width], 0)
		}
	}
	list.judge(s.trial, all, s.batch == 0 && (s.Audit || s.Lk <= longRow), func(all ledgers, tokens []int) { s.judge(all, tokens, nil) })
}

func (s *sequence) consider(i int, want, mass []float64, vacuous int) {
	r := screen.Row{B: s.batch, I: i}
	s.second.consider(attn.Out, s.outputStart(r), want, mass, s.Lk+len(want), vacuous, s.isGauged(r))
}

// judge holds tokens to their full budgets, adds them to g if there is one, and returns
// their merged heads.
func (s *sequence) judge(all ledgers, tokens []int, g *gradients) screen.Matrix {
	l, width := all[attn.Out], s.Hq*s.D
	merged, excuses := budget.NewSums(len(tokens), width), make([]string, len(tokens))
	outOfRange := make([]bool, len(tokens))
	for _, h := range s.heads {
		for n, i := range tokens {
			r, at := screen.Row{B: s.batch, H: h.kvHead, I: i}, n*width+h.kvHead*s.D
			if h.weigh(r); h.hiddenMayOverflow || !h.isEmpty() && h.row.Unbounded() {
				excuses[n] = excuseOverflow // the projection spreads one head's NaN over the token
			}
			if !h.isEmpty() {
				outOfRange[n] = outOfRange[n] || !h.isWithinRange()
				l.noteRow(h.keyCount(), h.row.Top())
				h.mergeInto(merged, at)
			}
			if g != nil {
				g.addRow(h, r)
			}
		}
	}
	out := s.project(merged)
	for n, i := range tokens {
		r := screen.Row{B: s.batch, I: i}
		start, got := s.outputStart(r), s.outputRow(r)
		if s.IsEmpty(r) {
			s.judgeEmptyRow(l, start, got, excuses[n])
			continue
		}
		vacuous := l.vacuous
		for c, x := range got {
			if at := n*width + c; excuses[n] != "" && !screen.Finite(x) {
				l.skip(excuses[n])
			} else {
				l.weigh(finding{output: attn.Out, at: start + c, got: x, want: out.Val[at], budget: out.Err[at]}, out.Mass[at], s.Lk*width)
			}
		}
		if !outOfRange[n] {
			s.consider(i, out.Row(n), out.Mass[n*width:][:width], l.vacuous-vacuous)
		}
	}
	return merged.Matrix
}

// mergeInto writes the current row, with its full budgets, among the merged heads.
func (h *head) mergeInto(merged budget.Sums, at int) {
	for c := range h.D {
		merged.Val[at+c], merged.Mass[at+c], merged.Err[at+c] = h.out[c], h.mass[c], h.budgetAt(c)
	}
}

func (g *gradients) judgeLayer(all ledgers, merged screen.Matrix) {
	g.round()
	p, width := g.Problem, g.Hq*g.D
	dQKV := budget.NewSums(g.B*g.Lq, 3*width)
	for which, part := range []budget.Sums{g.dq, g.dk, g.dv} {
		for r := range g.Rows {
			from, to := g.Index(r)*g.D, (r.B*g.Lq+r.I)*3*width+which*width+r.H*g.D
			copy(dQKV.Val[to:to+g.D], part.Val[from:])
			copy(dQKV.Err[to:to+g.D], part.Err[from:])
			copy(dQKV.Mass[to:to+g.D], part.Mass[from:])
		}
	}
	ofBatch, ofHead := make([]allowance, g.B), make([]allowance, g.Hq)
	for n, a := range g.ofKVHead {
		ofBatch[n/g.Hq].widen(a)
		ofHead[n%g.Hq].widen(a)
	}
	second := g.newSecondTest()
	if slices.ContainsFunc(ofBatch, func(a allowance) bool { return a.excuse != "" }) {
		second = nil
	}
	// Autograd may store the share of each projection, or of each batch, before adding them.
	judge := func(output string, x, mass, w screen.Matrix, shares int, allowed func(at int) allowance) {
		s := g.Model.Project(x, w)
		g.Model.Round(s, shares, shares)
		s.Mass = g.Model.Project(mass, w).Mass
		g.judgeSums(all, output, s, allowed)
		for i := range s.Rows {
			g.considerSums(second, output, s, i*width, width, g.Lk+x.Cols, i < rowsGauged)
		}
	}
	masses, dOut := screen.Matrix{Rows: dQKV.Rows, Cols: dQKV.Cols, Val: dQKV.Mass}, screen.Flatten(p.DOut).Transposed()
	judge(attn.DX, dQKV.Matrix, masses, screen.Flatten(p.WQKV).Transposed(), 2, func(at int) allowance { return ofBatch[at/(g.Lq*width)] })
	judge(attn.DWQKV, dQKV.Transposed(), masses.Transposed(), screen.Flatten(p.X).Transposed(), 1, func(at int) allowance { return ofHead[at/width%width/g.D] })
	judge(attn.DWOut, dOut, dOut, merged.Transposed(), 1, func(at int) allowance { return ofHead[at%width/g.D] })
	g.simulateLayer(all, second)
}

// splitHeads reorders [B·T, H·D] as [B·H·T, D].
func (t *trial) splitHeads(m screen.Matrix) screen.Matrix {
	split := screen.Matrix{Rows: m.Rows * t.Hq, Cols: t.D}
	for n := range t.B * t.Hq {
		block := m.Block(n/t.Hq*t.Lq, t.Lq, n%t.Hq*t.D, t.D)
		split.Val, split.Err = append(split.Val, block.Val...), append(split.Err, block.Err...)
	}
	return split
}
