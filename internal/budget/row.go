package budget

import "math"

// Key is one visible key of a row. The caller fills the first group of fields.
type Key struct {
	Index    int     // −1 for a sink
	Dot      float64 // Σq·k
	AbsDot   float64 // Σ|q·k|
	Norms    float64 // Σ|q| + Σ|k|
	Products int     // at least the number of nonzero products
	DotErr   float64 // what errors in q and k can add to Dot
	Bias     float64
	Gain     float64 // multiplies the value: 1, or dropout's 0 or 1/(1−p), or a sink's 0

	Weight float64

	x, xErr float64 // the score before softcap and bias, and its error
	t, e    float64 // the score less the row's maximum, and its error
	low     float64 // the least that the weight can be
	high    float64 // and the most, were it not normalised by its own total
	h       float64 // the same, at most 1
	g       float64 // how much of it score errors can move
	c, r    float64 // its error from narrow rounding, and from rescaling
}

// Row is the softmax of one query and the bounds on its errors. Set the exported
// fields, then call Weigh.
type Row struct {
	Model   *Model
	Scale   float64
	Softcap float64
	D       int
	// Rescaled is how many more times the weights or the output are scaled and
	// rounded to the I/O type, as for dropout and sinks.
	Rescaled int
	Keys     []Key

	top, total       float64 // the largest score, and Σexp(s − top)
	low, high, shift float64 // the engine's own total is between low and high, times exp(shift)
	theta, thetaSum  float64 // relative error of normalising, with and without a log-sum-exp
	lseErr           float64 // the difference
	sumC, sumR       float64

	// For the cheap bounds: g is at least leastMoved of each weight. But for keys whose
	// high adds up to loose, high is at most swell of it, and g at most mostMoved of that.
	leastMoved, mostMoved, swell, loose float64

	floor Floor

	addU, kappa float64
	overflows   bool
}

// Weigh computes the weights and everything about the budget that does not depend on V.
func (r *Row) Weigh() {
	r.score()
	r.boundWeights()
	r.boundRounding()
	r.boundNormaliser()
	r.floor = r.Model.Floor(len(r.Keys), r.top, r.total)
	r.floor.score, r.floor.sum = most(r.floor.score, r.leastMoved), most(r.floor.sum, least(r.theta, 1))
}

// Top is the row's largest score.
func (r *Row) Top() float64 { return r.top }

// Unbounded reports whether no error can be ruled out in this row.
func (r *Row) Unbounded() bool { return r.overflows || !(r.theta < 1 && r.sumC < 1) }

// scoreRoundings is what a score may cost beyond its sum of products: the scale, its
// square root or its product with log₂e, the bias, and the products that apply them.
const scoreRoundings = 12

// score finds each score and its error.
func (r *Row) score() {
	m := r.Model
	scale, stretch := math.Abs(r.Scale), max(1, math.Abs(r.Scale))
	pre, ns, nsFloor := m.preErr, m.scoreErr, float64(m.ns)*m.etaW
	underflow := m.OperandUnderflow(false)
	r.top = math.Inf(-1)
	products, dot := -1, 0.0
	for i := range r.Keys {
		k := &r.Keys[i]
		x, a := r.Scale*k.Dot, scale*(k.AbsDot+k.DotErr)
		if k.Products != products {
			products, dot = k.Products, m.gamma(m.sumRoundings(k.Products)+scoreRoundings)
		}
		e := dot*((a+math.Abs(x))/2+math.Abs(k.Bias)) + pre*a + scale*k.DotErr
		e += stretch * (k.Norms + float64(2*r.D)) * underflow
		k.x, k.xErr = x, e
		if r.Softcap > 0 && k.Index >= 0 {
			k.xErr += ns*(math.Abs(x)+e) + nsFloor
			x, e = r.capped(x, k.xErr)
			e += m.gamma(4) * math.Abs(k.Bias) // the cap does not flatten errors made after it
		}
		k.t = x + k.Bias
		k.e = e + ns*most(math.Abs(x), math.Abs(k.t)) + ns*e + nsFloor
		r.top = most(r.top, k.t)
	}
	r.overflows = m.u*math.Abs(r.top) > 1 && !isPowerOfTwo(r.top) // a folded exp2 can overflow
	gamma4, limit := m.gamma(4), m.ScoreMax()/2
	for i := range r.Keys {
		k := &r.Keys[i]
		s := k.t
		k.t -= r.top
		k.e += gamma4*math.Abs(s) + gamma4*k.e - gamma4*k.t + m.xi // apart, as their sum can overflow
		reach := k.AbsDot * stretch
		// A bias of the type's minimum may overflow: its key has no weight either way.
		if k.Bias != 0 && !(k.Bias < 0 && k.t+k.e <= negligible) {
			reach += math.Abs(k.Bias)
		}
		r.overflows = r.overflows || !(reach <= limit)
	}
}

func (r *Row) capped(x, e float64) (y, yErr float64) {
	y = r.Softcap * math.Tanh(x/r.Softcap)
	cosh := math.Cosh(most(math.Abs(x)-e, 0) / r.Softcap)
	return y, least(2*r.Softcap, e/(cosh*cosh)) + r.Softcap*r.tanhError(y/r.Softcap)
}

func (r *Row) tanhError(tanh float64) float64 {
	if r.Model.fastTanh {
		return most(r.Model.xi, fastTanhError*math.Abs(tanh))
	}
	return r.Model.xi
}

// Weights below exp(negligible) are under every model's underflow allowance.
const negligible = -660

// nudged is exp(t+by), given p = exp(t).
func nudged(p, t, by float64) float64 {
	switch {
	case t+by < negligible:
		return 0
	case by < seriesLimit && by > -seriesLimit:
		return p + p*series(by)
	}
	return math.Exp(least(600, t+by))
}

// boundWeights finds each weight and the range that score errors give it.
func (r *Row) boundWeights() {
	m, n := r.Model, float64(len(r.Keys))
	var total, maxE float64
	for i := range r.Keys {
		k := &r.Keys[i]
		if k.Weight = 0; k.t > negligible {
			k.Weight = math.Exp(k.t)
		}
		if total += k.Weight; k.t+k.e > negligible {
			maxE = most(maxE, k.e)
		}
	}
	// Each rescale of a key's term needs a later key that scores higher, and the
	// row has room for only so many.
	room := total * math.Exp(2*maxE)
	shift := math.Inf(-1) // keeps the sum of the lower bounds from underflowing
	for i := range r.Keys {
		k := &r.Keys[i]
		if k.r = n - 1; k.r*k.Weight > room {
			k.r = room / k.Weight
		}
		k.e += 4 * m.u * k.r
		shift = most(shift, k.t-k.e)
	}
	var low, high float64
	for i := range r.Keys {
		k := &r.Keys[i]
		k.low, k.high = nudged(k.Weight, k.t, -k.e-shift), nudged(k.Weight, k.t, k.e-shift)
		low, high = low+k.low, high+k.high
	}
	r.total, r.low, r.high, r.shift = total, low, high, shift
}

// boundRounding normalises the weights, and finds what rounding each can cost.
func (r *Row) boundRounding() {
	m := r.Model
	perTotal, perLow, perHigh := 1/r.total, 1/r.low, 1/r.high
	narrowFloor := float64(m.np)
	sumC, sumR, minE, maxE, loose := 0.0, 0.0, math.Inf(1), 0.0, 0.0
	for i := range r.Keys {
		k := &r.Keys[i]
		k.Weight, k.low, k.high = k.Weight*perTotal, k.low*perHigh, k.high*perLow
		k.g, k.h = -k.high*expm1(-k.e), least(k.high, 1)
		k.r = k.h*m.gamma(k.r+2) + 2*m.eta
		k.c = k.h*m.weightErr + narrowFloor*least(k.h, m.etaW)
		sumC, sumR, minE = sumC+k.c, sumR+k.r, least(minE, k.e)
		if k.e < 1 && k.Weight > 0 {
			maxE = most(maxE, k.e)
		} else {
			loose += k.high
		}
	}
	r.sumC, r.sumR, r.loose = sumC, sumR, loose
	r.leastMoved, r.mostMoved = -expm1(-minE), -expm1(-maxE)
	r.swell = nudged(1, 0, maxE-r.shift) * r.total * perLow
}

func (r *Row) boundNormaliser() {
	m, n := r.Model, len(r.Keys)
	r.addU = m.u * m.sumRoundings(n) / float64(n)
	r.kappa = 1 + 2*m.gamma(m.sumRoundings(n))
	adds, reach := 0.0, 0.0
	for i := range r.Keys {
		k := &r.Keys[i]
		adds += least(r.addU, k.h)
		reach = most(reach, k.t+k.e)
	}
	r.thetaSum = r.kappa*adds + r.sumR + m.gamma(4)
	r.lseErr = expm1(2*m.u*(math.Abs(r.top)+reach+math.Log(float64(n))) + 2*m.xi)
	r.theta = r.thetaSum
	if m.lse && !r.isLoneExactScore() {
		r.theta += r.lseErr
	}
}

// isLoneExactScore reports whether the row's one score is its own log-sum-exp in
// any arithmetic, so that normalising through it adds nothing.
func (r *Row) isLoneExactScore() bool {
	k := &r.Keys[0]
	if len(r.Keys) > 1 || r.Softcap > 0 || k.Bias != 0 || k.DotErr != 0 {
		return false
	}
	return k.AbsDot == 0 || k.Products == 1 && isPowerOfTwo(k.Dot) && isPowerOfTwo(r.Scale)
}

// LSE returns the row's log-sum-exp and its budget.
func (r *Row) LSE() (value, budget float64) {
	m, logTotal := r.Model, math.Log(r.total)
	value = r.top + logTotal
	if r.Unbounded() {
		return value, math.Inf(1)
	}
	e := max(math.Log(r.high)+r.shift-logTotal, logTotal-math.Log(r.low)-r.shift) - math.Log1p(-r.thetaSum) - math.Log1p(-r.sumC)
	e += m.gamma(6)*(math.Abs(r.top)+logTotal) + m.xi*(1+logTotal) + m.gammaW(m.ns)*math.Abs(value)
	return value, e / (1 - m.ScreenShare())
}
