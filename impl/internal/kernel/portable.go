package kernel

import (
	"math"

	"github.com/x448/float16"
)

// Portable returns the kernels written in Go.
func Portable[F Float]() *Set[F] {
	return &Set[F]{
		Name:   "portable",
		MatMul: matMul[F], Dots: dots[F], Blend: blend[F],
		Interleave: interleave[F], Scale: scale[F], ScaleRows: scaleRows[F],
		Softcap: softcap[F], AddBias: addBias[F], MaskBias: maskBias[F], Clip: clip[F],
		Max: laneMax[F], Exp: exp[F], Drop: drop[F],
		SoftmaxGrad: softmaxGrad[F], SoftcapGrad: softcapGrad[F],
		F16:  Half[F]{widenF16[F], narrowF16[F]},
		BF16: Half[F]{widenBF16[F], narrowBF16[F]},
	}
}

func matMul[F Float](p Product[F]) {
	const strip = 8 // sums that fit in registers
	for i := range p.M {
		c, a := p.C[i*p.CRow:][:p.N], p.A[i*p.ARow:]
		if !p.Add {
			clear(c)
		}
		j := 0
		for ; j+strip <= p.N; j += strip {
			addStrip((*[strip]F)(c[j:]), a, p.B[j:], p.K, p.ACol, p.BRow)
		}
		for ; j < p.N; j++ {
			var sum F
			for k := range p.K {
				sum += a[k*p.ACol] * p.B[k*p.BRow+j]
			}
			c[j] += sum
		}
	}
}

func addStrip[F Float](c *[8]F, a, b []F, depth, aCol, bRow int) {
	var s0, s1, s2, s3, s4, s5, s6, s7 F
	for k := range depth {
		x, y := a[k*aCol], (*[8]F)(b[k*bRow:])
		s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
		s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
	}
	for j, sum := range [...]F{s0, s1, s2, s3, s4, s5, s6, s7} {
		c[j] += sum
	}
}

func dots[F Float](tile, q, k []F, width, n, d, kRow int) {
	for j := range n {
		for r := range width {
			tile[j*width+r] = dot(q[r*d:][:d], k[j*kRow:][:d])
		}
	}
}

func dot[F Float](x, y []F) F {
	var s0, s1, s2, s3 F // four sums hide the latency of adding
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0, s1, s2, s3 = s0+x[0]*y[0], s1+x[1]*y[1], s2+x[2]*y[2], s3+x[3]*y[3]
	}
	for i := range x {
		s0 += x[i] * y[i]
	}
	return s0 + s1 + (s2 + s3)
}

func blend[F Float](total, tile, v []F, width, n, d, vRow int) {
	matMul(blendProduct(total, tile, v, width, n, d, vRow))
}

func blendProduct[F Float](total, tile, v []F, width, n, d, vRow int) Product[F] {
	return Product[F]{C: total, A: tile, B: v, M: width, N: d, K: n, CRow: d, ARow: 1, ACol: width, BRow: vRow, Add: true}
}

func interleave[F Float](dst, src []F, starts []int, n int, scale F) {
	for r, start := range starts {
		for j, x := range src[start:][:n] {
			dst[j*len(starts)+r] = scale * x
		}
	}
}

func scale[F Float](dst, src []F, factor F) {
	for i, x := range src {
		dst[i] = factor * x
	}
}

func scaleRows[F Float](dst, src, factors []F, starts []int, n int) {
	for r, start := range starts {
		scale(dst[start:], src[r*n:][:n], factors[r])
	}
}

func softcap[F Float](tile []F, limit F) {
	for i, x := range tile {
		tile[i] = limit * F(math.Tanh(float64(x/limit)))
	}
}

func addBias[F Float](tile, bias []F) {
	hidden := F(math.Inf(-1))
	for i := range tile {
		if tile[i] += bias[i]; bias[i] == hidden {
			tile[i] = hidden
		}
	}
}

func maskBias[F Float](dst []F, visible []bool) {
	for i, seen := range visible {
		if dst[i] = 0; !seen {
			dst[i] = F(math.Inf(-1))
		}
	}
}

func clip[F Float](tile []F, width, firstKey int, r *Ranges) {
	for i := range tile {
		if key := int32(firstKey + i/width); key < r.Lo[i%Lanes] || key >= r.Hi[i%Lanes] {
			tile[i] = F(math.Inf(-1))
		}
	}
}

func laneMax[F Float](tile []F, width int, peak *[Lanes]F) {
	for i, x := range tile {
		if r := i & (width - 1); x > peak[r] {
			peak[r] = x
		}
	}
	for lane := width; lane < Lanes; lane++ {
		peak[lane] = peak[lane-width]
	}
}

func exp[F Float](tile []F, peak, sum *[Lanes]F) {
	for i, x := range tile {
		tile[i] = F(math.Exp(float64(x - peak[i%Lanes])))
		sum[i%Lanes] += tile[i]
	}
}

func drop[F Float](tile []F, width, firstKey int, d *Dropout, gain F) {
	for i := range tile {
		if tile[i] *= gain; hash(d.Offset[i%Lanes]+uint32(firstKey+i/width), d.Salt[i%Lanes]) < d.Threshold {
			tile[i] = 0
		}
	}
}

// hash is three rounds of multiply and shift. The salt enters after the first,
// so two lanes whose counters overlap still get unrelated streams.
func hash(counter, salt uint32) uint32 {
	x := counter * 0x9e3779b1
	x = (x ^ x>>16 ^ salt) * 0x85ebca6b
	return (x ^ x>>13) * 0xc2b2ae35
}

func softmaxGrad[F Float](grad, weights []F, norm, delta *[Lanes]F) {
	for i := range grad {
		weights[i] *= norm[i%Lanes]
		if grad[i] = weights[i] * (grad[i] - delta[i%Lanes]); weights[i] == 0 {
			grad[i] = 0
		}
	}
}

func softcapGrad[F Float](grad, capped []F, limit F) {
	for i, g := range grad {
		if t := capped[i] / limit; g != 0 {
			grad[i] = g * (1 - t*t)
		}
	}
}

func widenF16[F Float](dst []F, src []uint16) {
	for i, bits := range src {
		dst[i] = F(float16.Frombits(bits).Float32())
	}
}

func narrowF16[F Float](dst []uint16, src []F) {
	for i, x := range src {
		dst[i] = float16.Fromfloat32(float32(x)).Bits()
	}
}

func widenBF16[F Float](dst []F, src []uint16) {
	for i, bits := range src {
		dst[i] = F(math.Float32frombits(uint32(bits) << 16))
	}
}

func narrowBF16[F Float](dst []uint16, src []F) {
	const quietNaN = 0x7fc0
	for i, x := range src {
		bits := math.Float32bits(float32(x))
		if dst[i] = uint16((bits + 0x7fff + bits>>16&1) >> 16); math.IsNaN(float64(x)) {
			dst[i] = quietNaN
		}
	}
}
