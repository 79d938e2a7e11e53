//go:build !purego

package kernel

import (
	"math/bits"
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
		MatMul: strips[float32]{stripF32x8, stripF32x4, stripF32x2, stripF32x1, stripF32x1Masked}.matMul,
		Dots:   dotsAVX2, Interleave: interleaveAVX2, Scale: scaleWith(scaleF32),
		Softcap: softcapAVX2, AddBias: addBiasAVX2, MaskBias: maskBiasAVX2, Clip: clipAVX2,
		Max: maxWith(maxF32), Exp: expWith(expF32), Drop: dropAVX2,
		SoftmaxGrad: softmaxGradAVX2, SoftcapGrad: softcapGradAVX2,
		F16:  Half[float32]{byEights(widenF16x8, widenF16), byEights(narrowF16x8, narrowF16)},
		BF16: Half[float32]{byEights(widenBF16x8, widenBF16), byEights(narrowBF16x8, narrowBF16)},
	}
	Double.Name = Single.Name
	Double.MatMul = strips[float64]{stripF64x8, stripF64x4, stripF64x2, stripF64x1, stripF64x1Masked}.matMul
	Double.Scale, Double.Max, Double.Exp = scaleWith(scaleF64), maxWith(maxF64), expWith(expF64)
}

const vectorBytes = 32

var maskTable = [16]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// maskOf selects the first bytes of a vector.
func maskOf(bytes int) *int32 { return &maskTable[8-bytes/4] }

// strips are the products for 8, 4, 2 and 1 vectors of columns, and for part of one.
type strips[F Float] struct {
	eight, four, two, one, part func(c, a, b *F, m, k, cRow, aRow, aCol, bRow, add int, mask *int32)
}

func (s strips[F]) matMul(p Product[F]) {
	_, _, _ = p.C[(p.M-1)*p.CRow+p.N-1], p.A[(p.M-1)*p.ARow+(p.K-1)*p.ACol], p.B[(p.K-1)*p.BRow+p.N-1]
	size, add := int(unsafe.Sizeof(F(0))), 0
	if p.Add {
		add = 1
	}
	for j := 0; j < p.N; {
		strip, bytes := s.part, (p.N-j)*size
		switch {
		case bytes >= 8*vectorBytes && p.M == 1:
			strip, bytes = s.eight, 8*vectorBytes
		case bytes >= 4*vectorBytes && p.M <= 2:
			strip, bytes = s.four, 4*vectorBytes
		case bytes >= 2*vectorBytes:
			strip, bytes = s.two, 2*vectorBytes
		case bytes >= vectorBytes:
			strip, bytes = s.one, vectorBytes
		}
		strip(&p.C[j], &p.A[0], &p.B[j], p.M, p.K, p.CRow*size, p.ARow*size, p.ACol*size, p.BRow*size, add, maskOf(bytes%vectorBytes))
		j += bytes / size
	}
}

func dotsAVX2(tile, q, k []float32, width, n, d, kRow int) {
	_, _, _ = tile[n*width+7], q[width*d-1], k[(n-1)*kRow+d-1]
	products := [...]func(tile, q, k *float32, n, d, kRow int, mask *int32){1: dotsF32x1, 2: dotsF32x2, 4: dotsF32x4}[width]
	step, mask := 8>>bits.TrailingZeros(uint(width)), maskOf(d%8*4)
	products(&tile[0], &q[0], &k[0], n, d, 4*kRow, mask)
	for j := n &^ (step - 1); j < n; j++ { // a stride of 0 makes a whole step of one key
		products(&tile[j*width], &q[0], &k[j*kRow], step, d, 0, mask)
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
	for _, start := range starts {
		_, _ = src[start], src[start+n-1]
	}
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

func maxWith[F Float](kernel func(tile *F, n int, peak *[Lanes]F)) func([]F, *[Lanes]F) {
	return func(tile []F, peak *[Lanes]F) { kernel(&tile[0], len(tile), peak) }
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
