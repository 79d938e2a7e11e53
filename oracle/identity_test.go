package oracle

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

func scaled(t *attn.Tensor, factor float64) *attn.Tensor {
	t = t.Clone()
	for i := range t.Float64s() {
		t.Float64s()[i] *= factor
	}
	return t
}

func bools(shape []int, values ...float64) *attn.Tensor {
	return attn.FromFloats(attn.Bool, values, shape...)
}

func takeKeys(p *attn.Problem, keys ...int) { p.K, p.V = p.K.Take(2, keys), p.V.Take(2, keys) }

// Each identity is given two copies of a problem of identityDims. It changes
// them, and says what to do to the output of a to get that of b.
type identity func(r *rand.Rand, a, b *attn.Problem) (relate func(*attn.Tensor) *attn.Tensor)

var identityDims = attn.Dims{B: 2, Hq: 4, Hkv: 2, Lq: 4, Lk: 4, D: 4, Dv: 3}

func same(change func(r *rand.Rand, a, b *attn.Problem)) identity {
	return func(r *rand.Rand, a, b *attn.Problem) func(*attn.Tensor) *attn.Tensor {
		change(r, a, b)
		return (*attn.Tensor).Clone
	}
}

func part(axis int, positions []int, change func(a, b *attn.Problem)) identity {
	return func(_ *rand.Rand, a, b *attn.Problem) func(*attn.Tensor) *attn.Tensor {
		b.Q = b.Q.Take(axis, positions)
		change(a, b)
		return func(out *attn.Tensor) *attn.Tensor { return out.Take(axis, positions) }
	}
}

var identities = map[string]identity{
	"the default scale is 1/√D": same(func(_ *rand.Rand, _, b *attn.Problem) { b.Scale = new(0.5) }),
	"q·8 with k/8":              same(func(_ *rand.Rand, _, b *attn.Problem) { b.Q, b.K = scaled(b.Q, 8), scaled(b.K, 0.125) }),
	"key permutation":           same(func(r *rand.Rand, _, b *attn.Problem) { takeKeys(b, r.Perm(4)...) }),
	"each key twice":            same(func(_ *rand.Rand, _, b *attn.Problem) { takeKeys(b, 0, 1, 2, 3, 0, 1, 2, 3) }),
	"a shift of each row's scores": same(func(r *rand.Rand, _, b *attn.Problem) {
		b.Bias = scaled(coarse(r, 2, 4, 4, 1), 1e300)
	}),
	"GQA is repeated KV": same(func(_ *rand.Rand, _, b *attn.Problem) {
		b.K, b.V = b.K.Take(1, []int{0, 0, 1, 1}), b.V.Take(1, []int{0, 0, 1, 1})
	}),
	"broadcast is expanded": same(func(r *rand.Rand, a, b *attn.Problem) {
		a.Bias, a.Mask = coarse(r, 1, 4, 1, 4), integers(r, attn.Bool, 3, 2, 1, 4, 4)
		b.Bias, b.Mask = a.Bias.Take(0, make([]int, 2)).Take(2, make([]int, 4)), a.Mask.Take(1, make([]int, 4))
	}),
	"added padding": same(func(_ *rand.Rand, _, b *attn.Problem) {
		takeKeys(b, 3, 0, 1, 0, 2, 3, 1)
		b.KeyPadding = bools([]int{1, 7}, 1, 0, 0, 1, 0, 0, 1).Take(0, []int{0, 0})
		b.K.Float64s()[0], b.V.Float64s()[0] = nan, inf
	}),
	"a window is a band": same(func(_ *rand.Rand, a, b *attn.Problem) {
		a.Window = &attn.Window{1, 2}
		b.Mask = bools([]int{1, 1, 4, 4}, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1, 1, 0, 0, 1, 1)
	}),
	"a softcap does not reopen −Inf": same(func(_ *rand.Rand, a, b *attn.Problem) {
		a.Softcap, b.Softcap, a.Bias = 2, 2, attn.FromFloats(attn.F64, []float64{0, -inf, 0, 0}, 1, 1, 1, 4)
		takeKeys(b, 0, 2, 3)
	}),
	"dropout outside training": same(func(_ *rand.Rand, _, b *attn.Problem) { b.Dropout = 0.5 }),
	"pages": same(func(_ *rand.Rand, a, b *attn.Problem) {
		a.KVLen = attn.FromInt32s([]int32{4, 3}, 2)
		b.KVLen, b.BlockTable = a.KVLen, attn.FromInt32s([]int32{3, 0, 1, 2}, 2, 2)
		paged := func(t *attn.Tensor) *attn.Tensor {
			pool := attn.BLHD.Arrange(t).Reshape(4, 2, 2, t.Shape[3]).Take(0, []int{1, 2, 3, 0})
			return attn.BLHD.Arrange(pool)
		}
		b.K, b.V = paged(a.K), paged(a.V)
		b.V.Float64s()[3*b.V.Len()/4-1] = nan // the slot past the length
	}),
	"linearity in v": func(_ *rand.Rand, _, b *attn.Problem) func(*attn.Tensor) *attn.Tensor {
		b.V = scaled(b.V, -8)
		return func(out *attn.Tensor) *attn.Tensor { return scaled(out, -8) }
	},
	"one batch alone": part(0, []int{1}, func(a, b *attn.Problem) { b.K, b.V = a.K.Take(0, []int{1}), a.V.Take(0, []int{1}) }),
	"one head alone":  part(1, []int{2}, func(a, b *attn.Problem) { b.K, b.V = a.K.Take(1, []int{1}), a.V.Take(1, []int{1}) }),
	"no future": part(2, []int{0, 1}, func(a, b *attn.Problem) {
		a.Causal, b.Causal = true, true
		takeKeys(b, 0, 1)
	}),
	"decoding": part(2, []int{2}, func(a, b *attn.Problem) {
		a.Window, b.Window = &attn.Window{1, 0}, &attn.Window{1, 0}
		b.KVLen, b.Align = attn.FromInt32s([]int32{3, 3}, 2), attn.BottomRight
	}),
	"chunked prefill": part(2, []int{1, 2}, func(a, b *attn.Problem) {
		a.Causal, b.Causal, b.QOffset = true, true, attn.FromInt32s([]int32{1, 1}, 2)
	}),
}

func TestIdentities(t *testing.T) {
	for name, prepare := range identities {
		for seed := range uint64(3) {
			r := seeded(seed)
			a := plainProblem(r, identityDims)
			b := a.Clone()
			relate := prepare(r, a, b)
			want := relate(mustAttend(t, a, Options{})[attn.Out])
			assertClose(t, name, want.Float64s(), mustAttend(t, b, Options{})[attn.Out].Float64s())
		}
	}
}

func TestWeightsAddUpToOne(t *testing.T) {
	p := plainProblem(seeded(1), identityDims)
	p.Q, p.V, p.Causal = scaled(p.Q, 50), filled(attn.F64, func() float64 { return 1 }, p.V.Shape...), true
	out := mustAttend(t, p, Options{})[attn.Out]
	assertClose(t, "row sums", slices.Repeat([]float64{1}, out.Len()), out.Float64s())
}

func TestLayerOfIdentityWeightsIsMultiHead(t *testing.T) {
	p := layerProblem(seeded(1), 1, 5, 2, 2)
	p.Causal, p.WOut = true, attn.FromFloats(attn.F64, []float64{1, 0, 0, 1}, 2, 2)
	p.WQKV = p.WOut.Take(0, []int{0, 1, 0, 1, 0, 1})
	x := slices.Collect(slices.Chunk(p.X.Float64s(), 2))
	want, err := MultiHead(x, x, x, 2, true)
	if err != nil {
		t.Fatal(err)
	}
	assertClose(t, "out", slices.Concat(want...), mustAttend(t, p, Options{})[attn.Out].Float64s())
}
