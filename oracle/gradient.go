package oracle

import "github.com/attnconform/attnconform/attn"

// gradients collects, row by row, the derivatives of Σ dOut·out.
type gradients struct {
	dq, dk, dv []*combination // one for each row of q, k and v
	dBias      []*combination // one for each element, if it is asked for
}

func (a *attention) newGradients() *gradients {
	d := a.dims
	g := &gradients{
		dq: newCombinations(d.B*d.Hq*d.Lq, d.D),
		dk: newCombinations(d.B*d.Hkv*d.Lk, d.D),
		dv: newCombinations(d.B*d.Hkv*d.Lk, d.Dv),
	}
	if a.BiasGradient {
		g.dBias = newCombinations(a.Bias.Len(), 1)
	}
	return g
}

// backward adds one row's part of each gradient. With P the softmax:
//
//	dV = dropout(P)ᵀ·dOut      dS = P·(dP − Σ P·dP)
//	dQ = (slope·dS)·K          dK = (slope·dS)ᵀ·Q        dBias = dS
func (a *attention) backward(p precision, row Row, s softmax, dOut *vector, g *gradients) {
	if s.isEmpty() {
		return
	}
	dP := a.weightGradients(p, row, s, dOut)
	shares := make([]ball, len(s.terms))
	for n, t := range s.terms {
		shares[n] = p.quo(t.weight, s.total)
	}
	mean := dot(vectorOf(shares), vectorOf(dP))

	query, unit := a.queryIndex(row), vectorOf([]ball{one})
	for n, t := range s.terms {
		if t.key == sink {
			continue
		}
		key := a.keyIndex(row, t.key)
		dScore := p.mul(shares[n], p.sub(dP[n], mean))
		dDot := p.mul(t.slope, dScore)
		g.dv[key].add(a.dropout(p, row, t.key, shares[n]), dOut)
		g.dq[query].add(dDot, a.k.row(key))
		g.dk[key].add(dDot, a.q.row(query))
		if g.dBias != nil {
			width := a.Bias.Shape[3]
			g.dBias[broadcastIndex(a.Bias, row)*width+t.key%width].add(dScore, unit)
		}
	}
}

// weightGradients returns dP = dropout(dOut·v) for each term, less that of the top
// term. The shares add up to 1, so the shift leaves dS as it is, and it spares the
// bits that would cancel when one key has nearly all the weight.
func (a *attention) weightGradients(p precision, row Row, s softmax, dOut *vector) []ball {
	dP := make([]ball, len(s.terms))
	for n, t := range s.terms {
		dP[n] = zero
		if t.key != sink {
			dP[n] = a.dropout(p, row, t.key, dot(dOut, a.v.row(a.keyIndex(row, t.key))))
		}
	}
	top := dP[s.top]
	for n := range dP {
		dP[n] = p.sub(dP[n], top)
	}
	dP[s.top] = top.minusItself()
	return dP
}

func (a *attention) attentionGradients(p precision) map[string][]ball {
	g, dOut := a.newGradients(), matrixOf(a.DOut)
	inParallel(len(g.dq), func(index int) {
		row := a.rowAt(index, a.dims.Hq)
		a.backward(p, row, a.softmax(p, row), dOut.row(index), g)
	})
	return map[string][]ball{
		attn.DQ: totals(g.dq...), attn.DK: totals(g.dk...), attn.DV: totals(g.dv...), attn.DBias: totals(g.dBias...),
	}
}
