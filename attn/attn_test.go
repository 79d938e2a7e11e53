package attn_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
)

func ExampleFunc() {
	// With one key, attention returns that key's value.
	engine := attn.Func(attn.Capabilities{Name: "one key only"}, func(p *attn.Problem) (*attn.Tensor, error) {
		if d := p.Dims(); d.Lq != 1 || d.Lk != 1 || d.Hq != d.Hkv {
			return nil, attn.ErrDeclined
		}
		return p.V.Clone(), nil
	})
	x := attn.FromFloats(attn.BF16, []float32{1, 3.14159}, 1, 1, 1, 2)
	outputs, _ := engine.Attend(context.Background(), &attn.Problem{Q: x, K: x, V: x})
	fmt.Println(outputs[attn.Out], outputs[attn.Out].Float32s())
	// Output: bf16[1 1 1 2] [1 3.140625]
}

func TestRoundAgreesWithBigFloatAndTheHardware(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := math.Ldexp(rapid.Float64Range(-2, 2).Draw(t, "x"), rapid.IntRange(-160, 130).Draw(t, "exponent"))
		if got, want := attn.F32.Format().Round(x), float64(float32(x)); got != want {
			t.Errorf("f32: %v rounds to %v, want %v", x, got, want)
		}
		for _, dtype := range []attn.DType{attn.F16, attn.BF16} {
			f := dtype.Format()
			want, _ := new(big.Float).SetPrec(uint(f.Bits)).SetFloat64(x).Float64()
			if spacing := 2 * f.MinNormal * f.Roundoff(); math.Abs(x) < f.MinNormal {
				want = math.RoundToEven(x/spacing) * spacing
			} else if math.Abs(want) > f.Max {
				want = math.Inf(int(math.Copysign(1, x)))
			}
			if got := attn.FromFloats(dtype, []float64{x}, 1).Float64s()[0]; got != want {
				t.Errorf("%s: %v is stored as %v, want %v", dtype, x, got, want)
			}
		}
	})
}

func TestRoundingHappensOnce(t *testing.T) {
	// Through f32 this would land on a tie, and go down to the even neighbour.
	if got := attn.FromFloats(attn.F16, []float64{1 + 0x1p-11 + 0x1p-40}, 1).Float64s()[0]; got != 1+0x1p-10 {
		t.Errorf("got %v", got)
	}
}

func counting(shape ...int) *attn.Tensor {
	t := attn.Zeros(attn.F32, shape...)
	for i := range t.Float32s() {
		t.Float32s()[i] = float32(i)
	}
	return t
}

func TestLayoutsRoundTrip(t *testing.T) {
	p := &attn.Problem{Q: counting(2, 4, 3, 5), K: counting(2, 2, 7, 5), V: counting(2, 2, 7, 6)}
	out := counting(2, 4, 3, 6)
	for layout, shape := range map[attn.Layout][]int{attn.BHLD: {2, 4, 3, 6}, attn.BLHD: {2, 3, 4, 6}, attn.BLD: {2, 3, 24}} {
		arranged := p.InLayout(layout)
		back, err := arranged.CanonicalOutputs(attn.Outputs{attn.Out: layout.Arrange(out)})
		if diff := cmp.Diff([]any{p.Dims(), shape, out, nil}, []any{arranged.Dims(), arranged.Specs()[0].Shape, back[attn.Out], err}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", layout, diff)
		}
	}
	if diff := cmp.Diff([]float32{0, 2, 1, 3}, attn.BLD.Arrange(counting(1, 2, 2, 1)).Float32s()); diff != "" {
		t.Errorf("heads are not packed within a position (-want +got):\n%s", diff)
	}
}

func TestValidateNamesTheValues(t *testing.T) {
	for want, spoil := range map[string]func(*attn.Problem){
		"needs either q, k and v":             func(p *attn.Problem) { p.V = nil },
		"q is empty":                          func(p *attn.Problem) { p.Q = counting(1, 4, 0, 3) },
		"k has shape [1 2 5 4], and axis 3":   func(p *attn.Problem) { p.K = counting(1, 2, 5, 4) },
		"v is f16, and must be f32":           func(p *attn.Problem) { p.V = attn.Zeros(attn.F16, 1, 2, 5, 3) },
		"2 KV heads do not divide 3":          func(p *attn.Problem) { p.Q = counting(1, 3, 2, 3) },
		"mask has shape [1 1 2 4]":            func(p *attn.Problem) { p.Mask = attn.Zeros(attn.Bool, 1, 1, 2, 4) },
		"needs 96 bytes, and has 3":           func(p *attn.Problem) { p.Q.Data = p.Q.Data[:3] },
		"kv_len holds 6, outside 0 to 5":      func(p *attn.Problem) { p.KVLen = attn.FromInt32s([]int32{6}, 1) },
		"softcap is -1":                       func(p *attn.Problem) { p.Softcap = -1 },
		"window is [-2 0]":                    func(p *attn.Problem) { p.Window = &attn.Window{-2, 0} },
		"with Lq = 2 and Lk = 5 is ambiguous": func(p *attn.Problem) { p.Causal = true },
		"3 heads do not divide width 4": func(p *attn.Problem) {
			*p = attn.Problem{X: counting(1, 2, 4), WQKV: counting(12, 4), WOut: counting(4, 4), Options: attn.Options{Heads: 3}}
		},
	} {
		p := &attn.Problem{Q: counting(1, 4, 2, 3), K: counting(1, 2, 5, 3), V: counting(1, 2, 5, 3)}
		if err := p.Validate(); err != nil {
			t.Fatal(err)
		}
		spoil(p)
		err := p.Validate()
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, attn.ErrAmbiguousAlign) != p.Causal {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAProblemWithNoOperandsHasNothing(t *testing.T) {
	for _, p := range []*attn.Problem{nil, {}} {
		p = p.Clone().InLayout(attn.BLD)
		if p.Validate() == nil || p.Dims() != (attn.Dims{}) || p.DType() != "" || len(p.Features())+len(p.Specs()) > 0 || p.IsLayer() || p.Drops() || p.NeedsAlign() {
			t.Errorf("%+v has something", p)
		}
	}
}
