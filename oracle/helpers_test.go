package oracle

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
)

var (
	inf = math.Inf(1)
	nan = math.NaN()
)

// withinUlp accepts equal values, neighbouring ones, and NaN for NaN.
var withinUlp = cmp.Comparer(func(x, y float64) bool {
	return math.Nextafter(x, y) == y || math.IsNaN(x) && math.IsNaN(y)
})

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func filled(dtype attn.DType, next func() float64, shape ...int) *attn.Tensor {
	values := make([]float64, (&attn.Tensor{Shape: shape}).Len())
	for i := range values {
		values[i] = next()
	}
	return attn.FromFloats(dtype, values, shape...)
}

// coarse draws multiples of 1/64, so that a test can change them with no rounding.
func coarse(r *rand.Rand, shape ...int) *attn.Tensor {
	return filled(attn.F64, func() float64 { return float64(r.IntN(257)-128) / 64 }, shape...)
}

func integers(r *rand.Rand, dtype attn.DType, below int, shape ...int) *attn.Tensor {
	return filled(dtype, func() float64 { return float64(r.IntN(below)) }, shape...)
}

func plainProblem(r *rand.Rand, d attn.Dims) *attn.Problem {
	return &attn.Problem{
		Q: coarse(r, d.B, d.Hq, d.Lq, d.D), K: coarse(r, d.B, d.Hkv, d.Lk, d.D), V: coarse(r, d.B, d.Hkv, d.Lk, d.Dv),
	}
}

func layerProblem(r *rand.Rand, batch, tokens, width, heads int) *attn.Problem {
	return &attn.Problem{
		X: coarse(r, batch, tokens, width), WQKV: coarse(r, 3*width, width), WOut: coarse(r, width, width),
		Options: attn.Options{Heads: heads},
	}
}

// anyProblem draws a tiny problem that uses each option one time in three.
func anyProblem(r *rand.Rand) (*attn.Problem, Options) {
	size := func(most int) int { return 1 + r.IntN(most) }
	maybe := func() bool { return r.IntN(3) == 0 }
	p := layerProblem(r, size(2), size(3), 4, size(2))
	if r.IntN(5) > 0 {
		kvHeads := size(2)
		p = plainProblem(r, attn.Dims{B: size(2), Hq: kvHeads * size(2), Hkv: kvHeads, Lq: size(3), Lk: size(5), D: size(4), Dv: size(2)})
		addAttentionOptions(r, p, maybe)
	}
	d := p.Dims()
	p.Causal = maybe()
	if maybe() {
		p.KeyPadding = integers(r, attn.Bool, 2, d.B, d.Lk)
	}
	if !maybe() {
		return p, Options{}
	}
	p.Dropout, p.Training = 0.3, true
	return p, Options{Keep: integers(r, attn.Bool, 3, d.B, d.Hq, d.Lq, d.Lk)}
}

func addAttentionOptions(r *rand.Rand, p *attn.Problem, maybe func() bool) {
	d := p.Dims()
	anyBroadcast := func() []int {
		shape := []int{d.B, d.Hq, d.Lq, d.Lk}
		for axis := range shape {
			if maybe() {
				shape[axis] = 1
			}
		}
		return shape
	}
	p.ReturnLSE, p.Align = true, []attn.Align{attn.TopLeft, attn.BottomRight}[r.IntN(2)]
	for _, add := range []func(){
		func() { p.Scale = new(float64(r.IntN(9)-3) / 3) },
		func() { p.Softcap = 1.7 },
		func() { p.Window = &attn.Window{r.IntN(4) - 1, r.IntN(4) - 1} },
		func() { p.Mask = integers(r, attn.Bool, 4, anyBroadcast()...) },
		func() { p.Bias = coarse(r, anyBroadcast()...) },
		func() { p.Sinks = coarse(r, d.Hq) },
		func() { p.QOffset = integers(r, attn.I32, d.Lk, d.B) },
		func() { p.KVLen = integers(r, attn.I32, d.Lk+1, d.B) },
	} {
		if maybe() {
			add()
		}
	}
	if p.Bias != nil && maybe() {
		p.Bias.Float64s()[r.IntN(p.Bias.Len())] = -inf
	}
}

func mustAttend(t *testing.T, p *attn.Problem, o Options) attn.Outputs {
	t.Helper()
	outputs, err := Attend(p, o)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func assertClose(t *testing.T, what string, want, got []float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, withinUlp); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
