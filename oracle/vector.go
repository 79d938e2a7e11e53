package oracle

import (
	"math"
	"math/big"
	"slices"
	"sync"
)

const limbBits = 53

var limbMask = big.NewInt(1<<limbBits - 1)

// A limb is a ball that fits in machine words: digits·2^exp, to within 2^err.
type limb struct {
	digits int64 // below 2^limbBits in size
	exp    int32
	err    magnitude
}

func limbOf(x float64) limb {
	if !isFinite(x) {
		return limb{err: undefined}
	}
	fraction, exp := math.Frexp(x)
	return limb{int64(fraction * (1 << limbBits)), int32(exp - limbBits), nothing}
}

func (l limb) size() magnitude {
	if l.digits == 0 {
		return nothing
	}
	return magnitude(l.exp + limbBits)
}

func (l limb) isZero() bool { return l.digits == 0 && l.err == nothing }

// limbs returns one or more limbs that add up to x. The first carries its error.
func (x ball) limbs() []limb {
	limbs := make([]limb, max(1, (x.mid.MinPrec()+limbBits-1)/limbBits))
	exp := x.mid.MantExp(nil) - len(limbs)*limbBits
	rest, _ := new(big.Float).SetMantExp(x.mid, -exp).Int(nil)
	rest.Abs(rest)
	var low big.Int
	for n := range slices.Backward(limbs) {
		limbs[n] = limb{int64(x.mid.Sign()) * low.And(rest, limbMask).Int64(), int32(exp), nothing}
		rest.Rsh(rest, limbBits)
		exp += limbBits
	}
	limbs[0].err = x.err
	return limbs
}

// A vector holds balls in the form that exact sums of products need.
type vector struct {
	planes  [][]limb // element i is the sum of every plane's limb i
	support []int32  // the elements that are not zero
	hasNaN  bool
}

func vectorOfFloats(values []float64) *vector {
	plane := make([]limb, len(values))
	for i, x := range values {
		plane[i] = limbOf(x)
	}
	return newVector([][]limb{plane})
}

func vectorOf(values []ball) *vector {
	var planes [][]limb
	for i, x := range values {
		for n, l := range x.limbs() {
			if n == len(planes) {
				planes = append(planes, make([]limb, len(values)))
				for unused := range planes[n] {
					planes[n][unused].err = nothing
				}
			}
			planes[n][i] = l
		}
	}
	return newVector(planes)
}

func newVector(planes [][]limb) *vector {
	v := &vector{planes: planes, support: make([]int32, 0, len(planes[0]))}
	for i, l := range planes[0] {
		if !l.isZero() {
			v.support = append(v.support, int32(i))
			v.hasNaN = v.hasNaN || l.err.isNaN()
		}
	}
	return v
}

// dot returns Σ xᵢ·yᵢ with no rounding.
func dot(x, y *vector) ball {
	if x.hasNaN || y.hasNaN {
		return notANumber
	}
	support := x.support
	if len(y.support) < len(support) {
		support = y.support
	}
	var s sum
	for _, xs := range x.planes {
		for _, ys := range y.planes {
			for _, i := range support {
				s.addProduct(xs[i], ys[i])
			}
		}
	}
	return s.total()
}

// A combination is Σ weight·vector with no rounding. So the order of its terms
// cannot matter, and several goroutines may add them.
type combination struct {
	mutex sync.Mutex
	sums  []sum
}

func newCombination(width int) *combination { return &combination{sums: make([]sum, width)} }

func newCombinations(count, width int) []*combination {
	combinations := make([]*combination, count)
	for i := range combinations {
		combinations[i] = newCombination(width)
	}
	return combinations
}

// add adds weight·v. A weight of exactly zero adds nothing, whatever v holds.
func (c *combination) add(weight ball, v *vector) {
	if weight.isZero() {
		return
	}
	limbs := weight.limbs()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if weight.err.isNaN() {
		for i := range c.sums {
			c.sums[i].addProduct(limbs[0], limbs[0])
		}
		return
	}
	for _, l := range limbs {
		for _, plane := range v.planes {
			for _, i := range v.support {
				c.sums[i].addProduct(l, plane[i])
			}
		}
	}
}

// totals lays the elements of the combinations end to end.
func totals(combinations ...*combination) []ball {
	var balls []ball
	for _, c := range combinations {
		for i := range c.sums {
			balls = append(balls, c.sums[i].total())
		}
	}
	return balls
}
