package oracle

import (
	"math"
	"math/big"
	"math/bits"
)

// exp returns eˣ for an x that is not far above zero.
func (p precision) exp(x ball) ball {
	switch {
	case x.err.isNaN():
		return notANumber
	case x.isZero():
		return one
	case x.size() > magnitude(bits.Len(uint(p)+512)) && x.err < x.size()-8:
		// 1 + exp(−1e9) has a billion bits, so such a term becomes error alone.
		// The factor is log₂e, less a margin for the error of x.
		approx, _ := x.mid.Float64()
		return ball{zero.mid, magnitude(math.Ceil(1.4 * max(approx, -1e6)))}
	case x.err > 0:
		return ball{zero.mid, unbounded}
	}
	y := ball{mid: p.expOfPoint(x.mid)}
	y.err = y.size() + (x.err + 2).plus(1-magnitude(p)) // |e^δ − 1| < 2|δ| for |δ| ≤ 1
	return y
}

// expOfPoint returns eˣ = (e^(x/2ⁿ))^(2ⁿ), with a relative error below 2^(1−p).
func (p precision) expOfPoint(x *big.Float) *big.Float {
	halvings := max(0, x.MantExp(nil)+int(math.Sqrt(float64(p))))
	// Each squaring doubles the error, and each term of the series adds to it.
	width := uint(p) + uint(halvings) + 16

	// The series Σ rᵏ/k! is summed in units of 2^−width.
	r, _ := new(big.Float).SetMantExp(x, int(width)-halvings).Int(nil)
	term := new(big.Int).Lsh(big.NewInt(1), width)
	var series, product, k, remainder big.Int
	for n := int64(1); term.Sign() != 0; n++ {
		series.Add(&series, term)
		product.Rsh(product.Mul(term, r), width)
		term.QuoRem(&product, k.SetInt64(n), &remainder)
	}

	y, square := precision(width).float().SetInt(&series), precision(width).float()
	y.SetMantExp(y, -int(width))
	for range halvings {
		y, square = square.Mul(y, y), y
	}
	return y.SetPrec(uint(p))
}

// log returns ln x for an x between 1 and the number of keys, by Newton's method:
// ln x = y + ln(1+δ), where δ = x·e⁻ʸ − 1, and ln(1+δ) is within δ² of δ.
func (p precision) log(x ball) ball {
	if x.mid.Sign() == 0 || !(x.err < x.size()-16) {
		return ball{zero.mid, max(unbounded, x.err)}
	}
	approx, _ := x.mid.Float64()
	y := exactly(math.Log(approx))
	for {
		delta := p.sub(p.mul(x, p.exp(y.neg())), one)
		y = p.add(y, delta)
		if square := 2 * delta.size().plus(delta.err); square <= max(delta.err, -magnitude(p)) {
			return ball{y.mid, y.err.plus(square)}
		}
		y.err = nothing // any point will do as the next guess
	}
}

// tanh returns tanh x = (1−e)/(1+e) and its slope 4e/(1+e)², where e = exp(−2x).
func (p precision) tanh(x ball) (value, slope ball) {
	if x.mid.Sign() < 0 {
		value, slope = p.tanh(x.neg())
		return value.neg(), slope
	}
	e := p.exp(p.mul(exactly(-2), x))
	below := p.add(one, e)
	return p.quo(p.sub(one, e), below), p.quo(p.mul(exactly(4), e), p.mul(below, below))
}

// sqrt returns √n for n ≥ 1, where |r − √n| ≤ |r² − n|.
func (p precision) sqrt(n int) ball {
	square := exactly(float64(n))
	root := ball{p.float().Sqrt(square.mid), nothing}
	residual := (2 * p).sub((2*p).mul(root, root), square)
	return ball{root.mid, residual.size().plus(residual.err)}
}
