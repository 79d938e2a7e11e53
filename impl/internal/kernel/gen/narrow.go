package main

//nolint:revive // dot imports let avo code read as assembly
import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// With few query rows, reading K and V is the cost. These kernels take several
// keys at a step, a gap apart, so that memory sees several sequential streams,
// which it serves faster than one. Their gaps and row strides are in bytes.

// dots emits the products of the rows of q with 8/width keys at a step.
// The mask covers the last d%8 elements.
func dots(width int) {
	function(fmt.Sprint("dotsF32x", width), "tile, q, k *float32, steps, d, kRow, kGap, tileGap int, mask *int32", func() {
		tile, k, kGap, qRow := pointer("tile"), integer("k"), integer("kGap"), integer("d")
		SHLQ(Imm(2), qRow)
		mask := load(pointer("mask"))
		loop(integer("steps"), 1, func() {
			sums := make([]vector, 8)
			for i := range sums {
				sums[i] = zero()
			}
			qs, ks, d := newCursor(integer("q"), qRow, width), newCursor(k, kGap, 8/width), integer("d")
			loop(d, 8, func() { dotTerms(sums, qs, ks, width, nil) })
			when(d, func() { dotTerms(sums, qs, ks, width, mask) })
			storeByKey(sumEach(sums), Mem{Base: copyOf(tile.Base)}, width)
			single.advance(width, tile)
			ADDQ(scalar("kRow"), k)
		})
	})
}

func dotTerms(sums []vector, qs, ks cursor, width int, mask vector) {
	queries := make([]vector, width)
	for r := range queries {
		queries[r] = loadMasked(qs.row(r), mask)
	}
	for j := range len(sums) / width {
		key := loadMasked(ks.row(j), mask)
		for r, query := range queries {
			VFMADD231PS(key, query, sums[j*width+r])
		}
	}
	qs.advance(Imm(vectorBytes))
	ks.advance(Imm(vectorBytes))
}

// sumEach returns the totals of eight vectors, each added up in the same order.
func sumEach(v []vector) vector {
	for len(v) > 2 {
		for i := range len(v) / 2 {
			VHADDPS(v[2*i+1], v[2*i], v[2*i])
			v[i] = v[2*i]
		}
		v = v[:len(v)/2]
	}
	low, high := YMM(), YMM()
	VPERM2F128(Imm(0x20), v[1], v[0], low)
	VPERM2F128(Imm(0x31), v[1], v[0], high)
	return apply(VADDPS, low, high)
}

func storeByKey(v vector, dst Mem, width int) {
	high := XMM()
	VEXTRACTF128(Imm(1), v, high)
	for _, half := range []Op{v.AsX(), high} {
		for key := range uint64(4 / width) {
			switch width {
			case 1:
				VPEXTRD(Imm(key), half, dst)
			case 2:
				VPEXTRQ(Imm(key), half, dst)
			default:
				VMOVUPS(half, dst)
			}
			ADDQ(scalar("tileGap"), dst.Base)
		}
	}
}

// blend emits the weighted sum of the given number of keys at a step, for the
// whole vectors of rows of length d.
func blend(width, keys int) {
	function(fmt.Sprint("blendF32x", width), "total, tile, v *float32, steps, d, vRow, vGap, tileGap int", func() {
		tile, v, vGap, totalRow := pointer("tile"), integer("v"), integer("vGap"), integer("d")
		SHLQ(Imm(2), totalRow)
		loop(integer("steps"), 1, func() {
			weights, source := make([][]vector, keys), Mem{Base: copyOf(tile.Base)}
			for j := range weights {
				for r := range width {
					weights[j] = append(weights[j], single.splat(source.Offset(4*r)))
				}
				ADDQ(scalar("tileGap"), source.Base)
			}
			totals, values := newCursor(integer("total"), totalRow, width), newCursor(v, vGap, keys)
			loop(integer("d"), 8, func() { blendTerms(totals, values, weights) })
			single.advance(width, tile)
			ADDQ(scalar("vRow"), v)
		})
	})
}

func blendTerms(totals, values cursor, weights [][]vector) {
	row := make([]vector, len(weights))
	for j := range row {
		row[j] = load(values.row(j))
	}
	for r := range weights[0] {
		sum := load(totals.row(r))
		for j := range row {
			VFMADD231PS(weights[j][r], row[j], sum)
		}
		VMOVUPS(sum, totals.row(r))
	}
	totals.advance(Imm(vectorBytes))
	values.advance(Imm(vectorBytes))
}
