package corpus_test

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nlpodyssey/safetensors"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
)

// tensors and metadata are a file as someone else's code would save it.
type (
	tensors  map[string]view
	metadata = map[string]string
)

type view struct {
	dtype safetensors.DType
	shape []uint64
	data  []byte
}

func (v view) DType() safetensors.DType { return v.dtype }
func (v view) Shape() []uint64          { return v.shape }
func (v view) Data() []byte             { return v.data }
func (v view) DataLen() uint64          { return uint64(len(v.data)) }

func stored(t *attn.Tensor) view {
	dtype, _ := safetensors.ParseDType(strings.ToUpper(string(t.DType)))
	v := view{dtype, []uint64{}, t.Data}
	for _, size := range t.Shape {
		v.shape = append(v.shape, uint64(size))
	}
	return v
}

func integers[N int8 | uint8 | int64 | uint64](dtype safetensors.DType, values []N, shape ...uint64) view {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return view{dtype, append([]uint64{}, shape...), data}
}

// ramp holds 0, 1, 2 and so on.
func ramp(dtype attn.DType, shape ...int) *attn.Tensor {
	values := make([]float64, attn.Zeros(dtype, shape...).Len())
	for i := range values {
		values[i] = float64(i)
	}
	return attn.FromFloats(dtype, values, shape...)
}

func f32(shape ...int) *attn.Tensor { return ramp(attn.F32, shape...) }

// qkv has one head of two queries and three keys, and then the extra tensors.
func qkv(extra tensors) tensors {
	all := tensors{"q": stored(f32(1, 1, 2, 4)), "k": stored(f32(1, 1, 3, 4)), "v": stored(f32(1, 1, 3, 2))}
	maps.Copy(all, extra)
	return all
}

func plainProblem() *attn.Problem {
	return &attn.Problem{Q: f32(1, 1, 2, 4), K: f32(1, 1, 3, 4), V: f32(1, 1, 3, 2)}
}

func serialize(t *testing.T, ts tensors, meta metadata) []byte {
	t.Helper()
	return must(safetensors.Serialize(ts, meta))(t)
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, data []byte, flags corpus.Flags) (c *corpus.Case, err error) {
	t.Helper()
	for c, err = range flags.Cases(write(t, filepath.Join(t.TempDir(), "case.safetensors"), data)) {
		break
	}
	return c, err
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
