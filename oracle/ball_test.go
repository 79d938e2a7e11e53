package oracle

import (
	"math"
	"math/big"
	"testing"
)

// An operation on balls must hold its value at their edges, taken with many more bits.
func TestBallsHoldTheTrueValue(t *testing.T) {
	const low, high precision = 64, 1024
	positive := func(x ball) ball { return ball{new(big.Float).Abs(x.mid), x.err} }
	operations := map[string]func(p precision, x, y ball) ball{
		"add": precision.add, "sub": precision.sub, "mul": precision.mul, "quo": precision.quo,
		"exp":   func(p precision, x, _ ball) ball { return p.exp(positive(x).neg()) },
		"log":   func(p precision, x, _ ball) ball { return p.log(high.add(one, positive(x))) },
		"tanh":  func(p precision, x, _ ball) ball { value, _ := p.tanh(x); return value },
		"slope": func(p precision, x, _ ball) ball { _, slope := p.tanh(x); return slope },
		"sqrt":  func(p precision, _, _ ball) ball { return p.sqrt(80) },
		"dot":   func(_ precision, x, y ball) ball { return dot(vectorOf([]ball{x, y, x}), vectorOf([]ball{y, x, x})) },
	}
	r := seeded(1)
	draw := func() (x, edge ball) {
		x = low.quo(exactly(math.Ldexp(r.NormFloat64(), r.IntN(28)-14)), exactly(3))
		x.err = x.size() - magnitude(2+r.IntN(90))
		return x, high.add(ball{x.mid, nothing}, exactly(math.Ldexp(float64(2*r.IntN(2)-1), int(x.err))))
	}
	for range 500 {
		x, xEdge := draw()
		y, yEdge := draw()
		for name, operation := range operations {
			got, want := operation(low, x, y), operation(high, xEdge, yEdge)
			miss := high.sub(ball{got.mid, nothing}, want)
			if !(miss.size() <= got.err+1) {
				t.Errorf("%s(%v, %v) = %v, which is off by %v", name, x, y, got, miss.mid)
			}
		}
	}
}

func TestDotIsExact(t *testing.T) {
	r := seeded(1)
	for range 200 {
		xs, ys := make([]float64, 9), make([]float64, 9)
		want := new(big.Rat)
		for i := range xs {
			xs[i], ys[i] = math.Ldexp(r.NormFloat64(), r.IntN(2090)-1074), math.Ldexp(r.NormFloat64(), r.IntN(70))
			want.Add(want, new(big.Rat).Mul(new(big.Rat).SetFloat64(xs[i]), new(big.Rat).SetFloat64(ys[i])))
		}
		product := dot(vectorOfFloats(xs), vectorOfFloats(ys))
		if got, _ := product.mid.Rat(nil); got.Cmp(want) != 0 || product.err != nothing {
			t.Errorf("%v · %v = %v", xs, ys, product)
		}
	}
}
