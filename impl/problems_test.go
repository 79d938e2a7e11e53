package impl_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/impl/internal/kernel"
	"github.com/attnconform/attnconform/oracle"
)

// source draws the parts of test problems.
type source struct{ *rand.Rand }

func seeded(seed int) source { return source{rand.New(rand.NewPCG(uint64(seed), 0))} }

func pick[T any](s source, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s source) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s source) tensor(dtype attn.DType, draw func() float64, shape ...int) *attn.Tensor {
	values := make([]float64, attn.Zeros(dtype, shape...).Len())
	for i := range values {
		values[i] = draw()
	}
	return attn.FromFloats(dtype, values, shape...)
}

func (s source) normal(dtype attn.DType, shape ...int) *attn.Tensor {
	return s.tensor(dtype, s.NormFloat64, shape...)
}

func (s source) integers(low, high int, shape ...int) *attn.Tensor {
	return s.tensor(attn.I32, func() float64 { return float64(low + s.IntN(high-low+1)) }, shape...)
}

// flags come in runs, short or long, so that some hide whole tiles.
func (s source) flags(shape ...int) *attn.Tensor {
	run, flag := pick(s, 2, 20, 300), s.IntN(2)
	return s.tensor(attn.Bool, func() float64 {
		if s.oneIn(run) {
			flag = 1 - flag
		}
		return float64(flag)
	}, shape...)
}

func (s source) broadcast(d attn.Dims) []int {
	return []int{pick(s, 1, d.B), pick(s, 1, d.Hq), pick(s, 1, d.Lq, d.Lq), pick(s, 1, d.Lk, d.Lk, d.Lk)}
}

func (s source) plain(dtype attn.DType, d attn.Dims) *attn.Problem {
	return &attn.Problem{
		Q: s.normal(dtype, d.B, d.Hq, d.Lq, d.D),
		K: s.normal(dtype, d.B, d.Hkv, d.Lk, d.D),
		V: s.normal(dtype, d.B, d.Hkv, d.Lk, d.Dv),
	}
}

// dims lie either side of the edges of vectors, panels, blocks, tiles and splits.
func (s source) dims(maxWork int) attn.Dims {
	sizes := []int{1, 2, 3, 7, 8, 9, 16, 17, 24, 33, 64, 65, 80}
	for {
		d := attn.Dims{
			B: pick(s, 1, 2), Hkv: pick(s, 1, 2),
			Lq: pick(s, 1, 1, 1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 33, 127, 129, 145),
			Lk: pick(s, 1, 2, 5, 7, 13, 16, 17, 127, 255, 256, 257, 511, 513, 1100),
			D:  pick(s, sizes...), Dv: pick(s, sizes...),
		}
		if d.Hq = d.Hkv * pick(s, 1, 1, 2, 3, 8); d.B*d.Hq*d.Lq*d.Lk*(d.D+d.Dv+20) <= maxWork {
			return d
		}
	}
}

// problem uses each option with a chance of about one in three.
func (s source) problem(dtype attn.DType, d attn.Dims) *attn.Problem {
	p := s.plain(dtype, d)
	p.Align, p.ReturnLSE = pick(s, attn.TopLeft, attn.BottomRight), true
	for _, use := range []func(){
		func() { p.Scale = new(pick(s, 0, -0.3, 0.1, 1.25)) },
		func() { p.Causal = true },
		func() { p.Window = &attn.Window{pick(s, -1, 0, 3, 140), pick(s, -1, 0, 2, 130)} },
		func() { p.Softcap = pick(s, 0.5, 30) },
		func() { p.Mask = s.flags(s.broadcast(d)...) },
		func() { p.KeyPadding = s.flags(d.B, d.Lk) },
		func() {
			p.Bias = s.tensor(dtype, func() float64 { return pick(s, s.NormFloat64(), 1, -2, math.Inf(-1)) }, s.broadcast(d)...)
		},
		func() { p.QOffset = s.integers(-2, d.Lk, d.B) },
		func() { p.KVLen = s.integers(0, d.Lk, d.B) },
		func() { p.Sinks = s.normal(dtype, d.Hq) },
		func() { p.Dropout, p.Training, p.Seed = 0.25, !s.oneIn(4), s.Uint32() },
	} {
		if s.oneIn(3) {
			use()
		}
	}
	return p
}

func (s source) withGradients(p *attn.Problem) *attn.Problem {
	p.DOut = s.normal(p.DType(), p.Specs()[0].Shape...)
	p.BiasGradient = p.Bias != nil && !s.oneIn(4)
	return p
}

func attend(t testing.TB, p *attn.Problem) attn.Outputs {
	t.Helper()
	outputs, err := impl.Engine().Attend(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

// kept reads which weights dropout keeps, through equal scores and one-hot values.
func kept(t testing.TB, d attn.Dims, o attn.Options) *attn.Tensor {
	t.Helper()
	v := attn.Zeros(attn.F32, d.B, 1, d.Lk, d.Lk)
	for row := range d.B * d.Lk {
		v.Float32s()[row*d.Lk+row%d.Lk] = 1
	}
	weights := attend(t, &attn.Problem{
		Q: attn.Zeros(attn.F32, d.B, d.Hq, d.Lq, 1), K: attn.Zeros(attn.F32, d.B, 1, d.Lk, 1), V: v,
		Options: attn.Options{Dropout: o.Dropout, Training: true, Seed: o.Seed},
	})[attn.Out]
	return attn.FromFloats(attn.Bool, weights.Float32s(), weights.Shape...)
}

// checkAgainstOracle finds slips of logic, with each set of kernels. The suite's
// own run holds the engine to the exact error budget.
func checkAgainstOracle(t *testing.T, p *attn.Problem) {
	t.Helper()
	var options oracle.Options
	if p.Drops() {
		options.Keep = kept(t, p.Dims(), p.Options)
	}
	want, err := oracle.Attend(p, options)
	if err != nil {
		t.Fatal(err)
	}
	sums := attn.F32
	if p.DType() == attn.F64 {
		sums = attn.F64
	}
	near := cmpopts.EquateApprox(2*p.DType().Format().Roundoff()+500*sums.Format().Roundoff(), 4000*sums.Format().Roundoff())
	withEachKernelSet(func() {
		got := attend(t, p)
		for _, spec := range p.Specs() {
			if diff := cmp.Diff(want[spec.Name].Float64s(), got[spec.Name].Float64s(), near); diff != "" {
				t.Fatalf("%s kernels, %s %+v %v: %s (-want +got):\n%.2000s", kernel.Single.Name, p.DType(), p.Dims(), p.Features(), spec.Name, diff)
			}
		}
	})
}

func withEachKernelSet(test func()) {
	test()
	single, double := kernel.Single, kernel.Double
	defer func() { kernel.Single, kernel.Double = single, double }()
	kernel.Single, kernel.Double = kernel.Portable[float32](), kernel.Portable[float64]()
	test()
}
