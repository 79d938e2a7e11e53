package judge

import (
	"fmt"
	"math"
	"slices"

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

	// What a correct engine may give beyond the budget: in a row's own gradients, and in
	// those of the keys and values that it reads.
	ofRow, ofKVHead, ofBias []allowance
	// The size that a row of dq, dk or dbias would have if dP and Δ did not cancel.
	grossQ, grossK, grossBias []float64
	heaviestRow               []weighted // for each key
}

type weighted struct {
	row    int
	weight float64
}

// allowance excuses NaN in some elements or, with anyValue, whatever they hold.
type allowance struct {
	excuse   string
	anyValue bool
}

func (a *allowance) widen(to allowance) {
	if a.excuse == "" || to.anyValue && !a.anyValue {
		*a = to
	}
}

func (t *trial) newGradients() *gradients {
	p := t.Problem
	g := &gradients{
		trial: t, dOut: screen.Flatten(p.DOut),
		dq: budget.NewSums(t.B*t.Hq*t.Lq, t.D), dk: budget.NewSums(t.B*t.Hkv*t.Lk, t.D), dv: budget.NewSums(t.B*t.Hkv*t.Lk, t.Dv),
		poured: budget.NewSums(t.B*t.Hkv, t.Dv), conserves: p.Bias != nil && p.Sinks == nil && t.keep == nil,
		ofRow: make([]allowance, t.B*t.Hq*t.Lq), ofKVHead: make([]allowance, t.B*t.Hkv),
		grossQ: make([]float64, t.B*t.Hq*t.Lq), grossK: make([]float64, t.B*t.Hkv*t.Lk), heaviestRow: make([]weighted, t.B*t.Hkv*t.Lk),
	}
	if p.BiasGradient {
		g.dBias, g.ofBias = budget.NewSums(p.Bias.Len(), 1), make([]allowance, p.Bias.Len()/p.Bias.Shape[3])
		g.grossBias = make([]float64, p.Bias.Len())
	}
	t.backward = g
	return g
}

// allowanceOf says what the row that was last weighed can do to the gradients that it reaches.
func (g *gradients) allowanceOf(h *head, r screen.Row) allowance {
	dOut := g.dOut.Row(g.Index(r))
	switch {
	case h.hasNonFiniteKeys || !screen.Finite(h.q.Row(r.I)...) || !screen.Finite(dOut...):
		return allowance{excuseNonFinite, true}
	// dO·v is computed for hidden keys too, and 0·∞ is NaN.
	case !(2*absDot(dOut, h.maxV)*max(1, math.Abs(g.Scale)) <= g.Model.GradientMax()) || h.maxK > g.Model.OperandMax(g.Scale, true):
		return allowance{excuseOverflow, true}
	case h.isEmpty() && g.EmptyRows != attn.EmptyZero:
		return allowance{excuseEmptyRow, g.EmptyRows != attn.EmptyNaN}
	case h.isEmpty() && slices.ContainsFunc(g.outputRow(r), func(x float64) bool { return x != 0 }):
		return allowance{excuseEmptyRow, true} // the row itself fails, and is the cause to show
	case h.hiddenMayOverflow || !h.isEmpty() && h.row.Unbounded():
		return allowance{excuseOverflow, false}
	}
	return allowance{}
}

func (g *gradients) addRow(h *head, r screen.Row) {
	row, kvHead, allowed := g.Index(r), r.B*g.Hkv+g.KVHead(r.H), g.allowanceOf(h, r)
	biasAt, biasStep := screen.Locate(g.Problem.Bias, r)
	g.ofRow[row] = allowed
	if g.ofKVHead[kvHead].widen(allowed); g.Problem.BiasGradient {
		g.ofBias[biasAt/g.Problem.Bias.Shape[3]].widen(allowed)
	}
	g.conserves = g.conserves && !allowed.anyValue && allowed.excuse != excuseEmptyRow && !h.hiddenMayOverflow && (h.isEmpty() || h.row.Calm())
	if h.isEmpty() || allowed.anyValue {
		return
	}
	g.poured.AddRow(kvHead, 1, 0, g.dOut, row)
	g.flowThrough(h, row)
	querySize := floats.Sum(h.absQ) / float64(g.D)
	for i, f := range g.flows {
		j := h.row.Keys[i].Index
		if j < 0 {
			continue
		}
		g.dq.AddRow(row, f.DDot.Val, f.DDot.Err, h.k, j)
		g.dk.AddRow(kvHead*g.Lk+j, f.DDot.Val, f.DDot.Err, h.q, r.I)
		if heaviest := &g.heaviestRow[kvHead*g.Lk+j]; h.row.Keys[i].Weight >= heaviest.weight {
			*heaviest = weighted{row, h.row.Keys[i].Weight}
		}
		g.grossQ[row] += f.Gross * math.Abs(g.Scale) * h.kSizes[j].norm / float64(g.D)
		g.grossK[kvHead*g.Lk+j] += f.Gross * math.Abs(g.Scale) * querySize
		lost := (math.Abs(f.DScore.Val) + math.Abs(f.DDot.Val)) * g.Model.OperandUnderflow(true)
		floats.AddConst(lost, g.dq.Err[row*g.D:][:g.D])
		floats.AddConst(lost, g.dk.Err[(kvHead*g.Lk+j)*g.D:][:g.D])
		g.dv.AddRow(kvHead*g.Lk+j, f.Weight.Val, f.Weight.Err, g.dOut, row)
		if g.Problem.BiasGradient {
			g.dBias.Add(biasAt+j*biasStep, f.DScore.Val, f.DScore.Err, 1, 0)
			g.grossBias[biasAt+j*biasStep] += f.Gross
		}
	}
}

func (g *gradients) flowThrough(h *head, row int) {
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
			e := h.row.AtMost(h.out[c], h.mass[c], h.maxV[c])
			if len(h.row.Keys) <= longRow || h.v.Err != nil || e > h.mass[c]/16 {
				e = h.budgetAt(c)
			}
			outErr += (math.Abs(d)+dErr)*e + dErr*math.Abs(h.out[c])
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
		g.Model.Round(g.dBias, g.biasTerms(), 1)
	}
	// A gradient that cancels, as all do for a lone key, is still checked against its terms' size.
	for _, part := range []struct {
		budget.Sums
		gross []float64
	}{{g.dq, g.grossQ}, {g.dk, g.grossK}, {g.dBias, g.grossBias}} {
		for at := range part.Mass {
			part.Mass[at] = max(part.Mass[at], part.gross[at/part.Cols])
		}
	}
}

func (g *gradients) judge(all ledgers) {
	g.round()
	g.judgeSums(all, attn.DQ, g.dq, func(at int) allowance { return g.ofRow[at/g.D] })
	if g.queriesOnly {
		g.simulateBackward(all)
		return
	}
	g.judgeSums(all, attn.DK, g.dk, func(at int) allowance { return g.ofKVHead[at/(g.Lk*g.D)] })
	g.judgeSums(all, attn.DV, g.dv, func(at int) allowance { return g.ofKVHead[at/(g.Lk*g.Dv)] })
	if g.Problem.BiasGradient {
		g.judgeSums(all, attn.DBias, g.dBias, func(at int) allowance { return g.ofBias[at/g.Problem.Bias.Shape[3]] })
	}
	if g.conserves {
		g.judgeConservation(all[attn.DV])
	}
	g.simulateBackward(all)
}

// mostTerms is at least the number of terms in any gradient's sum.
func (g *gradients) mostTerms() int { return g.Hq*g.Lq + g.Lk }

func (g *gradients) judgeSums(all ledgers, output string, s budget.Sums, allowed func(at int) allowance) {
	l := all[output]
	for at, got := range g.got[output] {
		if a := allowed(at); a.anyValue || a.excuse != "" && !screen.Finite(got) {
			l.skip(a.excuse)
		} else {
			l.weigh(finding{output: output, at: at, got: got, want: s.Val[at], budget: s.Err[at]}, s.Mass[at], g.mostTerms())
		}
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
		if !(math.Abs(got-want) <= allowed) {
			l.breakRule(finding{
				output: attn.DV, at: first, got: g.got[attn.DV][first], want: g.dv.Val[first], budget: g.dv.Err[first], kind: Unnormalised,
				message: fmt.Sprintf("dv sums to %.6g over the keys and must sum to %.6g, as d_out does: "+
					"the backward pass's weights do not add up to 1", got, want),
			})
		}
	}
}
