package main

//nolint:revive // dot imports let avo code read as assembly
import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func scaleRows(t element) {
	function("scaleRows"+t.suffix, "dst, src, factors *"+t.goType+", starts *int, rows, n int", func() {
		src, factors, starts := pointer("src"), pointer("factors"), pointer("starts")
		loop(integer("rows"), 1, func() {
			dst, start := pointer("dst"), GP64()
			MOVQ(starts, start)
			LEAQ(dst.Idx(start, uint8(t.bytes)), dst.Base)
			t.scaleRun(dst, src, t.splat(factors))
			t.advance(1, factors)
			ADDQ(Imm(8), starts.Base)
		})
	})
}

func scale(t element) {
	function("scale"+t.suffix, "dst, src *"+t.goType+", n int, factor "+t.goType, func() {
		t.scaleRun(pointer("dst"), pointer("src"), t.splat(scalar("factor")))
	})
}

// scaleRun multiplies n elements, and moves the pointers past them.
func (t element) scaleRun(dst, src Mem, factor vector) {
	n := integer("n")
	for _, vectors := range []int{4, 1} {
		step := vectors * vectorBytes / t.bytes
		loop(n, step, func() {
			for i := range vectors {
				VMOVUPS(apply(t.mul, nth(src, i), factor), nth(dst, i))
			}
			t.advance(step, dst, src)
		})
	}
	loop(n, 1, func() {
		store := map[int]instruction{4: VMOVSS, 8: VMOVSD}[t.bytes]
		store(apply(t.mul, t.splat(src), factor).AsX(), dst)
		t.advance(1, dst, src)
	})
}

// interleave transposes eight rows, four elements at a time. dstRow is in bytes.
func interleave() {
	function("interleaveF32", "dst, src *float32, starts *int, n, dstRow int, scale float32", func() {
		starts, offsets := pointer("starts"), make([]reg.Register, 8)
		for r := range offsets {
			offsets[r] = GP64()
			MOVQ(starts.Offset(8*r), offsets[r])
		}
		dst, src, dstRow, factor := pointer("dst"), pointer("src"), integer("dstRow"), single.splat(scalar("scale"))
		loop(integer("n"), 4, func() {
			var rows [4]vector // row r in the low half, and row r+4 in the high
			for r := range rows {
				rows[r] = YMM()
				VMOVUPS(src.Idx(offsets[r], 4), rows[r].AsX())
				VINSERTF128(Imm(1), src.Idx(offsets[r+4], 4), rows[r], rows[r])
			}
			for _, unpack := range []instruction{VUNPCKLPS, VUNPCKHPS} {
				first, second := apply(unpack, rows[1], rows[0]), apply(unpack, rows[3], rows[2])
				for _, join := range []instruction{VUNPCKLPD, VUNPCKHPD} {
					VMOVUPS(apply(VMULPS, factor, apply(join, second, first)), dst)
					ADDQ(dstRow, dst.Base)
				}
			}
			single.advance(4, src)
		})
	})
}

func halves() {
	const toNearestEven = U8(0)
	convert("widenF16", "dst *float32, src *uint16", 4, 2, func(dst, src Mem) {
		VMOVUPS(apply(VCVTPH2PS, src), dst)
	})
	convert("widenBF16", "dst *float32, src *uint16", 4, 2, func(dst, src Mem) {
		VMOVUPS(apply(VPSLLD, Imm(16), apply(VPMOVZXWD, src)), dst)
	})
	convert("narrowF16", "dst *uint16, src *float32", 2, 4, func(dst, src Mem) {
		VCVTPS2PH(toNearestEven, load(src), dst)
	})
	convert("narrowBF16", "dst *uint16, src *float32", 2, 4, func(dst, src Mem) {
		x := load(src)
		odd := apply(VANDPS, words(1), apply(VPSRLD, Imm(16), x))
		rounded := apply(VPSRLD, Imm(16), apply(VPADDD, odd, apply(VPADDD, words(0x7fff), x)))
		VBLENDVPS(apply(VCMPPS, unordered, x, x), words(0x7fc0), rounded, rounded)
		high := XMM()
		VEXTRACTI128(Imm(1), rounded, high)
		VPACKUSDW(high, rounded.AsX(), high)
		VMOVUPS(high, dst)
	})
}

// convert emits a loop that turns eight elements at a time into another type.
func convert(name, pointers string, dstBytes, srcBytes uint64, body func(dst, src Mem)) {
	function(name+"x8", pointers+", n int", func() {
		dst, src := pointer("dst"), pointer("src")
		loop(integer("n"), 8, func() {
			body(dst, src)
			ADDQ(Imm(8*dstBytes), dst.Base)
			ADDQ(Imm(8*srcBytes), src.Base)
		})
	})
}
