package impl_test

import (
	"errors"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/bench/workload"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

// Every array lies between NaNs, and the outputs start as NaN, so a stray read, a
// stray write and a missed write all show.
func TestSlicesInEachLayoutStayInBounds(t *testing.T) {
	const guard = 33
	nans := func(n int) []float32 { return slices.Repeat([]float32{float32(math.NaN())}, n) }
	guarded := func(values []float32) []float32 { return slices.Concat(nans(guard), values, nans(guard)) }
	inner := func(padded []float32) []float32 { return padded[guard : len(padded)-guard] }
	for seed := range *rounds {
		s := seeded(seed)
		d, layout := s.dims(5_000_000), pick(s, attn.BHLD, attn.BLHD)
		p := s.withGradients(s.plain(attn.F32, d))
		p.Causal, p.Align = s.oneIn(2), attn.BottomRight
		array := func(t *attn.Tensor) []float32 { return guarded(layout.Arrange(t).Float32s()) }
		want, got := map[string][]float32{}, map[string][]float32{}
		for name, output := range attend(t, p) {
			want[name], got[name] = array(output), guarded(nans(output.Len()))
		}
		a := impl.Attention[float32]{
			Dims: d, Layout: layout, Q: inner(array(p.Q)), K: inner(array(p.K)), V: inner(array(p.V)), Causal: p.Causal, Align: p.Align,
		}
		out, norms := inner(got[attn.Out]), make([]impl.Norm[float32], d.B*d.Hq*d.Lq)
		g := impl.Gradients[float32]{Q: inner(got[attn.DQ]), K: inner(got[attn.DK]), V: inner(got[attn.DV])}
		must(t, errors.Join(a.Forward(out, norms), a.Backward(g, inner(array(p.DOut)), out, norms)))
		for name := range want {
			if !slices.EqualFunc(want[name], got[name], func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) }) {
				t.Fatalf("%s %+v: %s:\n%.1000s", layout, d, name, cmp.Diff(want[name], got[name], cmpopts.EquateNaNs()))
			}
		}
	}
}

func TestStrictModeNamesTheFirstEmptyRow(t *testing.T) {
	a := workload.Shape{Dims: attn.Dims{B: 2, Hq: 2, Hkv: 1, Lq: 40, Lk: 40, D: 8, Dv: 8}}.Attention()
	a.Mask = impl.Broadcast[bool]{Data: slices.Repeat([]bool{true}, 2*2*40), Shape: [4]int{2, 2, 40, 1}}
	a.Strict = true
	out := make([]float32, len(a.Q))
	must(t, a.Forward(out, nil))
	a.Mask.Data[40+7], a.Mask.Data[40+39], a.Mask.Data[80] = false, false, false
	err := a.Forward(out, nil)
	if wantError(t, err, "row 7 of head 1 in batch 0"); !errors.Is(err, impl.ErrEmptyRow) {
		t.Errorf("%v is not ErrEmptyRow", err)
	}
}

func TestBadCallsGetErrorsThatNameTheValues(t *testing.T) {
	type call = impl.Attention[float32]
	for want, spoil := range map[string]func(*call){
		"each must be positive":          func(a *call) { a.Dims.Lk = 0 },
		"3 KV heads do not divide 2":     func(a *call) { a.Dims.Hkv = 3 },
		"Q has 23 elements":              func(a *call) { a.Q = a.Q[1:] },
		"V has 0 elements":               func(a *call) { a.V = nil },
		"Q has 24 elements":              func(a *call) { a.Dims.B = math.MaxInt/2 + 2 },
		"does not broadcast":             func(a *call) { a.Mask = impl.Broadcast[bool]{Data: make([]bool, 2), Shape: [4]int{1, 1, 1, 2}} },
		"Bias has 0 elements":            func(a *call) { a.Bias.Shape = [4]int{1, 1, 1, 1} },
		"Bias has shape [0 0 0 0]":       func(a *call) { a.Bias.Data = a.Q },
		"Sinks has 0 elements":           func(a *call) { a.Sinks = []float32{} },
		"KVLen holds 7, outside 0 to 6":  func(a *call) { a.KVLen = []int32{7} },
		"PageSize of 0":                  func(a *call) { a.BlockTable = []int32{0} },
		"BlockTable holds 2":             func(a *call) { a.BlockTable, a.PageSize = []int32{0, 2}, 3 },
		"3 queries and 6 keys is ambigu": func(a *call) { a.Causal, a.Align = true, "" },
		`Align "left"`:                   func(a *call) { a.Align = "left" },
		`Layout "lbd"`:                   func(a *call) { a.Layout = "lbd" },
		"Scale is NaN":                   func(a *call) { a.Scale = new(math.NaN()) },
		"Softcap is -1":                  func(a *call) { a.Softcap = -1 },
		"Window is [-2 0]":               func(a *call) { a.Window = &attn.Window{-2, 0} },
		"Dropout is 1":                   func(a *call) { a.Dropout = 1 },
	} {
		a := workload.Shape{Dims: attn.Dims{B: 1, Hq: 2, Hkv: 1, Lq: 3, Lk: 6, D: 4, Dv: 4}}.Attention()
		out := make([]float32, len(a.Q))
		wantError(t, a.Backward(impl.Gradients[float32]{}, out, out, nil), "norms has 0 elements")
		spoil(a)
		wantError(t, a.Forward(out, nil), want)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop their contents")
	}
	shapes, err := workload.Parse("1,4,4,16,16,32,1;1,4,2,150,300,20,1;1,8,2,1,1100,16,0")
	must(t, err)
	layer := impl.Layer[float32]{Width: 8, Heads: 2, WQKV: workload.Normal(3 * 64), WOut: workload.Normal(64), Dropout: 0.1}
	x, out := workload.Normal(80), make([]float32, 80)
	calls := []func() error{func() error { return layer.Forward(out, x, 2, nil) }}
	for _, shape := range shapes {
		calls = append(calls, shape.Forward(), shape.Training())
	}
	for i, call := range calls {
		if allocations := testing.AllocsPerRun(10, func() { must(t, call()) }); allocations != 0 {
			t.Errorf("call %d allocates %v times", i, allocations)
		}
	}
}

func TestScratchMemoryIsSmallBesideTheInputs(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	shape := workload.Shape{Dims: attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 256, Lk: 32768, D: 8, Dv: 8}}
	if got, keys := coldBytes(t, shape.Forward()), 4*shape.Lk*shape.D; got > float64(keys)/2 {
		t.Errorf("a call allocated %v bytes, beside %d of keys", got, keys)
	}
}
