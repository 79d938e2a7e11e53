package budget

import "math"

// Floor is a lower bound on the budgets of a row that takes no work for each key.
// An answer within it is within the budget.
type Floor struct {
	model *Model
	// Relative errors: of each weight from its score and from rounding, and of their sum.
	score, weight, sum float64
	lse                float64
}

// Floor bounds a row of n keys whose largest score is top, and whose Σexp(s − top) is total.
func (m *Model) Floor(n int, top, total float64) Floor {
	rescales := least(float64(n-1), total)
	e := m.xi + 4*m.u*(math.Abs(top)+rescales) + m.scoreErr*most(-top, 0)
	rescaling := m.u * (rescales + 2)
	f := Floor{model: m, score: -expm1(-e), weight: m.weightErr + rescaling, sum: least(1, m.u*total) + rescaling + 4*m.u}
	if n > 1 {
		f.weight += m.partErr
	}
	f.lse = f.sum + m.weightErr + 6*m.u*math.Abs(top) + m.xi*(1+math.Log(total))
	return f
}

// Element bounds the budget of the output o. mass is Σp·|v|, and zeros is at most the
// weight of the keys whose v is 0.
func (f *Floor) Element(o, mass, zeros float64) float64 {
	size := math.Abs(o)
	spread := most(most(mass-size, 2*zeros*size), 0) // at most Σp·|v − o|
	return f.model.Finish(o, f.score*spread+f.weight*mass+f.sum*size)
}

// LSE bounds the budget of the row's log-sum-exp.
func (f *Floor) LSE() float64 { return f.lse }

// KeepsScores reports whether no score of a row can be far off, so that its budgets say
// something. Its scores have d products, and none of their terms adds up past reach.
func (m *Model) KeepsScores(d int, reach float64) bool {
	return (m.gamma(m.sumRoundings(d)+scoreRoundings)+m.preErr+m.scoreErr)*reach < 0.5
}
