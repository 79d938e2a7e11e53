package oracle

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// attention is a valid problem, ready to be computed at any precision.
type attention struct {
	*attn.Problem
	dims    attn.Dims
	options Options
	q, k, v *matrix // with rows [B,Hq,Lq] and [B,Hkv,Lk], or pages of them
	wOut    *matrix // for a layer
}

// A term is one logit of a row's softmax: a visible key, or the sink.
type term struct {
	key    int  // or sink
	score  ball // softcap(scale·q·k) + bias
	slope  ball // of the score, with respect to q·k
	weight ball // exp(score − the top score)
}

const sink = -1

// A softmax is one row's distribution. A term's share is its weight over total.
type softmax struct {
	terms []term
	top   int // the term with the highest score
	total ball
}

// scores returns softcap(scale·q·k) + bias for each visible key, and then the sink.
func (a *attention) scores(p precision, row Row) []term {
	scale := p.quo(one, p.sqrt(a.dims.D))
	if a.Scale != nil {
		scale = exactly(*a.Scale)
	}
	q, bias := a.q.row(a.queryIndex(row)), a.biasOf(row)

	var terms []term
	for _, j := range a.visibleKeys(row) {
		t := term{key: j, score: p.mul(scale, dot(q, a.k.row(a.keyIndex(row, j)))), slope: scale}
		if a.Softcap != 0 {
			limit := exactly(a.Softcap)
			tanh, slope := p.tanh(p.quo(t.score, limit))
			t.score, t.slope = p.mul(limit, tanh), p.mul(scale, slope)
		}
		if bias != nil {
			t.score = p.add(t.score, exactly(broadcast(bias, j)))
		}
		terms = append(terms, t)
	}
	if a.Sinks != nil {
		if logit := a.Sinks.Float64s()[row.H]; !math.IsInf(logit, -1) {
			terms = append(terms, term{key: sink, score: exactly(logit)})
		}
	}
	return terms
}

// softmax weighs each term by exp(score − the top score).
func (a *attention) softmax(p precision, row Row) softmax {
	s := softmax{terms: a.scores(p, row)}
	for n, t := range s.terms {
		if t.score.mid.Cmp(s.terms[s.top].score.mid) > 0 {
			s.top = n
		}
	}
	var total sum
	for n, t := range s.terms {
		gap := t.score.minusItself()
		if n != s.top {
			gap = p.sub(t.score, s.terms[s.top].score)
		}
		s.terms[n].weight = p.exp(gap)
		total.add(s.terms[n].weight)
	}
	s.total = total.total()
	return s
}

// output returns Σ dropout(weight)·v / Σ weight, or zeros for an empty row.
func (a *attention) output(p precision, row Row, s softmax) []ball {
	weighted := newCombination(a.dims.Dv)
	if s.isEmpty() {
		return totals(weighted)
	}
	for _, t := range s.terms {
		if t.key != sink {
			weighted.add(a.dropout(p, row, t.key, t.weight), a.v.row(a.keyIndex(row, t.key)))
		}
	}
	out := totals(weighted)
	for c := range out {
		out[c] = p.quo(out[c], s.total)
	}
	return out
}

// dropout returns x/(1−rate) if the key was kept, and zero if it was dropped.
func (a *attention) dropout(p precision, row Row, key int, x ball) ball {
	switch {
	case !a.Drops():
		return x
	case a.options.Keep.Bools()[a.queryIndex(row)*a.dims.Lk+key]:
		return p.quo(x, p.sub(one, exactly(a.Dropout)))
	default:
		return zero
	}
}

func (s softmax) isEmpty() bool { return len(s.terms) == 0 || s.terms[0].key == sink }

// logSumExp returns ln Σ exp(score), rounded as [ball.round] does.
func (s softmax) logSumExp(p precision) (value float64, certain bool) {
	if len(s.terms) == 0 {
		return math.Inf(-1), true
	}
	return p.add(s.terms[s.top].score, p.log(s.total)).round()
}
