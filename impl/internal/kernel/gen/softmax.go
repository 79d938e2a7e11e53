package main

//nolint:revive // dot imports let avo code read as assembly
import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// chains is the number of vectors that go through a polynomial side by side, to
// hide the latency of each step.
const chains = 4

// VMAXPS returns its first operand, in Go's order, when either is NaN. The kernels
// rely on that: laneMax to pass over NaN, and the clamps to keep it.

func laneMax(t element) {
	function("max"+t.suffix, "tile *"+t.goType+", n, width int, peak *[16]"+t.goType, func() {
		tile, n, peak := pointer("tile"), integer("n"), pointer("peak")
		peaks := make([]vector, chains)
		for i := range peaks {
			peaks[i] = load(nth(peak, i%t.rowVectors()))
		}
		t.forChains(n, func(count int) {
			for i, p := range peaks[:count] {
				t.max(p, load(nth(tile, i)), p)
			}
		}, tile)
		width := integer("width")
		for distance := chains * vectorBytes / 2; distance >= t.bytes; distance /= 2 {
			CMPQ(width, Imm(uint64(distance/t.bytes)))
			JG(LabelRef("folded"))
			t.foldMax(peaks, distance)
		}
		Label("folded")
		for i, p := range peaks[:t.rowVectors()] {
			VMOVUPS(p, nth(peak, i))
		}
	})
}

// foldMax gives both of each pair of lanes, so many bytes apart, their maximum.
func (t element) foldMax(peaks []vector, distance int) {
	period := max(1, distance/vectorBytes)
	for i, p := range peaks[:period] {
		switch distance {
		case 4:
			t.max(apply(VPERMILPS, Imm(0b10_11_00_01), p), p, p)
		case 8:
			t.max(apply(VPERMILPS, Imm(0b01_00_11_10), p), p, p)
		case 16:
			t.max(apply(VPERMPD, Imm(0b01_00_11_10), p), p, p)
		default:
			t.max(peaks[i+period], p, p)
		}
	}
	for i := period; i < t.rowVectors(); i++ {
		VMOVUPS(peaks[i%period], peaks[i])
	}
}

// expFormat holds what exp needs to know about a float type.
type expFormat struct {
	fractionBits, bias int
	floor              float64   // rounds to the exponent field 0, which makes the result 0
	ln2High            float64   // ln 2, short enough that its multiples are exact
	series             []float64 // exp(r) for |r| ≤ ln(2)/2, from the constant term up
}

func (t element) expFormat() expFormat {
	if t.bytes == 8 {
		return expFormat{52, 1023, -709, 0x1.62e42fee0p-1, taylor(0, 13)}
	}
	// A minimax fit with the constant term held at 1, within 1.6·2⁻²⁴.
	return expFormat{23, 127, -88, 0x1.62e4p-1, []float64{1, 0.9999997, 0.49999148, 0.16667639, 0.04189816, 0.008290272}}
}

// taylor returns 1/n! for n from first to last.
func taylor(first, last int) (terms []float64) {
	for n := first; n <= last; n++ {
		terms = append(terms, 1/math.Gamma(float64(n+1)))
	}
	return terms
}

// reduce takes each x ≤ 0 apart as r + n·ln 2. It leaves r in x, and returns 2ⁿ.
func (t element) reduce(x []vector) []vector {
	f := t.expFormat()
	floor := t.constant(f.floor)
	for _, x := range x {
		t.max(x, floor, x)
	}
	// Adding the shifter rounds to an integer, and leaves n+bias in the low bits.
	log2e, shifter := t.constant(math.Log2E), t.constant(math.Ldexp(1.5, f.fractionBits)+float64(f.bias))
	powers := each(x, func(x vector) vector { return load(x) })
	for _, power := range powers {
		t.fmaInPlace(shifter, log2e, power)
	}
	n := each(powers, func(power vector) vector { return apply(t.sub, shifter, power) })
	for _, part := range []float64{f.ln2High, ln2Less(f.ln2High)} {
		c := t.constant(-part)
		for i := range x {
			t.fma(n[i], c, x[i])
		}
	}
	for _, power := range powers {
		t.shiftLeft(Imm(uint64(f.fractionBits)), power, power)
	}
	return powers
}

// ln2Less is ln 2 − x, including the part of ln 2 that a float64 cannot hold.
func ln2Less(x float64) float64 {
	const head = 0x1.62e42fefa39efp-1
	return head - x + (math.Ln2 - head)
}

func (t element) polynomial(terms []float64, x []vector) []vector {
	top := t.constant(terms[len(terms)-1])
	sums := each(x, func(vector) vector { return load(top) })
	for n := len(terms) - 2; n >= 0; n-- {
		c := t.constant(terms[n])
		for i, sum := range sums {
			t.fmaInPlace(c, x[i], sum)
		}
	}
	return sums
}

func exp(t element) {
	function("exp"+t.suffix, "tile *"+t.goType+", n int, peak, sum *[16]"+t.goType, func() {
		tile, n, peak, sum := pointer("tile"), integer("n"), pointer("peak"), pointer("sum")
		t.forChains(n, func(count int) {
			x := make([]vector, count)
			for i := range x {
				x[i] = apply(t.sub, nth(peak, i%t.rowVectors()), load(nth(tile, i)))
			}
			powers := t.reduce(x)
			y := t.polynomial(t.expFormat().series, x)
			for i := range y {
				t.mul(powers[i], y[i], y[i])
				VMOVUPS(y[i], nth(tile, i))
				if i >= t.rowVectors() {
					t.add(y[i], y[i-t.rowVectors()], y[i-t.rowVectors()])
				}
			}
			for i, y := range y[:t.rowVectors()] {
				VMOVUPS(apply(t.add, nth(sum, i), y), nth(sum, i))
			}
		}, tile)
	})
}

// softcap uses tanh|x| = −e/(2+e) with e = expm1(−2|x|), which neither overflows
// for large x nor cancels for small.
func softcap() {
	const signBit = 1 << 31
	function("softcapF32", "tile *float32, n int, limit, minusTwoOverLimit float32", func() {
		tile, n := pointer("tile"), integer("n")
		single.forChains(n, func(count int) {
			size, rate, x := words(signBit-1), single.splat(scalar("minusTwoOverLimit")), make([]vector, count)
			for i := range x {
				x[i] = apply(VMULPS, rate, apply(VANDPS, nth(tile, i), size))
			}
			powers := single.reduce(x)
			series := single.polynomial(taylor(1, 7), x)
			for i, e := range series {
				VMULPS(x[i], e, e)
				VFMADD213PS(apply(VSUBPS, single.constant(1), powers[i]), powers[i], e)
				VDIVPS(apply(VSUBPS, e, single.constant(-2)), e, e)
				VMULPS(single.splat(scalar("limit")), e, e)
				VMOVUPS(apply(VXORPS, e, apply(VANDPS, nth(tile, i), words(signBit))), nth(tile, i))
			}
		}, tile)
	})
}

func softmaxGrad() {
	function("softmaxGradF32", "grad, weights *float32, n int, norm, delta *[16]float32", func() {
		grad, weights, norm, delta, none := pointer("grad"), pointer("weights"), pointer("norm"), pointer("delta"), zero()
		forVectors(func(i int) {
			weight := apply(VMULPS, nth(weights, i), load(nth(norm, i)))
			VMOVUPS(weight, nth(weights, i))
			g := apply(VMULPS, weight, apply(VSUBPS, nth(delta, i), load(nth(grad, i))))
			VMOVUPS(apply(VANDPS, g, apply(VCMPPS, notEqual, none, weight)), nth(grad, i))
		}, grad, weights)
	})
}

func softcapGrad() {
	function("softcapGradF32", "grad, capped *float32, n int, limit float32", func() {
		grad, capped := pointer("grad"), pointer("capped")
		limit, one, none := single.splat(scalar("limit")), single.constant(1), zero()
		forVectors(func(i int) {
			slope, g := apply(VDIVPS, limit, load(nth(capped, i))), load(nth(grad, i))
			VFNMADD213PS(one, slope, slope)
			VMOVUPS(apply(VANDPS, apply(VMULPS, slope, g), apply(VCMPPS, notEqual, none, g)), nth(grad, i))
		}, grad, capped)
	})
}
