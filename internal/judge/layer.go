package judge

import (
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

// layer carries the budget from the input projection, through attention, to the output.
func (t *trial) layer() *ledger {
	l, p, rows := &ledger{model: t.Model}, t.Problem, t.chosenRows()
	width, wOut := t.Hq*t.D, screen.Flatten(p.WOut)
	var g *gradients
	if p.DOut != nil {
		g = t.newGradients()
		g.dOut = t.splitHeads(t.Model.Project(g.dOut, wOut.Transposed()).Matrix)
	}
	merged := budget.NewSums(t.B*len(rows), width)
	for n := range t.B * t.Hq {
		at := (n/t.Hq*len(rows)*t.Hq + n%t.Hq) * t.D
		t.eachRow(n/t.Hq, n%t.Hq, rows, func(h *head, r screen.Row) {
			for c := 0; c < t.D && !h.isEmpty(); c++ {
				merged.Val[at+c], merged.Mass[at+c], merged.Err[at+c] = h.out[c], h.mass[c], h.budgetAt(c)
				if h.fragile {
					merged.Err[at+c] = math.Inf(1)
				}
			}
			if g != nil {
				g.addRow(h, r)
			}
			at += width
		})
	}
	out := t.Model.Project(merged.Matrix, wOut)
	mass := t.Model.Project(screen.Matrix{Rows: merged.Rows, Cols: width, Val: merged.Mass}, wOut).Mass
	for n := range merged.Rows {
		r := screen.Row{B: n / len(rows), I: rows[n%len(rows)]}
		start := t.outputStart(r)
		got := t.got[attn.Out][start : start+width]
		if t.IsEmpty(r) {
			t.judgeEmptyRow(l, start, got)
			continue
		}
		for c := range got {
			at := n*width + c
			l.weigh(finding{output: attn.Out, at: start + c, got: got[c], want: out.Val[at], budget: out.Err[at]}, mass[at], t.Lk*width)
		}
	}
	if g != nil {
		g.judgeLayer(l, merged.Matrix)
	}
	return l
}

func (g *gradients) judgeLayer(l *ledger, merged screen.Matrix) {
	g.round()
	p, width := g.Problem, g.Hq*g.D
	dQKV := budget.NewSums(g.B*g.Lq, 3*width)
	for which, part := range []budget.Sums{g.dq, g.dk, g.dv} {
		for r := range g.Rows {
			from, to := g.Index(r)*g.D, (r.B*g.Lq+r.I)*3*width+which*width+r.H*g.D
			copy(dQKV.Val[to:to+g.D], part.Val[from:])
			copy(dQKV.Err[to:to+g.D], part.Err[from:])
		}
	}
	// Autograd may store the share of each projection, or of each batch, before adding them.
	shares := func(s budget.Sums, n int) budget.Sums {
		g.Model.Round(s, n, n)
		return s
	}
	g.judgeSums(l, attn.DX, shares(g.Model.Project(dQKV.Matrix, screen.Flatten(p.WQKV).Transposed()), 2))
	g.judgeSums(l, attn.DWQKV, shares(g.Model.Project(dQKV.Transposed(), screen.Flatten(p.X).Transposed()), 1))
	g.judgeSums(l, attn.DWOut, shares(g.Model.Project(screen.Flatten(p.DOut).Transposed(), merged.Transposed()), 1))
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
