//go:build !purego

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

//go:generate go run -C gen . -pkg kernel -out ../asm_amd64.s -stubs ../asm_amd64.go

// The functions here check bounds, which the assembly does not, and give the
// portable kernels whatever does not fill a vector.

func init() {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA { // every processor with these has F16C
		return
	}
	*Single = Set[float32]{
		Name:   "avx2",
		MatMul: matMulAVX2, Dots: dotsAVX2, Blend: blendAVX2,
		Interleave: interleaveAVX2, Scale: scaleWith(scaleF32), ScaleRows: scaleRowsWith(scaleRowsF32),
		Softcap: softcapAVX2, AddBias: addBiasAVX2, MaskBias: maskBiasAVX2, Clip: clipAVX2,
		Max: maxWith(maxF32), Exp: expWith(expF32), Drop: dropAVX2,
		SoftmaxGrad: softmaxGradAVX2, SoftcapGrad: softcapGradAVX2,
		F16:  Half[float32]{byEights(widenF16x8, widenF16), byEights(narrowF16x8, narrowF16)},
		BF16: Half[float32]{byEights(widenBF16x8, widenBF16), byEights(narrowBF16x8, narrowBF16)},
	}
	Double.Name = Single.Name
	Double.MatMul = matMulWith(stripF64x2, stripF64x1, stripF64x1Masked)
	Double.Blend = func(total, tile, v []float64, width, n, d, vRow int) {
		Double.MatMul(blendProduct(total, tile, v, width, n, d, vRow))
	}
	Double.Scale, Double.ScaleRows = scaleWith(scaleF64), scaleRowsWith(scaleRowsF64)
	Double.Max, Double.Exp = maxWith(maxF64), expWith(expF64)
}

const vectorBytes = 32

var maskTable = [16]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// maskOf selects the first bytes of a vector.
func maskOf(bytes int) *int32 { return &maskTable[8-bytes/4] }

type strip[F Float] func(c, a, b *F, m, k, cRow, aRow, aCol, bRow, add int, mask *int32, ahead *F, aheadStep int)

// matMulWith takes the products for two vectors of columns, for one, and for part of one.
func matMulWith[F Float](two, one, part strip[F]) func(Product[F]) {
	return func(p Product[F]) {
		_, _, _ = p.C[(p.M-1)*p.CRow+p.N-1], p.A[(p.M-1)*p.ARow+(p.K-1)*p.ACol], p.B[(p.K-1)*p.BRow+p.N-1]
		size, add := int(unsafe.Sizeof(F(0))), 0
		if p.Add {
			add = 1
		}
		ahead, share, step := &p.A[0], 0, 0
		if len(p.Ahead) >= p.N {
			// Four terms of a full patch make 48 vectors' worth of products.
			share, step = len(p.Ahead)/p.N, min(128, len(p.Ahead)*48*vectorBytes/(p.M*p.N*p.K))
		}
		for j := 0; j < p.N; {
			strip, bytes := part, (p.N-j)*size
			if bytes >= 2*vectorBytes {
				strip, bytes = two, 2*vectorBytes
			} else if bytes >= vectorBytes {
				strip, bytes = one, vectorBytes
			}
			if share > 0 {
				ahead = &p.Ahead[j*share]
			}
			strip(&p.C[j], &p.A[0], &p.B[j], p.M, p.K, p.CRow*size, p.ARow*size, p.ACol*size, p.BRow*size,
				add, maskOf(bytes%vectorBytes), ahead, step)
			j += bytes / size
		}
	}
}

var matMulAVX2 = matMulWith(stripF32x2, stripF32x1, stripF32x1Masked)

// narrowKernels holds, by width, the kernels for few rows and the keys they take at a step.
var narrowKernels = [...]struct {
	dots               func(tile, q, k *float32, steps, d, kRow, kGap, tileGap int, mask *int32)
	blend              func(total, tile, v *float32, steps, d, vRow, vGap, tileGap int)
	dotKeys, blendKeys int
}{1: {dotsF32x1, blendF32x1, 8, 4}, 2: {dotsF32x2, blendF32x2, 4, 4}, 4: {dotsF32x4, blendF32x4, 2, 3}}

func dotsAVX2(tile, q, k []float32, width, n, d, kRow int) {
	_, _, _ = tile[n*width-1], q[width*d-1], k[(n-1)*kRow+d-1]
	kernel := &narrowKernels[width]
	run := func(first, steps, gap int) {
		kernel.dots(&tile[first*width], &q[0], &k[first*kRow], steps, d, 4*kRow, 4*gap*kRow, 4*gap*width, maskOf(d%8*4))
	}
	if n < kernel.dotKeys {
		run(0, n, 0) // a gap of 0 fills a step with one key
		return
	}
	run(0, n/kernel.dotKeys, n/kernel.dotKeys)
	if n%kernel.dotKeys != 0 {
		run(n-kernel.dotKeys, 1, 1)
	}
}

func blendAVX2(total, tile, v []float32, width, n, d, vRow int) {
	_, _, _ = total[width*d-1], tile[n*width-1], v[(n-1)*vRow+d-1]
	kernel := &narrowKernels[width]
	steps := n / kernel.blendKeys
	kernel.blend(&total[0], &tile[0], &v[0], steps, d, 4*vRow, 4*steps*vRow, 4*steps*width)
	keys, columns := steps*kernel.blendKeys, d&^7
	if keys > 0 && columns < d {
		edge := blendProduct(total[columns:], tile, v[columns:], width, keys, d, vRow)
		edge.N = d - columns
		matMulAVX2(edge)
	}
	if keys < n {
		matMulAVX2(blendProduct(total, tile[keys*width:], v[keys*vRow:], width, n-keys, d, vRow))
	}
}

// interleaveAVX2 covers ragged edges with a last step that overlaps the one before.
func interleaveAVX2(dst, src []float32, starts []int, n int, scale float32) {
	width := len(starts)
	if width < 8 || n < 4 {
		interleave(dst, src, starts, n, scale)
		return
	}
	_ = dst[n*width-1]
	checkRows(src, starts, n)
	for first := 0; first < width; first += 8 {
		r := min(first, width-8)
		interleaveF32(&dst[r], &src[0], &starts[r], n, 4*width, scale)
		if n%4 != 0 {
			interleaveF32(&dst[(n-4)*width+r], &src[n-4], &starts[r], 4, 4*width, scale)
		}
	}
}

func scaleWith[F Float](kernel func(dst, src *F, n int, factor F)) func(dst, src []F, factor F) {
	return func(dst, src []F, factor F) { kernel(&dst[:len(src)][0], &src[0], len(src), factor) }
}

func scaleRowsWith[F Float](kernel func(dst, src, factors *F, starts *int, rows, n int)) func(dst, src, factors []F, starts []int, n int) {
	return func(dst, src, factors []F, starts []int, n int) {
		_, _ = src[len(starts)*n-1], factors[len(starts)-1]
		checkRows(dst, starts, n)
		kernel(&dst[0], &src[0], &factors[0], &starts[0], len(starts), n)
	}
}

func checkRows[F Float](values []F, starts []int, n int) {
	firsts := values[:len(values)-n+1]
	for _, start := range starts {
		_ = firsts[start]
	}
}

func maxWith[F Float](kernel func(tile *F, n, width int, peak *[Lanes]F)) func([]F, int, *[Lanes]F) {
	return func(tile []F, width int, peak *[Lanes]F) { kernel(&tile[0], len(tile), width, peak) }
}

func expWith[F Float](kernel func(tile *F, n int, peak, sum *[Lanes]F)) func(tile []F, peak, sum *[Lanes]F) {
	return func(tile []F, peak, sum *[Lanes]F) { kernel(&tile[0], len(tile), peak, sum) }
}

func byEights[To, From any](kernel func(*To, *From, int), rest func([]To, []From)) func([]To, []From) {
	return func(dst []To, src []From) {
		kernel(&dst[:len(src)][0], &src[0], len(src))
		if done := len(src) &^ 7; done < len(src) {
			rest(dst[done:], src[done:])
		}
	}
}

var maskBiasAVX2 = byEights(maskBiasF32, maskBias[float32])

func softcapAVX2(tile []float32, limit float32) { softcapF32(&tile[0], len(tile), limit, -2/limit) }

func addBiasAVX2(tile, bias []float32) { addBiasF32(&tile[0], &bias[:len(tile)][0], len(tile)) }

// laneKeys holds, by width, the key of each lane in the first step of a tile.
var laneKeys = func() (keys [Lanes + 1][Lanes]int32) {
	for width := 1; width <= Lanes; width *= 2 {
		for lane := range Lanes {
			keys[width][lane] = int32(lane / width)
		}
	}
	return keys
}()

func clipAVX2(tile []float32, width, firstKey int, r *Ranges) {
	keys := &laneKeys[width]
	clipF32(&tile[0], len(tile), keys, int32(firstKey), keys[Lanes-1]+1, &r.Lo, &r.Hi)
}

func dropAVX2(tile []float32, width, firstKey int, d *Dropout, gain float32) {
	keys := &laneKeys[width]
	dropF32(&tile[0], len(tile), keys, int32(firstKey), keys[Lanes-1]+1, &d.Offset, &d.Salt, d.Threshold, gain)
}

func softmaxGradAVX2(grad, weights []float32, norm, delta *[Lanes]float32) {
	softmaxGradF32(&grad[0], &weights[:len(grad)][0], len(grad), norm, delta)
}

func softcapGradAVX2(grad, capped []float32, limit float32) {
	softcapGradF32(&grad[0], &capped[:len(grad)][0], len(grad), limit)
}
