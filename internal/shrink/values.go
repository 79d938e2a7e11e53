package shrink

import (
	"maps"
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

func mapFinite(t *attn.Tensor, f func(at int, x float64) float64) *attn.Tensor {
	return edit.Map(t, func(at int, x float64) float64 {
		if !screen.Finite(x) {
			return x
		}
		return f(at, x) + 0 // turns −0 into 0
	})
}

// simpler lists ways to rewrite an element, the most readable first.
var simpler = []func(at int, x float64) float64{
	func(int, float64) float64 { return 0 },
	func(int, float64) float64 { return 1 },
	func(_ int, x float64) float64 { return max(-2, min(2, math.Round(x))) },
	func(at int, _ float64) float64 { return float64(at % 4) },
	func(_ int, x float64) float64 { return keepBits(math.Round(x), 1) },
	func(_ int, x float64) float64 { return math.Round(x) },
	func(_ int, x float64) float64 { return keepBits(x, 1) },
	func(_ int, x float64) float64 { return keepBits(x, 4) },
}

func keepBits(x float64, bits int) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.Round(math.Ldexp(fraction, bits)), exponent-bits)
}

// Tensors up to this size are also simplified an element at a time.
const handful = 16

func (s *shrinker) simplifyValues() {
	if !s.try(Refill(s.best, 0, smallInteger)) {
		s.try(Refill(s.best, 1, smallInteger))
	}
	for name, t := range s.best.Inputs() {
		switch {
		case t.DType == attn.Bool:
			s.reveal(name, t)
		case t.DType.IsFloat():
			s.simplify(name, func(int) bool { return true })
			for only := 0; only < t.Len() && t.Len() <= handful; only++ {
				s.simplify(name, func(at int) bool { return at == only })
			}
		}
	}
}

// simplify rewrites the chosen elements in the most readable way that still fails.
func (s *shrinker) simplify(name string, chosen func(at int) bool) {
	t := maps.Collect(s.best.Inputs())[name]
	for _, rewrite := range simpler {
		candidate := mapFinite(t, func(at int, x float64) float64 {
			if chosen(at) {
				return rewrite(at, x)
			}
			return x
		})
		if candidate.Equal(t) || s.replace(name, candidate) {
			return
		}
	}
}

// reveal hides as little as it can, trying ever shorter runs.
func (s *shrinker) reveal(name string, t *attn.Tensor) {
	open := name == "mask"
	for run := t.Len(); run >= max(1, t.Len()/handful); run /= 2 {
		for start := 0; start < t.Len(); start += run {
			candidate := t.Clone()
			for at := start; at < min(start+run, t.Len()); at++ {
				candidate.Bools()[at] = open
			}
			if s.replace(name, candidate) {
				t = candidate
			}
		}
	}
}
