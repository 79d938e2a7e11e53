// Package budget bounds how far rounding can move each element of attention.
// docs/error-budget.md gives the formulas and the reasoning.
package budget

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// Model is the arithmetic that an engine is allowed.
type Model struct {
	Name    string // the precision that it was read from
	IO, Acc attn.DType

	// Roundings to the I/O type: of Q, K or the scale; of a score; of a weight.
	pre, ns, np int

	fastExp         bool // exp is good to 2⁻¹³ only
	fastTanh        bool // tanh is good to 2⁻¹¹ only
	lse             bool // normalises through a log-sum-exp, as split-K does
	truncates       bool // sums round toward zero, as tensor cores do
	splits          bool // stores the outputs of a row's parts in the I/O type, and merges those
	scalesKBackward bool // the backward pass rounds K times the scale to the I/O type
	tf32            bool
	ftz             bool

	io, acc attn.Format
	u, w    float64 // unit roundoff of the accumulator and of the I/O type
	eta     float64 // the most that underflow loses in the accumulator
	etaW    float64 // and in the I/O type
	xi      float64 // relative error of exp

	// Relative errors from narrow rounding: of q·k, a score, a weight, one operand of a product,
	// and the output of a part.
	preErr, scoreErr, weightErr, operandErr, partErr float64
}

// derive works out the constants that follow from what the model allows.
func (m *Model) derive() {
	io := m.IO
	m.io, m.acc = io.Format(), m.Acc.Format()
	m.u, m.w = m.acc.Roundoff(), m.io.Roundoff()
	m.eta, m.etaW = m.acc.MinNormal, m.io.MinNormal
	if !m.ftz && io != attn.F64 { // for f64 the product would itself be subnormal
		m.etaW *= m.w
	}
	// Arithmetic on float64 subnormals is slow, and nothing is learnt down there.
	m.eta, m.etaW = max(m.eta, 0x1p-900), max(m.etaW, 0x1p-900)
	m.xi = 8 * m.u
	if m.fastExp {
		m.xi = max(m.xi, 0x1p-13)
	}
	m.operandErr = m.operandError()
	m.preErr, m.scoreErr, m.weightErr = m.gammaW(m.pre)+2.001*m.operandErr, m.gammaW(m.ns), m.gammaW(m.np)+m.operandErr
	if m.splits {
		m.partErr = m.gammaW(1)
	}
}

// PTX's tanh.approx is good to this much of its result.
const fastTanhError = 0x1p-11

// ScreenShare is the part of any budget that the float64 screen's own error may
// take up. The screen is itself a correct f64 engine, so for f64 accumulators the
// budget is doubled and half of it is the screen's.
func (m *Model) ScreenShare() float64 {
	if m.Acc == attn.F64 {
		return 0.5
	}
	return 0x1p-20
}

// Finish turns the error e of a value before its last rounding into its budget.
func (m *Model) Finish(value, e float64) float64 {
	if m.Acc == attn.F64 {
		e *= 2
	}
	if m.ftz {
		e += 2 * m.etaW
	}
	size := math.Abs(value) + e
	if !(size <= least(m.io.Max, m.acc.Max)) {
		return math.Inf(1)
	}
	return e + halfUlp(m.io, size)
}

// Vacuous reports whether a budget is too wide to say anything about a sum of n
// terms whose magnitudes add up to mass.
func (m *Model) Vacuous(budget, mass float64, n int) bool {
	underflow := m.etaW + 2*float64(n)*least(m.eta, 0x1p-126)
	return !(budget <= most(mass/4, 8*underflow))
}

// ScoreMax is the largest score that the engine can hold.
func (m *Model) ScoreMax() float64 {
	if m.ns > 0 {
		return min(m.io.Max, m.acc.Max)
	}
	return m.acc.Max
}

// OperandMax is the largest Q or K that the engine can hold, if it scales them first.
func (m *Model) OperandMax(scale float64, backward bool) float64 {
	if m.pre > 0 || backward && m.scalesKBackward {
		return m.io.Max / max(1, math.Abs(scale)*math.Log2E)
	}
	return math.Inf(1)
}

// gamma bounds the relative error of k roundings in the accumulator.
func (m *Model) gamma(k float64) float64 { return expm1(k * m.u * (1 + 2*m.u)) }

// gammaW bounds the relative error of k roundings to the I/O type.
func (m *Model) gammaW(k int) float64 { return expm1(float64(k) * m.w / (1 - m.w)) }

// sumRoundings is what n additions cost, counted in roundings to nearest.
func (m *Model) sumRoundings(n int) float64 {
	if m.truncates && n > 1 {
		return 2 * float64(n)
	}
	return float64(n)
}

// operandError is the relative error of one operand as it enters a matrix product.
func (m *Model) operandError() float64 {
	switch {
	case m.tf32 && m.io.Bits > 11:
		return 0x1p-10 // eleven bits, truncated
	case m.acc.Bits < m.io.Bits:
		return m.u
	}
	return 0
}

func halfUlp(f attn.Format, size float64) float64 {
	binade := math.Float64frombits(math.Float64bits(most(size, f.MinNormal)) >> 52 << 52)
	return binade * f.Roundoff()
}

// Below this, three terms of the series for exp are good to one part in 10⁷.
const seriesLimit = 0x1p-7

func series(x float64) float64 { return x * (1 + x*(0.5+x*(1.0/6))) }

func expm1(x float64) float64 {
	if x*x < seriesLimit*seriesLimit {
		return series(x)
	}
	return math.Expm1(x)
}

func isPowerOfTwo(x float64) bool {
	fraction, _ := math.Frexp(math.Abs(x))
	return fraction == 0.5
}

// least and most skip the NaN and signed-zero handling that makes min and max slow.
func least(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}

func most(a, b float64) float64 {
	if b > a {
		return b
	}
	return a
}
