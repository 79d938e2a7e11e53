package corpus_test

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nlpodyssey/safetensors"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/testenv"
)

// samples use every field of a case between them. testdata/format1 holds them as
// format 1 wrote them; those files must never be rewritten.
func samples() map[string]*corpus.Case {
	bf16 := func(shape ...int) *attn.Tensor { return ramp(attn.BF16, shape...) }
	odd := attn.FromFloats(attn.F32, []float64{math.Inf(-1), math.Copysign(0, -1), 1e-45, 0}, 1, 1, 2, 2)
	copy(odd.Data[12:], []byte{1, 0, 0x80, 0xff}) // a NaN with a payload
	mismatched := plainProblem()
	mismatched.V = f32(1, 1, 2, 2)
	return map[string]*corpus.Case{
		"options": {
			Note: "Quotes \", <tags> and √d\non two lines.", Source: "https://example.com/1?a&b",
			Problem: &attn.Problem{
				Q: bf16(1, 2, 2, 3), K: bf16(1, 1, 3, 3), V: bf16(1, 1, 3, 1), DOut: bf16(1, 2, 2, 1),
				Mask: attn.FromBools([]bool{true, false}, 1, 2, 1, 1), KeyPadding: attn.FromBools([]bool{true, false, false}, 1, 3),
				Bias: bf16(1, 1, 2, 3), Sinks: bf16(2), QOffset: attn.FromInt32s([]int32{-1}, 1),
				Options: attn.Options{
					Scale: new(-1 / 3.0), Causal: true, Window: &attn.Window{-1, -1}, Align: attn.BottomRight, Softcap: 1e-300,
					Dropout: 0.1, Training: true, Seed: math.MaxUint32, ReturnLSE: true, BiasGradient: true, Strides: attn.Stepped,
				},
			},
			Got:      attn.Outputs{"out": bf16(1, 2, 2, 1), "lse": f32(1, 2, 2), "dbias": bf16(1, 1, 2, 3)},
			Expected: attn.Outputs{"out": ramp(attn.F64, 1, 2, 2, 1), "dk": ramp(attn.F64, 1, 1, 3, 3)},
		},
		"paged": {
			Before: []*attn.Problem{mismatched, plainProblem()},
			Problem: &attn.Problem{
				Q: odd, K: f32(3, 1, 2, 2), V: f32(3, 1, 2, 2), Options: attn.Options{Scale: new(0.0)},
				BlockTable: attn.FromInt32s([]int32{2, 0}, 1, 2), KVLen: attn.FromInt32s([]int32{3}, 1),
			},
		},
		"layer": {
			Problem:  &attn.Problem{X: ramp(attn.F16, 1, 3, 2), WQKV: ramp(attn.F16, 6, 2), WOut: ramp(attn.F16, 2, 2), DOut: ramp(attn.F16, 1, 3, 2), Options: attn.Options{Heads: 2}},
			Expected: attn.Outputs{"dw_qkv": ramp(attn.F64, 6, 2)},
		},
		"invalid": {Problem: mismatched, MustReject: true, Got: attn.Outputs{"out": f32(7)}},
	}
}

func TestFormatOneIsPinned(t *testing.T) {
	for name, c := range samples() {
		pinned := must(os.ReadFile(filepath.Join("testdata", "format1", name+".safetensors")))(t)
		if diff := cmp.Diff(c, must(corpus.Decode(pinned))(t)); diff != "" {
			t.Errorf("%s is read differently (-want +got):\n%s", name, diff)
		}
		if !bytes.Equal(pinned, must(corpus.Encode(c))(t)) {
			t.Errorf("%s is written differently", name)
		}
	}
}

// The reference library loads each file and saves it again in its own way.
func TestAgainstPythonSafetensors(t *testing.T) {
	const resave = `
import sys, ml_dtypes
from safetensors import safe_open
from safetensors.numpy import save_file
for path in sys.argv[1:]:
    with safe_open(path, "numpy") as f:
        save_file({name: f.get_tensor(name) for name in f.keys()}, path + ".python", f.metadata())
`
	python, dir := testenv.Python(t, "safetensors", "numpy", "ml_dtypes"), t.TempDir()
	args := []string{"-c", resave}
	for name, c := range samples() {
		args = append(args, write(t, filepath.Join(dir, name), must(corpus.Encode(c))(t)))
	}
	if output, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, c := range samples() {
		resaved := must(os.ReadFile(filepath.Join(dir, name+".python")))(t)
		if diff := cmp.Diff(c, must(corpus.Decode(resaved))(t)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEncodeRefusesWhatCouldNotBeRead(t *testing.T) {
	_, err := corpus.Encode(&corpus.Case{Problem: samples()["invalid"].Problem})
	wantError(t, err, "v has shape")
	_, err = corpus.Encode(&corpus.Case{Problem: plainProblem(), Got: attn.Outputs{"weights": f32(1)}})
	wantError(t, err, "unknown tensor")
}

func TestSaveKeepsOtherCases(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	save := func(note string) string {
		return must(corpus.Save(dir, &corpus.Case{Name: "../causal/f32", Note: note, Problem: plainProblem()}))(t)
	}
	first, second := save("first"), save("second")
	if first != filepath.Join(dir, "causal-f32.safetensors") || first != save("first") || second != save("second") {
		t.Errorf("got paths %s and %s, and others on saving the same cases again", first, second)
	}
	cases := must(corpus.Load(first, second))(t)
	if len(must(os.ReadDir(dir))(t)) != 2 || cases[0].Note != "first" || cases[1].Note != "second" {
		t.Errorf("the folder does not hold just the two cases")
	}
}

func TestWithExpectedLosesNothing(t *testing.T) {
	file := tensors{
		"Query": stored(f32(2, 4)), "K": stored(f32(3, 4)), "V": stored(f32(3, 4)), "output": stored(f32(5)),
		"mask": integers(safetensors.U8, []uint8{1}), "Expected": stored(f32(1)),
	}
	meta := metadata{"format": "pt", "num_heads": "2", "Scale": "None"}
	path := write(t, filepath.Join(t.TempDir(), "case"), serialize(t, file, meta))
	answer := ramp(attn.F64, 1, 2, 2, 2)
	got := must(corpus.Flags{"layout": "BSD"}.WithExpected(path, func(*corpus.Case) (attn.Outputs, error) {
		return attn.Outputs{"out": answer}, nil
	}))(t)

	delete(file, "Expected")
	file["expected"], meta["layout"] = stored(attn.BLD.Arrange(answer).Reshape(2, 4)), "bld"
	if diff := cmp.Diff(serialize(t, file, meta), got); diff != "" {
		t.Error(diff)
	}
	if !must(corpus.Decode(got))(t).Expected["out"].Equal(answer) {
		t.Error("the result does not stand alone")
	}
}

func TestBuiltinCasesExplainThemselves(t *testing.T) {
	cases := must(corpus.Builtin())(t)
	if len(cases) == 0 {
		t.Fatal("there are no built-in cases")
	}
	for _, c := range cases {
		if c.Note == "" || len(c.Notices) > 0 {
			t.Errorf("%s has the note %q and the notices %q", c.Name, c.Note, c.Notices)
		}
	}
}
