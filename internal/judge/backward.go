package judge

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

// gradients accumulates the backward pass row by row, in BHLD order.
type gradients struct {
	*trial
	dOut              screen.Matrix
	dq, dk, dv, dBias budget.Sums
	flows             []budget.Flow

	// poured is Σ dOut over the rows of each KV head, which its keys must share out.
	poured budget.Sums
	// conserves stays set while every row's weights must sum to 1.
	conserves bool
	// undefined is set by a row from which a correct engine may spread NaN.
	undefined bool
}

func (t *trial) newGradients() *gradients {
	p := t.Problem
	g := &gradients{
		trial: t, dOut: screen.Flatten(p.DOut),
		dq: budget.NewSums(t.B*t.Hq*t.Lq, t.D), dk: budget.NewSums(t.B*t.Hkv*t.Lk, t.D), dv: budget.NewSums(t.B*t.Hkv*t.Lk, t.Dv),
		poured: budget.NewSums(t.B*t.Hkv, t.Dv), conserves: p.Bias != nil && p.Sinks == nil && t.keep == nil,
	}
	if p.BiasGradient {
		g.dBias = budget.NewSums(p.Bias.Len(), 1)
	}
	return g
}

func (g *gradients) addRow(h *head, r screen.Row) {
	// dO·v is computed for hidden keys too, and 0·∞ is NaN.
	overflows := !(2*absDot(g.dOut.Row(g.Index(r)), h.maxV)*max(1, math.Abs(g.Scale)) <= g.Model.GradientMax())
	g.conserves = g.conserves && !overflows
	g.undefined = g.undefined || overflows || h.fragile || h.isEmpty() && g.EmptyRows != attn.EmptyZero
	if h.isEmpty() {
		return
	}
	row, kvHead := g.Index(r), r.B*g.Hkv+g.KVHead(r.H)
	g.undefined = g.undefined || h.row.Unbounded()
	g.conserves = g.conserves && h.row.Calm() && !h.fragile
	g.poured.AddRow(kvHead, 1, 0, g.dOut, row)
	g.backward(h, row)
	biasAt, biasStep := screen.Locate(g.Problem.Bias, r)
	for i, f := range g.flows {
		j := h.row.Keys[i].Index
		if j < 0 {
			continue
		}
		g.dq.AddRow(row, f.DDot.Val, f.DDot.Err, h.k, j)
		g.dk.AddRow(kvHead*g.Lk+j, f.DDot.Val, f.DDot.Err, h.q, r.I)
		lost := (math.Abs(f.DScore.Val) + math.Abs(f.DDot.Val)) * g.Model.OperandUnderflow()
		floats.AddConst(lost, g.dq.Err[row*g.D:][:g.D])
		floats.AddConst(lost, g.dk.Err[(kvHead*g.Lk+j)*g.D:][:g.D])
		g.dv.AddRow(kvHead*g.Lk+j, f.Weight.Val, f.Weight.Err, g.dOut, row)
		if g.Problem.BiasGradient {
			g.dBias.Add(biasAt+j*biasStep, f.DScore.Val, f.DScore.Err, 1, 0)
		}
	}
}

func (g *gradients) backward(h *head, row int) {
	dOut := g.dOut.Row(row)
	g.flows = g.flows[:0]
	for i := range h.row.Keys {
		var f budget.Flow
		if key := &h.row.Keys[i]; key.Gain != 0 {
			v := h.v.Row(key.Index)
			f.DWeight = budget.Estimate{Val: key.Gain * floats.Dot(dOut, v), Err: key.Gain * dotError(&g.dOut, row, &h.v, key.Index)}
			f.Mass = key.Gain * absDot(dOut, v)
		}
		g.flows = append(g.flows, f)
	}
	var outErr float64
	for c, d := range dOut {
		if dErr := g.dOut.ErrAt(row, c); d != 0 || dErr != 0 {
			outErr += (math.Abs(d)+dErr)*h.budgetAt(c) + dErr*math.Abs(h.out[c])
		}
	}
	h.row.Backward(g.flows, g.Dv, outErr, absDot(dOut, h.out))
}

// round turns the sums into budgets.
func (g *gradients) round() {
	const queryTile, keyTile = 32, 512 // the smallest that fused kernels round between
	group := g.Hq / g.Hkv
	overQueries := g.Model.NarrowSums(group * ((g.Lq + queryTile - 1) / queryTile))
	if group > 1 {
		overQueries++ // each head's share may be stored before they are added
	}
	for _, s := range []budget.Sums{g.dq, g.dk} {
		for at, mass := range s.Mass {
			if 2*mass > math.Abs(g.Scale)*g.Model.GradientMax() {
				s.Err[at] = math.Inf(1) // the sum may overflow before it is scaled
			}
		}
	}
	g.Model.Round(g.dq, g.Lk, g.Model.NarrowSums((g.Lk+keyTile-1)/keyTile))
	g.Model.Round(g.dk, group*g.Lq, overQueries)
	g.Model.Round(g.dv, group*g.Lq, overQueries)
	if g.Problem.BiasGradient {
		g.Model.Round(g.dBias, g.B*g.Hq*g.Lq*g.Lk/g.Problem.Bias.Len(), 1)
	}
}

func (g *gradients) judge(l *ledger) {
	g.round()
	g.judgeSums(l, attn.DQ, g.dq)
	g.judgeSums(l, attn.DK, g.dk)
	g.judgeSums(l, attn.DV, g.dv)
	if g.Problem.BiasGradient {
		g.judgeSums(l, attn.DBias, g.dBias)
	}
	if g.conserves && (g.EmptyRows == attn.EmptyZero || !screen.HasEmptyRow(g.Problem)) {
		g.judgeConservation(l)
	}
}

func (g *gradients) judgeSums(l *ledger, output string, s budget.Sums) {
	if g.undefined {
		l.skip(len(s.Val))
		return
	}
	for at, got := range g.got[output] {
		l.weigh(finding{output: output, at: at, got: got, want: s.Val[at], budget: s.Err[at]}, s.Mass[at], g.Hq*g.Lq+g.Lk)
	}
}

// judgeConservation covers rows whose bias is so large that each weight is in doubt.
// They still sum to 1, so dV summed over keys is dOut summed over rows. The quarter
// allowed is the width at which any other budget counts as vacuous.
func (g *gradients) judgeConservation(l *ledger) {
	g.Model.Round(g.poured, g.Hq/g.Hkv*g.Lq, g.Model.NarrowSums(g.Hq/g.Hkv*(g.Lq/32+1)))
	for at, want := range g.poured.Val {
		first := at/g.Dv*g.Lk*g.Dv + at%g.Dv
		var got float64
		for j := range g.Lk {
			got += g.got[attn.DV][first+j*g.Dv]
		}
		allowed := g.poured.Mass[at]/4 + g.poured.Err[at] + float64(g.Lk)*g.Problem.DType().Format().MinNormal
		l.count(true, g.poured.Mass[at])
		if !(math.Abs(got-want) <= allowed) {
			l.breakRule(finding{
				output: attn.DV, at: first, got: g.got[attn.DV][first], want: g.dv.Val[first], budget: g.dv.Err[first], kind: Unnormalised,
				message: fmt.Sprintf("dv sums to %.6g over the keys and must sum to %.6g, as d_out does: "+
					"the backward pass's weights do not add up to 1", got, want),
			})
		}
	}
}
