package impl_test

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
)

// pathDims reach each way of computing: dot products, a narrow and a full panel,
// several tiles, and split rows.
var pathDims = []attn.Dims{
	{B: 1, Hq: 1, Hkv: 1, Lq: 1, Lk: 5, D: 3, Dv: 9},
	{B: 1, Hq: 2, Hkv: 1, Lq: 2, Lk: 600, D: 8, Dv: 8},
	{B: 1, Hq: 1, Hkv: 1, Lq: 7, Lk: 530, D: 2, Dv: 3},
	{B: 1, Hq: 1, Hkv: 1, Lq: 17, Lk: 260, D: 2, Dv: 2},
}

func forEachPath(test func(s source, dtype attn.DType, d attn.Dims)) {
	for seed, dtype := range attn.FloatTypes() {
		for _, d := range pathDims {
			test(seeded(seed), dtype, d)
		}
	}
}

// edited returns a copy of t with its elements changed.
func edited(t *attn.Tensor, edit func(values []float64)) *attn.Tensor {
	values := t.Clone().Float64s()
	edit(values)
	return attn.FromFloats(t.DType, values, t.Shape...)
}

func TestExtremeLogits(t *testing.T) {
	forEachPath(func(s source, dtype attn.DType, d attn.Dims) {
		for _, scale := range []float64{0x1p38, -0x1p38} {
			p := s.plain(dtype, d)
			p.Q = s.tensor(dtype, func() float64 { return 1 }, p.Q.Shape...)
			p.K = s.tensor(dtype, func() float64 { return pick(s, 1.0, 2, 4) }, p.K.Shape...)
			p.Scale, p.ReturnLSE = &scale, true
			checkAgainstOracle(t, p)
		}
	})
}

// The weights must sum to 1 although the log-sum-exp rounds to the bias.
func TestGradientsUnderAHugeBias(t *testing.T) {
	forEachPath(func(s source, dtype attn.DType, d attn.Dims) {
		for _, bias := range []float64{max(-1e9, -dtype.Format().Max), -dtype.Format().Max} {
			p := s.plain(dtype, d)
			p.Q, p.Bias = attn.Zeros(dtype, p.Q.Shape...), attn.FromFloats(dtype, []float64{bias}, 1, 1, 1, 1)
			checkAgainstOracle(t, s.withGradients(p))
		}
	})
}

func TestHiddenKeysChangeNothingAndGetNoGradient(t *testing.T) {
	forEachPath(func(s source, dtype attn.DType, d attn.Dims) {
		const key = 3
		flags := func(others, hidden float64) []float64 {
			return slices.Insert(slices.Repeat([]float64{others}, d.Lk-1), key, hidden)
		}
		for _, hide := range []func(p *attn.Problem){
			func(p *attn.Problem) { p.Mask = attn.FromFloats(attn.Bool, flags(1, 0), 1, 1, 1, d.Lk) },
			func(p *attn.Problem) { p.KeyPadding = attn.FromFloats(attn.Bool, flags(0, 1), 1, d.Lk) },
			func(p *attn.Problem) { p.Bias = attn.FromFloats(dtype, flags(0, math.Inf(-1)), 1, 1, 1, d.Lk) },
		} {
			p := s.plain(dtype, d)
			p.Scale, p.Softcap = new(4.0), pick(s, 0.0, 5)
			hide(p)
			loud := s.withGradients(p).Clone()
			loud.K = edited(p.K, func(k []float64) { copy(k[key*d.D:], slices.Repeat([]float64{dtype.Format().Max}, d.D)) })
			loud.V = edited(p.V, func(v []float64) { copy(v[key*d.Dv:], slices.Repeat([]float64{dtype.Format().Max}, d.Dv)) })
			withEachKernelSet(func() {
				got := attend(t, loud)
				for name, want := range attend(t, p) {
					if diff := cmp.Diff(want.Float64s(), got[name].Float64s()); diff != "" {
						t.Fatalf("%s %+v %v: %s changed:\n%.1000s", dtype, d, p.Features(), name, diff)
					}
				}
				gradients := slices.Concat(got[attn.DK].Take(2, []int{key}).Float64s(), got[attn.DV].Take(2, []int{key}).Float64s())
				if diff := cmp.Diff(make([]float64, d.D+d.Dv), gradients); diff != "" {
					t.Fatalf("%s %+v %v: the hidden key has a gradient:\n%s", dtype, d, p.Features(), diff)
				}
			})
		}
	})
}

func TestVisibleNaNReachesTheOutput(t *testing.T) {
	forEachPath(func(s source, dtype attn.DType, d attn.Dims) {
		for _, softcap := range []float64{0, 5} {
			p := s.plain(dtype, d)
			p.Softcap, p.Scale = softcap, new(pick(s, 0.0, 100))
			for name, input := range p.Inputs() {
				spoiled := p.Clone()
				spoiled.SetInput(name, edited(input, func(x []float64) { x[0] = math.Copysign(math.NaN(), s.NormFloat64()) }))
				withEachKernelSet(func() {
					if got := attend(t, spoiled)[attn.Out].Float64s()[0]; !math.IsNaN(got) {
						t.Errorf("%s %+v, softcap %v: NaN in %s gave %v", dtype, d, softcap, name, got)
					}
				})
			}
		}
	})
}
