package main

//nolint:revive // dot imports let avo code read as assembly
import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func addBias() {
	function("addBiasF32", "tile, bias *float32, n int", func() {
		tile, bias, hidden := pointer("tile"), pointer("bias"), single.constant(math.Inf(-1))
		forVectors(func(i int) {
			b := load(nth(bias, i))
			score := apply(VANDPS, nth(tile, i), apply(VCMPPS, notEqual, hidden, b))
			VMOVUPS(apply(VADDPS, b, score), nth(tile, i))
		}, tile, bias)
	})
}

func maskBias() {
	function("maskBiasF32", "dst *float32, visible *bool, n int", func() {
		dst, visible, hidden, none := pointer("dst"), pointer("visible"), single.constant(math.Inf(-1)), zero()
		loop(integer("n"), 8, func() {
			isFalse := apply(VPCMPEQD, none, apply(VPMOVZXBD, visible))
			VMOVUPS(apply(VANDPS, hidden, isFalse), dst)
			single.advance(8, dst)
			ADDQ(Imm(8), visible.Base)
		})
	})
}

// keyParameters give the key of each lane as first+keys[lane], rising by step.
const keyParameters = "keys *[16]int32, first, step int32"

// forKeys is [forVectors], and also gives the body the key in each lane.
func forKeys(tile Mem, body func(i int, keys vector)) {
	table, first, step := pointer("keys"), single.splat(scalar("first")), single.splat(scalar("step"))
	keys := []vector{apply(VPADDD, nth(table, 0), first), apply(VPADDD, nth(table, 1), first)}
	forVectors(func(i int) {
		body(i, keys[i])
		VPADDD(step, keys[i], keys[i])
	}, tile)
}

func clip() {
	function("clipF32", "tile *float32, n int, "+keyParameters+", lo, hi *[16]int32", func() {
		tile, lo, hi, hidden := pointer("tile"), pointer("lo"), pointer("hi"), single.constant(math.Inf(-1))
		forKeys(tile, func(i int, keys vector) {
			tooEarly, beforeEnd := apply(VPCMPGTD, keys, load(nth(lo, i))), apply(VPCMPGTD, keys, load(nth(hi, i)))
			score := YMM()
			VBLENDVPS(apply(VANDNPS, beforeEnd, tooEarly), nth(tile, i), hidden, score)
			VMOVUPS(score, nth(tile, i))
		})
	})
}

// drop follows the hash in the portable kernel.
func drop() {
	function("dropF32", "tile *float32, n int, "+keyParameters+", offset, salt *[16]uint32, threshold uint32, gain float32", func() {
		tile, offset, salt := pointer("tile"), pointer("offset"), pointer("salt")
		threshold, gain := single.splat(scalar("threshold")), single.splat(scalar("gain"))
		factors := []vector{words(0x9e3779b1), words(0x85ebca6b), words(0xc2b2ae35)}
		fold := func(x vector, bits uint64) vector { return apply(VXORPS, x, apply(VPSRLD, Imm(bits), x)) }
		forKeys(tile, func(i int, keys vector) {
			x := apply(VPMULLD, factors[0], apply(VPADDD, nth(offset, i), keys))
			x = apply(VPMULLD, factors[1], apply(VXORPS, nth(salt, i), fold(x, 16)))
			x = apply(VPMULLD, factors[2], fold(x, 13))
			keep := apply(VPCMPEQD, x, apply(VPMAXUD, threshold, x))
			VMOVUPS(apply(VANDPS, keep, apply(VMULPS, nth(tile, i), gain)), nth(tile, i))
		})
	})
}
