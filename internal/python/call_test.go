package python_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/python"
)

// echoing makes a function that declines with the keywords that it was really passed.
func echoing(parameters, declared string) string {
	return "import functools\ndef shown(q, k, v, " + parameters + `): ...
@functools.wraps(shown)
def attention(q, k, v, **passed):
    raise NotImplementedError(" ".join(f"{n}={getattr(x, 'shape', x)!r}" for n, x in sorted(passed.items())) or "none")
attention.conform = {` + declared + "}"
}

func TestKeywordsPassed(t *testing.T) {
	const optional = "scale=None, causal=False, window=None, align=None, mask=None, softcap=None, dropout=0.0, training=False, seed=None"
	for _, test := range []struct {
		parameters, declared string
		options              attn.Options
		want                 string
	}{
		{optional, "", attn.Options{}, "none"},
		{optional, "", attn.Options{Scale: new(0.0), Softcap: 30}, "scale=0.0 softcap=30.0"},
		{optional, "", attn.Options{Window: &attn.Window{2, -1}, Align: attn.BottomRight}, "align='bottom-right' window=(2, -1)"},
		{optional, "", attn.Options{Dropout: 0.5, Seed: 7}, "dropout=0.5 seed=7 training=False"},
		{"causal=True, dropout=0.1", "", attn.Options{}, "causal=False dropout=0.0"},
		{"causal, mask, softcap, sinks", "", attn.Options{}, "causal=False mask=(1, 1, 3, 3) sinks=None softcap=None"},
		{"**more", "'features': 'causal'", attn.Options{Causal: true}, "causal=True"},
		{"heads, kv_heads=None", "'layout': 'bld'", attn.Options{}, "heads=2"},
	} {
		engine := mustStart(t, python.Config{Target: inFile(t, echoing(test.parameters, test.declared))})
		_, err := engine.Attend(t.Context(), problem(attn.F32, test.options).InLayout(engine.Capabilities().Layout))
		if diff := cmp.Diff("declined: "+test.want, err.Error()); diff != "" {
			t.Errorf("(%s): %s", test.parameters, diff)
		}
	}
}

// misbehaving picks its way by the scale.
const misbehaving = `import os, sys
def attention(q, k, v, scale=0, return_lse=False):
    if scale == 1: return v.astype("float64")
    if scale == 2: return v.swapaxes(1, 2)
    if scale == 3: return v, None
    if scale == 4: k *= 2
    if scale == 5: print("so long"); sys.exit(0)
    if scale == 6: os._exit(0)
    if scale == 7: raise ValueError("no such kernel")
    if scale == 8: return v.tolist()
    return v
`

func TestMisbehaviour(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, misbehaving)})
	for _, test := range []struct {
		way      float64
		sentinel error
		text     string
	}{
		{1, attn.ErrBadOutput, "out is float64, and must be float32"},
		{2, attn.ErrBadOutput, "shape [1, 3, 2, 8]"},
		{3, attn.ErrBadOutput, "a tuple of 2"},
		{4, attn.ErrModifiedInput, "its input k"},
		{5, attn.ErrCrashed, "so long"},
		{6, attn.ErrCrashed, "exit status 0"},
		{7, nil, `my.py", line 9, in attention`},
	} {
		_, err := engine.Attend(t.Context(), problem(attn.F32, attn.Options{Scale: &test.way}))
		expectError(t, err, test.text)
		if test.sentinel != nil && !errors.Is(err, test.sentinel) {
			t.Errorf("%v does not wrap %v", err, test.sentinel)
		}
	}
	p := problem(attn.F16, attn.Options{Scale: new(8.0)})
	if got, err := engine.Attend(t.Context(), p); err != nil || !got[attn.Out].Equal(p.V) {
		t.Errorf("nested lists gave %v, %v", got, err)
	}
}

func TestStridedInputsAreViewsOfTheSameValues(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, "def attention(q, k, v): return 0 * v if v.flags.c_contiguous else v")}, "ml_dtypes")
	for _, strides := range []attn.Strides{attn.Transposed, attn.Sliced, attn.Stepped} {
		p := problem(attn.BF16, attn.Options{Strides: strides})
		if got, err := engine.Attend(t.Context(), p); err != nil || !got[attn.Out].Equal(p.V) {
			t.Errorf("%s: got %v, %v", strides, got, err)
		}
	}
}

func TestNumpyFunctionReturnsItsOwnGradientsAndLSE(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, `def attention(q, k, v, d_out=None, return_lse=False):
    lse = q[..., 0].astype("float64")
    return (v, lse) if d_out is None else dict(out=v, lse=lse, dq=q, dk=k, dv=d_out)`)})
	p := problem(attn.F32, attn.Options{ReturnLSE: true})
	want := attn.Outputs{attn.Out: p.V, attn.LSE: p.Q.Take(3, []int{0}).Reshape(1, 2, 3)}
	for range 2 {
		got, err := engine.Attend(t.Context(), p)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(err, diff)
		}
		withGradients(p)
		want[attn.DQ], want[attn.DK], want[attn.DV] = p.Q, p.K, p.DOut
	}
}

func TestAutogradTellsNoGradientFromAMissingOne(t *testing.T) {
	for arrays, stop := range map[string]string{"torch": "stop = lambda x: x.detach()", "jax": "from jax.lax import stop_gradient as stop"} {
		t.Run(arrays, func(t *testing.T) {
			source := stop + "\ndef attention(q, k, v, causal=False): return stop(v) if causal else q + stop(k) + v"
			engine := mustStart(t, python.Config{Target: inFile(t, source), Arrays: arrays}, arrays)
			p, detached := withGradients(problem(attn.F32, attn.Options{})), withGradients(problem(attn.F32, attn.Options{Causal: true}))
			if _, err := engine.Attend(t.Context(), detached); !errors.Is(err, attn.ErrDeclined) {
				t.Errorf("with no gradient, got %v", err)
			}
			got, err := engine.Attend(t.Context(), p)
			if err != nil || !got[attn.DQ].Equal(p.DOut) || !got[attn.DK].Equal(attn.Zeros(attn.F32, p.K.Shape...)) {
				t.Errorf("with k detached, got %v, %v", got, err)
			}
			if _, err := engine.Attend(t.Context(), detached); !errors.Is(err, attn.ErrBadOutput) {
				t.Errorf("with no gradient on one path only, got %v", err)
			}
		})
	}
}

func TestDropoutIsSeeded(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, `import numpy
def attention(q, k, v, dropout=0.0): return numpy.random.rand(*v.shape)`)})
	var outs []*attn.Tensor
	for _, seed := range []uint32{1, 2, 1} {
		got, err := engine.Attend(t.Context(), problem(attn.F64, attn.Options{Dropout: 0.5, Training: true, Seed: seed}))
		if err != nil {
			t.Fatal(err)
		}
		outs = append(outs, got[attn.Out])
	}
	if outs[0].Equal(outs[1]) || !outs[0].Equal(outs[2]) {
		t.Error("the seed does not decide the draw")
	}
}
