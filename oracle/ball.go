package oracle

import (
	"math"
	"math/big"
)

// A magnitude m is the upper bound 2^m. It is a float so that −Inf can bound zero
// and NaN can spread through + and max, as it does through the values themselves.
type magnitude float32

var (
	nothing   = magnitude(math.Inf(-1))
	undefined = magnitude(math.NaN())
)

// unbounded outweighs every factor it can meet, yet leaves an exact zero exact.
const unbounded magnitude = 1 << 60

func (m magnitude) isNaN() bool { return math.IsNaN(float64(m)) }

// plus bounds the sum of two bounds.
func (m magnitude) plus(other magnitude) magnitude {
	if m == nothing || other == nothing {
		return max(m, other)
	}
	return max(m, other) + 1
}

// A ball is a real number that lies within 2^err of mid. It is never modified.
type ball struct {
	mid *big.Float
	err magnitude
}

var (
	zero       = exactly(0)
	one        = exactly(1)
	notANumber = ball{new(big.Float), undefined}
)

// exactly returns x, or notANumber if x is not finite.
func exactly(x float64) ball {
	if !isFinite(x) {
		return ball{new(big.Float), undefined}
	}
	return ball{big.NewFloat(x), nothing}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// size bounds the midpoint: 2^(size−1) ≤ |mid| < 2^size.
func (x ball) size() magnitude {
	if x.mid.Sign() == 0 {
		return nothing
	}
	return magnitude(x.mid.MantExp(nil))
}

func (x ball) isZero() bool { return x.mid.Sign() == 0 && x.err == nothing }

func (x ball) neg() ball { return ball{new(big.Float).Neg(x.mid), x.err} }

// minusItself is x − x without the doubled error that sub would report.
func (x ball) minusItself() ball {
	if x.err.isNaN() {
		return notANumber
	}
	return zero
}

// round returns the nearest float64, and whether that is surely within an ulp.
func (x ball) round() (value float64, certain bool) {
	const significand, smallestUlp, spare = 53, -1074, 4
	if x.err.isNaN() {
		return math.NaN(), true
	}
	if value, _ = x.mid.Float64(); value == 0 {
		value = 0 // the sign of a zero is not known
	}
	return value, x.err <= max(x.size()-significand, smallestUlp)-spare
}

func roundAll(balls []ball) (values []float64, certain bool) {
	values = make([]float64, len(balls))
	for i, x := range balls {
		if values[i], certain = x.round(); !certain {
			return nil, false
		}
	}
	return values, true
}

// A precision is the number of bits that arithmetic keeps. Each of its operations
// returns a ball that holds the true result for any points of its operands.
type precision uint

func (p precision) float() *big.Float { return new(big.Float).SetPrec(uint(p)) }

// rounded adds to err the rounding, if any, of the operation that made mid.
func (p precision) rounded(mid *big.Float, err magnitude) ball {
	x := ball{mid, err}
	if mid.Acc() != big.Exact {
		x.err = err.plus(x.size() - magnitude(p))
	}
	return x
}

func (p precision) add(x, y ball) ball {
	return p.rounded(p.float().Add(x.mid, y.mid), x.err.plus(y.err))
}

func (p precision) sub(x, y ball) ball {
	return p.rounded(p.float().Sub(x.mid, y.mid), x.err.plus(y.err))
}

func (p precision) mul(x, y ball) ball {
	err := (x.size() + y.err).plus(x.err + y.size()).plus(x.err + y.err)
	return p.rounded(p.float().Mul(x.mid, y.mid), err)
}

func (p precision) quo(x, y ball) ball {
	least := y.size() - 2 // of |y|, if its error is no more than this
	if y.mid.Sign() == 0 || y.err > least {
		return ball{zero.mid, max(unbounded, x.err, y.err)}
	}
	quotient := ball{mid: p.float().Quo(x.mid, y.mid)}
	return p.rounded(quotient.mid, x.err.plus(quotient.size()+y.err)-least)
}
