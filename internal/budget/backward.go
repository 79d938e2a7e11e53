package budget

import "math"

// Estimate is a true value and how far an engine's may be from it.
type Estimate struct{ Val, Err float64 }

// Flow is the backward pass through one key of a row.
type Flow struct {
	// The caller sets these: dO·v with its gain, the error that the inputs' own
	// errors give it, and Σ|dO·v|.
	DWeight Estimate
	Mass    float64

	Weight Estimate // as the backward pass recomputes it, gain included
	DScore Estimate // the gradient of the bias
	DDot   Estimate // the gradient of q·k
	Gross  float64  // the size of DScore's terms before they cancel
}

// Backward completes one flow for each key. The engine may take Δ = Σ dO·o from its
// stored output: outErr is Σ|dO|·(the budget of o), and outMass is Σ|dO·o|.
func (r *Row) Backward(flows []Flow, width int, outErr, outMass float64) {
	m, n := r.Model, len(r.Keys)
	narrow := m.gammaW(m.ns + m.np + r.Rescaled)
	tiny := 2*m.eta + float64(m.np+m.ns+r.Rescaled)*m.etaW
	dot := m.gamma(m.sumRoundings(width)+4) + 2.001*m.operandErr
	sum := m.gamma(m.sumRoundings(n) + 8)
	// The weights are recomputed from a log-sum-exp, whatever the forward pass did.
	stretch := (1 + r.thetaSum + r.lseErr) * (1 + r.sumC) * (1 + narrow)
	if r.Unbounded() {
		stretch = math.Inf(1)
	}

	logLow := math.Log(r.low)
	// FlashAttention-2 rounds dS after dividing it by the cap, so what underflows grows by as much.
	lost := tiny + float64(m.np)*m.etaW*max(0, r.Softcap-1)

	var delta, deltaErr, mass, reach float64
	for i := range flows {
		f, k := &flows[i], &r.Keys[i]
		high, low := stretch*k.high, k.low/stretch
		if e := r.backwardScoreError(k); e > 0 {
			high, low = stretch*nudged(k.high, k.t+k.e-r.shift-logLow, e), low*math.Exp(-e)
		}
		f.Weight = Estimate{k.Weight, max(high-k.Weight, k.Weight-low) + tiny}
		size := math.Abs(f.DWeight.Val)
		f.DWeight.Err += dot*f.Mass + narrow*size + tiny
		delta += k.Weight * f.DWeight.Val
		deltaErr += f.Weight.Err*size + (k.Weight+f.Weight.Err)*(f.DWeight.Err+sum*size)
		mass, reach = mass+k.Weight*size, reach+size
	}
	deltaErr = max(deltaErr, outErr+(dot+narrow)*(outMass+outErr))
	if m.ns > 0 { // autograd stores each weight, and each term of Δ, over the softmax's total
		deltaErr += (float64(n) + reach) * r.total * m.etaW
	}

	for i := range flows {
		f, k := &flows[i], &r.Keys[i]
		excess := f.DWeight.Val - delta
		e := f.Weight.Err*math.Abs(excess) + (k.Weight+f.Weight.Err)*(f.DWeight.Err+deltaErr)
		// Autograd sends a sum that should cancel to whichever key gave a running maximum.
		e += 2 * sum * mass * least(1, float64(n)*k.h)
		if k.t+2*k.e >= 0 {
			e += deltaErr
		}
		value := k.Weight * excess
		f.DScore = Estimate{value, e + (m.gamma(4)+narrow)*(math.Abs(value)+e) + tiny}
		f.DDot = r.throughCapAndScale(k, f.DScore)
		f.DDot.Err += lost
		f.Gross = k.Weight * (f.Mass + outMass)
		f.Weight = Estimate{f.Weight.Val * k.Gain, f.Weight.Err * k.Gain}
	}
}

// backwardScoreError is how far a score that is recomputed from a rounded K times the scale
// can be from the forward pass's. Triton's tutorial kernel does that.
func (r *Row) backwardScoreError(k *Key) float64 {
	m := r.Model
	if !m.scalesKBackward || m.pre > 0 {
		return 0
	}
	return m.gammaW(1)*math.Abs(r.Scale)*(k.AbsDot+k.DotErr) + k.Norms*m.etaW
}

// backwardPre is how many times the backward pass may round Q, K or the scale.
func (m *Model) backwardPre() int {
	if m.scalesKBackward {
		return max(1, m.pre)
	}
	return m.pre
}

func (r *Row) throughCapAndScale(k *Key, d Estimate) Estimate {
	m := r.Model
	if r.Softcap > 0 {
		tanh := math.Tanh(k.x / r.Softcap)
		slope := 1 - tanh*tanh
		// The slope of tanh changes by less than its argument does.
		slopeErr := least(1, (k.xErr+r.backwardScoreError(k))/r.Softcap) + 2*(r.tanhError(tanh)+m.gammaW(m.ns)) + m.gamma(4)
		d = Estimate{d.Val * slope, d.Err*(slope+slopeErr) + math.Abs(d.Val)*slopeErr}
		d.Err += m.gammaW(m.ns)*(math.Abs(d.Val)+d.Err) + float64(m.ns)*m.etaW*r.Softcap
	}
	d.Err += (m.gamma(2) + m.gammaW(m.backwardPre())) * (math.Abs(d.Val) + d.Err)
	return Estimate{d.Val * r.Scale, d.Err * math.Abs(r.Scale)}
}

// NarrowSums is how many times a gradient summed over so many tiles may be
// rounded to the I/O type on the way. Fused kernels keep it there between tiles.
func (m *Model) NarrowSums(tiles int) int { return min(1, m.np)*tiles + m.pre }

// OperandUnderflow is what an element of Q or K can lose when it is scaled first.
func (m *Model) OperandUnderflow(backward bool) float64 {
	if m.pre > 0 || m.ftz || backward && m.scalesKBackward {
		return m.eta + m.etaW
	}
	return m.eta
}

// GradientMax is the largest intermediate gradient that the engine can hold.
func (m *Model) GradientMax() float64 {
	if m.np > 0 {
		return min(m.io.Max, m.acc.Max)
	}
	return m.ScoreMax()
}

// Calm reports whether the row's scores are accurate until the bias is added.
func (r *Row) Calm() bool {
	m := r.Model
	for i := range r.Keys {
		k := &r.Keys[i]
		if !(m.gamma(float64(2*k.Products+12))*math.Abs(r.Scale)*k.AbsDot+m.gammaW(m.pre+m.ns)*math.Abs(k.x)+r.backwardScoreError(k) < 1.0/32) {
			return false
		}
	}
	return math.Abs(r.top) <= m.ScoreMax()/2 && m.gamma(float64(2*len(r.Keys))) < 1.0/32
}
