package python_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/python"
)

const returnsV = "def attention(q, k, v, *, causal=False): return v\n"

// loadable are ways to write a function that takes causal and returns v.
var loadable = map[string]struct {
	files  files
	target string
}{
	"default name": {files{"my.py": returnsV}, "my.py"},
	"windows file": {files{"my-kernel.v2.py": "\ufeffimport os\r\n" + returnsV}, "my-kernel.v2.py:attention"},
	"talkative": {files{"my.py": `import os, sys, argparse
argparse.ArgumentParser().parse_args()
print("@@conform not really", end="")
def attention(q, k, v, causal=False):
    os.write(1, b"@@conform {}\n\xff")
    assert sys.stdin.read() == ""
    return v
if __name__ == "__main__": sys.exit(1)`}, "my.py:attention"},
	"siblings named like ours": {files{
		"serve.py": "from loading import attention\nimport frameworks", "loading.py": returnsV, "frameworks.py": "",
	}, "serve.py:attention"},
	"named like an installed module": {files{"numpy.py": "from numpy import zeros\n" + returnsV}, "numpy.py:attention"},
	"in a package": {files{
		"pkg/__init__.py": "from .sub.my import attention", "pkg/kernel.py": returnsV, "pkg/sub/my.py": "from ..kernel import attention",
	}, "pkg/sub/my.py:attention"},
	"dataclass": {files{"my.py": `from __future__ import annotations
import dataclasses
@dataclasses.dataclass
class Kernel:
    block: int = 4
    def __call__(self, q, k, v, causal=False): return v`}, "my.py:Kernel"},
	"module": {files{"my.py": `class Module:
    def eval(self): self.evaluating = True
    def forward(self, q, k, v, causal=False): return self.evaluating and v
    def __call__(self, *args, **kwargs): return self.forward(*args, **kwargs)
class models: first = Module()`}, "my.py:models.first"},
	"decorated": {files{"my.py": "import functools\n" + returnsV +
		"@functools.wraps(attention)\ndef wrapped(*args, **kwargs): return attention(*args, **kwargs)"}, "my.py:wrapped"},
}

func TestLoadsFunctionsAsPeopleWriteThem(t *testing.T) {
	for name, test := range loadable {
		t.Run(name, func(t *testing.T) {
			engine := mustStart(t, python.Config{Target: filepath.Join(test.files.write(t), test.target)})
			p := problem(attn.F32, attn.Options{Causal: true})
			got, err := engine.Attend(t.Context(), p)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(p.V, got[attn.Out]) + cmp.Diff([]attn.Feature{attn.Causal}, engine.Capabilities().Features); diff != "" {
				t.Error(diff)
			}
			if output, err := reproduce(t, engine, refusal(p), attn.BHLD); err != nil {
				t.Errorf("a reproducer cannot load it: %v\n%s", err, output)
			}
		})
	}
}

func TestStartSaysWhatToDo(t *testing.T) {
	for source, want := range map[string]string{
		"def other(q, k, v): ...":                                "it defines other",
		"def attention(q, k v): ...":                             "SyntaxError",
		"import no_such_package":                                 "pip install no_such_package",
		"raise SystemExit(0)":                                    `if __name__ == "__main__"`,
		"attention = 3":                                          "not a function",
		"def attention(qkv): ...":                                "must take (q, k, v)",
		"def attention(q, k, v, is_causal): ...":                 "needs 'is_causal'",
		"def attention(q, k, v, heads): ...":                     "--layout bld",
		"def attention(x, w_qkv, w_out): ...":                    "keyword 'heads'",
		returnsV + "attention.conform = {'max_lenght': 4}":       "did you mean 'max_length'",
		returnsV + "attention.conform = {'max_length': 'long'}":  "cannot be 'long'",
		returnsV + "attention.conform = {'dtype': 'f8'}":         `dtype is "f8"`,
		returnsV + "attention.conform = {'features': ['bias']}":  "no keyword 'bias'",
		returnsV + "attention.conform = {'gradients': True}":     "need torch or jax",
		returnsV + "attention.conform = {'device': 'cuda'}":      "--arrays",
		returnsV + "attention.conform = {'arrays': 'tinygrad'} ": "must be numpy, torch, jax or mlx",
	} {
		_, err := start(t, python.Config{Target: inFile(t, source)})
		expectError(t, err, want)
	}
}

func TestStartNamesWhatIsMissing(t *testing.T) {
	for want, config := range map[string]python.Config{
		"torch-math":     {Target: "pytorch"},
		"no file":        {Target: `C:\work\my.py:attention`},
		"install Python": {Target: "torch", Interpreter: "no-such-python"},
	} {
		_, err := python.Start(t.Context(), config)
		expectError(t, err, want)
	}
}

func TestDeclarationTakesFlagSpellings(t *testing.T) {
	engine := mustStart(t, python.Config{Layout: attn.BLHD, Target: inFile(t, `import numpy
def attention(q, k, v, *, causal=False, mask=None, align=None): ...
attention.conform = {
    "dtypes": [numpy.float32, "BF16", "fp16"], "align": "bottom_right", "--empty-rows": "NaN", "layout": "bld",
    "gqa": True, "value-size": False, "head_sizes": "32, 64", "max_length": 512, "square_only": True,
    "exclusive": ("causal", "mask"), "precision": "flash, acc=f16", "name": "mine",
}`)})
	want := attn.Capabilities{
		Name: "mine", Level: attn.AttentionLevel, DTypes: []attn.DType{attn.F32, attn.BF16, attn.F16},
		Layout: attn.BLHD, Align: attn.BottomRight, EmptyRows: attn.EmptyNaN, Precision: "flash,acc=f16",
		Features:    []attn.Feature{attn.GQA, attn.EitherAlign, attn.Causal, attn.Mask},
		Probe:       []attn.Feature{attn.Strided},
		Unsupported: []attn.Feature{attn.ValueSize},
		Exclusive:   [][]attn.Feature{{attn.Causal, attn.Mask}},
		HeadSizes:   []int{32, 64}, MaxLength: 512, SquareOnly: true,
	}
	if diff := cmp.Diff(want, engine.Capabilities(), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestNotesNameUntestedKeywords(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, "def attention(q, k, v, is_causal=False, attn_mask=None, **more): ...")})
	notes := strings.Join(engine.Notes(), "\n")
	if !strings.Contains(notes, "is_causal, attn_mask") || !strings.Contains(notes, "**kwargs") || len(engine.Capabilities().Features) > 0 {
		t.Errorf("features are %v, and notes are %q", engine.Capabilities().Features, notes)
	}
}

func TestTorchFunctionWithoutArraysIsToldOfTheFlag(t *testing.T) {
	_, err := start(t, python.Config{Target: inFile(t, "import torch\ndef attention(q, k, v): return torch.clone(v)")}, "torch")
	expectError(t, err, "pass --arrays torch")
}
