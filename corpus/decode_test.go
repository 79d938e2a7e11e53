package corpus_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nlpodyssey/safetensors"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
)

func TestMetadataAsPeopleWriteIt(t *testing.T) {
	window := func(left, right int) attn.Options {
		return attn.Options{Window: &attn.Window{left, right}, Align: attn.TopLeft}
	}
	for _, test := range []struct {
		meta metadata
		want attn.Options
	}{
		{metadata{"causal": "True", "align": "Bottom_Right"}, attn.Options{Causal: true, Align: attn.BottomRight}},
		{metadata{"Is Causal": " 1\r\n", "align": "'upper left'"}, attn.Options{Causal: true, Align: attn.TopLeft}},
		{metadata{"causal": "False", "scale": "None", "window": "null", "softcap": "0.0", "align": ""}, attn.Options{}},
		{metadata{"softmax_scale": "1.25E-1"}, attn.Options{Scale: new(0.125)}},
		{metadata{"scale": "np.float64(0.0)"}, attn.Options{Scale: new(0.0)}},
		{metadata{"scale": "0.5", "sm_scale": ".50"}, attn.Options{Scale: new(0.5)}},
		{metadata{"window": "(2, 0)", "align": "top-left"}, window(2, 0)},
		{metadata{"window_size": "[2, -1]", "align": "top-left"}, window(2, -1)},
		{metadata{"window": "(None, np.int64(3))", "align": "top-left"}, window(-1, 3)},
		{metadata{"window": "(-1, -1)"}, attn.Options{}},
		{metadata{"sliding_window": "None", "heads": "1", "conform_format": "1"}, attn.Options{}},
	} {
		c := must(corpus.Decode(serialize(t, qkv(nil), test.meta)))(t)
		if diff := cmp.Diff(test.want, c.Problem.Options); diff != "" {
			t.Errorf("%q (-want +got):\n%s", test.meta, diff)
		}
	}
}

func TestUnknownMetadataIsNamed(t *testing.T) {
	c := must(corpus.Decode(serialize(t, qkv(nil), metadata{"format": "pt", "seed": "-1"})))(t)
	if diff := cmp.Diff([]string{`ignored the metadata "format", "seed"`}, c.Notices); diff != "" {
		t.Error(diff)
	}
}

func TestTensorsAsPeopleSaveThem(t *testing.T) {
	want := plainProblem()
	want.Mask = attn.FromBools([]bool{true, false, true}, 1, 1, 1, 3)
	want.KeyPadding = attn.FromBools([]bool{false, false, true}, 1, 3)
	want.Bias = f32(1, 1, 2, 3)
	want.QOffset, want.KVLen = attn.FromInt32s([]int32{-1}, 1), attn.FromInt32s([]int32{2}, 1)
	want.ReturnLSE = true
	c := must(corpus.Decode(serialize(t, tensors{
		"Q": stored(f32(2, 4)), "key": stored(f32(1, 3, 4)), "Value": stored(f32(3, 2)),
		"mask":        integers(safetensors.U8, []uint8{1, 0, 1}, 3),
		"Key-Padding": integers(safetensors.I64, []int64{0, 0, 1}, 3),
		"bias":        stored(ramp(attn.F64, 2, 3)),
		"q_offset":    integers(safetensors.I8, []int8{-1}, 1),
		"kv_len":      integers(safetensors.I64, []int64{2}),
		"output":      stored(f32(2, 2)), "lse": stored(f32(2)),
	}, nil)))(t)
	if diff := cmp.Diff(&corpus.Case{Problem: want, Got: attn.Outputs{"out": f32(1, 1, 2, 2), "lse": f32(1, 1, 2)}}, c); diff != "" {
		t.Error(diff)
	}
}

func TestLayouts(t *testing.T) {
	want := &attn.Problem{Q: f32(1, 4, 2, 3), K: f32(1, 2, 5, 3), V: f32(1, 2, 5, 6), DOut: f32(1, 4, 2, 6)}
	outputs := attn.Outputs{"out": want.DOut, "dq": want.Q, "dk": want.K, "dv": want.V}
	for _, layout := range []attn.Layout{attn.BHLD, attn.BLHD, attn.BLD} {
		for dropped := range 2 {
			file := tensors{}
			add := func(name string, t *attn.Tensor) {
				t = layout.Arrange(t)
				file[name] = stored(t.Reshape(t.Shape[dropped:]...))
			}
			for name, t := range want.Inputs() {
				add(name, t)
			}
			for name, t := range outputs {
				add(name, t)
			}
			c := must(read(t, serialize(t, file, nil), corpus.Flags{"layout": string(layout), "heads": "4"}))(t)
			if diff := cmp.Diff([]any{want, outputs}, []any{c.Problem, c.Got}); diff != "" {
				t.Errorf("%s less %d axes:\n%s", layout, dropped, diff)
			}
		}
	}
}

func TestAmbiguityIsRefused(t *testing.T) {
	for _, test := range []struct {
		extra tensors
		meta  metadata
		flags corpus.Flags
		want  string
	}{
		{meta: metadata{"causal": "true"}, want: "Lq = 2 and Lk = 3 is ambiguous"},
		{meta: metadata{"causal": "-1"}, want: "true or false"},
		{meta: metadata{"causal": "true", "is_causal": "false"}, want: "contradicts"},
		{meta: metadata{"scale": "0,125"}, want: `scale is "0,125", and must be a number`},
		{meta: metadata{"scale": "nan"}, want: "finite"},
		{meta: metadata{"window": "4"}, want: "left,right"},
		{meta: metadata{"align": "left"}, want: "top-left or bottom-right"},
		{meta: metadata{"sliding_window": "4"}, want: `"sliding_window" might change the result`},
		{meta: metadata{"casual": "true"}, want: `"casual" might change the result`},
		{meta: metadata{"kv_len": "2"}, want: "integer tensor"},
		{meta: metadata{"conform_format": "2"}, extra: tensors{"new": stored(f32(1))}, want: "use a newer one"},
		{meta: metadata{"heads": "2"}, want: "give the layout"},
		{meta: metadata{"layout": "bld"}, want: "needs heads"},
		{meta: metadata{"must_reject": "true"}, want: "the problem is valid"},
		{meta: metadata{"before.0.causal": "true"}, want: "earlier call 0: the tensor q is missing"},
		{meta: metadata{"scale": "1"}, flags: corpus.Flags{"scale": "2"}, want: `--scale is "2", which contradicts the file, where scale is "1"`},
		{meta: metadata{"causal": "False"}, flags: corpus.Flags{"causal": "true"}, want: "contradicts"},
		{flags: corpus.Flags{"colour": "red"}, want: "not an option"},
		{extra: tensors{"attn_mask": stored(f32(2, 3))}, want: `unknown tensor "attn_mask"`},
		{extra: tensors{"query": stored(f32(2, 4))}, want: `"q" and "query" both mean q`},
		{extra: tensors{"mask": stored(f32(2, 3))}, want: "name it bias"},
		{extra: tensors{"mask": integers(safetensors.U8, []uint8{0, 1, 255}, 3)}, want: "other than 0 and 1"},
		{extra: tensors{"kv_len": integers(safetensors.I64, []int64{1<<32 + 1}, 1)}, want: "beyond 32 bits"},
		{extra: tensors{"q_offset": integers(safetensors.U64, []uint64{1<<64 - 1}, 1)}, want: "beyond 32 bits"},
		{extra: tensors{"bias": stored(attn.FromFloats(attn.F64, []float64{0.1}, 1))}, want: "bias is f64, and must be f32"},
		{extra: tensors{"q": integers(safetensors.I64, []int64{1, 2, 3, 4}, 1, 4)}, want: "q is not floating-point"},
		{extra: tensors{"q": view{safetensors.F32, []uint64{0, 1 << 62, 1 << 62}, nil}}, want: "too large"},
		{extra: tensors{"q": stored(f32(1, 1, 0, 4))}, want: "q is empty"},
		{extra: tensors{"k": stored(f32(1, 1, 3, 5))}, want: "axis 3 must be 4"},
		{extra: tensors{"k": stored(f32(3, 4))}, flags: corpus.Flags{"layout": "blhd"}, want: "no axis for the keys"},
	} {
		_, err := read(t, serialize(t, qkv(test.extra), test.meta), test.flags)
		wantError(t, err, test.want)
	}
}

func TestBrokenAndForeignFiles(t *testing.T) {
	good := serialize(t, qkv(nil), nil)
	for size := range good {
		_, err := corpus.Decode(good[:size])
		wantError(t, err, "truncated")
	}
	withHeader := func(header string) string {
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
	}
	for file, want := range map[string]string{
		string(good) + "\n":                               "goes on past",
		"PK\x03\x04 and the rest":                         "zip archive",
		"\x93NUMPY\x01\x00v\x00{'descr'":                  ".npy",
		"\x80\x04\x95 and the rest":                       "pickle",
		"version https://git-lfs.github.com/spec/v1\noid": "git lfs pull",
		`{"query":{"shape": [1]}}`:                        "not a safetensors file",
		"\x00\x00\x00\x10\x00\x00\x00\x00{}":              "header is too large",
		withHeader(`{"q":`):                               "header cannot be read",
		withHeader(`{}`):                                  "q is missing",
		withHeader(`{"q":{"dtype":"F8_E5M2","shape":[1],"data_offsets":[0,1]}}`) + "x":            "F8_E5M2",
		withHeader(`{"q":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}`) + "1234":             "damaged",
		withHeader(`{"q":{"dtype":"F32","shape":[9000000000],"data_offsets":[0,36000000000]}}`):   "too large",
		withHeader(`{"lm_head":{"dtype":"U8","shape":[900000000],"data_offsets":[0,900000000]}}`): "unknown tensor",
	} {
		_, err := corpus.Decode([]byte(file))
		wantError(t, err, want)
	}
}

func TestAnswer(t *testing.T) {
	half := tensors{"q": stored(ramp(attn.F16, 2, 4)), "k": stored(ramp(attn.F16, 3, 4)), "v": stored(ramp(attn.F16, 3, 2))}
	answer := func(name string, out *attn.Tensor) (attn.Outputs, error) {
		half[name] = stored(out)
		return must(corpus.Decode(serialize(t, half, nil)))(t).Answer()
	}
	_, err := answer("expected", ramp(attn.F64, 2, 2))
	wantError(t, err, `no "out" tensor`)
	_, err = answer("out", f32(4, 1))
	wantError(t, err, "call for [1 1 2 2]")
	_, err = answer("out", attn.FromFloats(attn.F32, []float64{0.1, 0, 0, 0}, 2, 2))
	wantError(t, err, "out is f32")
	if diff := cmp.Diff(attn.Outputs{"out": ramp(attn.F16, 1, 1, 2, 2)}, must(answer("out", f32(2, 2)))(t)); diff != "" {
		t.Error(diff)
	}
	_, err = answer("dq", f32(2, 4))
	wantError(t, err, "gradients need d_out")
}

func TestCast(t *testing.T) {
	c := &corpus.Case{Problem: plainProblem()}
	if err := c.Cast(attn.BF16); err != nil || !c.Problem.K.Equal(ramp(attn.BF16, 1, 1, 3, 4)) {
		t.Errorf("got k = %v and error %v", c.Problem.K, err)
	}
	c.Problem.V = attn.FromFloats(attn.F32, []float64{257}, 1)
	wantError(t, c.Cast(attn.BF16), "values that bf16 does not have")
}

func TestLoadWalksFolders(t *testing.T) {
	dir, data := t.TempDir(), serialize(t, qkv(nil), nil)
	first := write(t, filepath.Join(dir, "a.safetensors"), data)
	second := write(t, filepath.Join(dir, "deep", "a.safetensors"), data)
	write(t, filepath.Join(dir, "z.SafeTensors"), data)
	write(t, filepath.Join(dir, "._a.safetensors"), []byte("attributes"))
	write(t, filepath.Join(dir, "a.py"), nil)
	var names []string
	for _, c := range must(corpus.Load(dir, first))(t) {
		names = append(names, c.Name)
	}
	if want := []string{"a", filepath.ToSlash(second), "z"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}

	_, err := corpus.Load(t.TempDir())
	wantError(t, err, "holds no *.safetensors")
	if err := os.Truncate(first, 5<<30); err != nil {
		t.Fatal(err)
	}
	_, err = corpus.Load(dir)
	wantError(t, err, first+": the file is too large")
}
