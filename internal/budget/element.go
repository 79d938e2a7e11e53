package budget

import "math"

// moments are the sums over one column of V that an element's budget grows with.
// D stands for |v − o|, and the other letters for the fields of [Key].
type moments struct {
	gD, hD, cD, maxD float64
	hV, cV, rV, maxV float64
	inputErr         float64
}

// Element is the budget of the output o, whose column of V is v: one value for
// each key, gain included. vErr holds their errors, or is empty.
func (r *Row) Element(o float64, v, vErr []float64) float64 {
	var s moments
	var positive, negative bool
	for i, value := range v {
		k := &r.Keys[i]
		size, distance := math.Abs(value), math.Abs(value-o)
		if len(vErr) > 0 {
			size, distance = size+vErr[i], distance+vErr[i]
			s.inputErr += k.Weight * vErr[i]
		}
		s.gD, s.hD, s.cD, s.maxD = s.gD+k.g*distance, s.hD+k.h*distance, s.cD+k.c*distance, most(s.maxD, distance)
		s.hV, s.cV, s.rV, s.maxV = s.hV+k.h*size, s.cV+k.c*size, s.rV+k.r*size, most(s.maxV, size)
		positive, negative = positive || value > 0, negative || value < 0
	}
	// Rounding to nearest loses no more than the term added. Truncation can lose
	// a whole step to a tiny term of the opposite sign.
	wholeSteps := r.Model.truncates && positive && negative
	vanishes := r.Model.eta * r.Model.u
	return r.combine(o, s, func(step float64) (lost float64) {
		for i, value := range v {
			term := r.Keys[i].h * math.Abs(value)
			if len(vErr) > 0 {
				term += r.Keys[i].h * vErr[i]
			}
			if term > step || wholeSteps && term > vanishes {
				term = step
			}
			lost += term
		}
		return lost
	})
}

// AtLeast is a cheap lower bound on [Row.Element]. mass is Σ weight·|v|.
func (r *Row) AtLeast(o, mass float64) float64 { return r.floor.Element(o, mass, 0) }

// AtMost is a cheap upper bound on [Row.Element], when no |v| exceeds maxV.
func (r *Row) AtMost(o, mass, maxV float64) float64 {
	m, n, maxD := r.Model, float64(len(r.Keys)), maxV+math.Abs(o)
	spread := r.swell * (mass + math.Abs(o))
	hV, hD := r.swell*mass+r.loose*maxV, spread+r.loose*maxD
	floor := n * float64(m.np) * m.etaW
	s := moments{
		gD: r.mostMoved*spread + r.loose*maxD, hD: hD, cD: m.weightErr*hD + floor*maxD, maxD: maxD,
		hV: hV, cV: m.weightErr*hV + floor*maxV, rV: r.kappa*(n+2)*m.u*hV + 2*n*m.eta*maxV, maxV: maxV,
	}
	return r.combine(o, s, func(step float64) float64 { return step * n })
}

// combine grows with every moment, which is what makes AtMost valid.
// additions gives what the sum over keys can lose, at most step a term.
func (r *Row) combine(o float64, s moments, additions func(step float64) float64) float64 {
	m, n, size := r.Model, float64(len(r.Keys)), math.Abs(o)
	if r.Unbounded() || n*s.maxV > m.acc.Max {
		return math.Inf(1)
	}
	mass := least(s.hV, s.maxV)
	scores := least(s.maxD, least(s.hD, s.gD))
	weights := most(s.cV, (s.cD+scores*r.sumC)/(1-r.sumC)) + s.rV + m.operandErr*mass
	if r.Rescaled > 0 {
		weights += (m.gammaW(r.Rescaled) + m.gamma(2)) * mass
		weights += float64(r.Rescaled) * m.etaW * (1 + n*s.maxV)
	}
	if m.splits && n > 1 { // the parts' magnitudes, weighted, add up to at most the mass
		weights += m.partErr*(mass+weights) + m.etaW
	}
	largestSum := (mass+size+scores)/2 + weights + s.inputErr
	e := scores + weights + s.inputErr + r.kappa*additions(r.addU*largestSum) + 2*n*m.eta
	e += (size + e) * r.theta / (1 - r.theta)
	return m.Finish(o, e)
}
