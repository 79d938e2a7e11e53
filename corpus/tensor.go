package corpus

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/attnconform/attnconform/attn"
)

func storeTensor(t *attn.Tensor) (safetensors.TensorView, error) {
	dtype, err := safetensors.ParseDType(strings.ToUpper(string(t.DType)))
	if err != nil {
		return safetensors.TensorView{}, err
	}
	shape := make([]uint64, len(t.Shape))
	for axis, size := range t.Shape {
		shape[axis] = uint64(size)
	}
	return safetensors.NewTensorView(dtype, shape, t.Data)
}

// loadTensor copies a stored tensor. Integers of every width become I32.
func loadTensor(view safetensors.TensorView) (*attn.Tensor, error) {
	shape, span := make([]int, len(view.Shape())), 1.0
	for axis, size := range view.Shape() {
		shape[axis] = int(size)
		span *= float64(max(size, 1)) // an empty tensor has no data to bound its other axes
	}
	if span > maxFileSize {
		return nil, fmt.Errorf("shape %v is too large", view.Shape())
	}
	name := strings.ToLower(view.DType().String())
	if dtype := attn.DType(name); dtype.Size() > 0 {
		return attn.FromBytes(dtype, view.Data(), shape...)
	}
	width, signed := int(view.DType().Size()), name[0] == 'i'
	values := make([]int32, 0, len(view.Data())/width)
	for element := range slices.Chunk(view.Data(), width) {
		var word [8]byte
		copy(word[:], element)
		n := int64(binary.LittleEndian.Uint64(word[:]))
		if unused := 64 - 8*width; signed {
			n = n << unused >> unused
		}
		if n != int64(int32(n)) || n < 0 && !signed {
			return nil, fmt.Errorf("it is %s, and holds a value beyond 32 bits", name)
		}
		values = append(values, int32(n))
	}
	return attn.FromInt32s(values, shape...), nil
}

// castExactly returns t in another type if that changes no value, and else t.
func castExactly(t *attn.Tensor, dtype attn.DType) *attn.Tensor {
	if t == nil || t.DType == dtype {
		return t
	}
	values := t.Float64s()
	cast := attn.FromFloats(dtype, values, t.Shape...)
	same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
	if !slices.EqualFunc(values, cast.Float64s(), same) {
		return t
	}
	return cast
}

// asBool accepts a mask that was saved as integers.
func asBool(name string, t *attn.Tensor) (*attn.Tensor, error) {
	if t == nil {
		return nil, nil
	}
	if t.DType.IsFloat() {
		return nil, fmt.Errorf("%s is %s, which could be flags or an additive mask: save it as bool, or name it bias", name, t.DType)
	}
	if t = castExactly(t, attn.Bool); t.DType != attn.Bool {
		return nil, fmt.Errorf("%s holds integers other than 0 and 1: save it as bool", name)
	}
	return t, nil
}

// padAxes restores the leading axes that were left off.
func padAxes(t *attn.Tensor, rank int) *attn.Tensor {
	if t == nil || len(t.Shape) >= rank {
		return t
	}
	return t.Reshape(append(slices.Repeat([]int{1}, rank-len(t.Shape)), t.Shape...)...)
}

// trimAxes leaves off up to n leading axes of size 1.
func trimAxes(t *attn.Tensor, n int) *attn.Tensor {
	shape := t.Shape
	for ; n > 0 && len(shape) > 1 && shape[0] == 1; n-- {
		shape = shape[1:]
	}
	return t.Reshape(shape...)
}
