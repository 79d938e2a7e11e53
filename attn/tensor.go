package attn

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/x448/float16"
)

// Tensor is a dense row-major array of little-endian elements.
//
// The typed accessors return the tensor's own memory when it already has that
// type, so treat what they return from an input as read-only.
type Tensor struct {
	DType DType
	Shape []int
	Data  []byte
}

// Zeros allocates a tensor.
func Zeros(dtype DType, shape ...int) *Tensor {
	size := count(shape) * dtype.Size()
	words := make([]uint64, (size+7)/8) // aligned for every typed view
	return &Tensor{dtype, slices.Clone(shape), recast[byte](words)[:size]}
}

// FromBytes copies raw little-endian elements into a tensor.
func FromBytes(dtype DType, data []byte, shape ...int) (*Tensor, error) {
	if err := (&Tensor{dtype, shape, data}).check(); err != nil {
		return nil, err
	}
	t := Zeros(dtype, shape...)
	copy(t.Data, data)
	return t, nil
}

// FromFloats converts values to dtype, rounding each once.
// It panics if their number does not fit the shape.
func FromFloats[F float32 | float64](dtype DType, values []F, shape ...int) *Tensor {
	if len(values) != count(shape) {
		panic(fmt.Sprintf("attn: %d values do not fill shape %v", len(values), shape))
	}
	t := Zeros(dtype, shape...)
	switch dtype {
	case F64:
		convert(recast[float64](t.Data), values)
	case F32:
		convert(recast[float32](t.Data), values)
	case I32:
		convert(recast[int32](t.Data), values)
	case F16:
		format, bits := dtype.Format(), t.Bits()
		for i, x := range values {
			bits[i] = float16.Fromfloat32(float32(format.Round(float64(x)))).Bits()
		}
	case BF16:
		format, bits := dtype.Format(), t.Bits()
		for i, x := range values {
			bits[i] = uint16(math.Float32bits(float32(format.Round(float64(x)))) >> 16)
		}
	case Bool:
		for i, x := range values {
			if x != 0 {
				t.Data[i] = 1
			}
		}
	}
	return t
}

// FromBools wraps values, without copying them, as a Bool tensor.
func FromBools(values []bool, shape ...int) *Tensor {
	return &Tensor{Bool, slices.Clone(shape), recast[byte](values)}
}

// FromInt32s wraps values, without copying them, as an I32 tensor.
func FromInt32s(values []int32, shape ...int) *Tensor {
	return &Tensor{I32, slices.Clone(shape), recast[byte](values)}
}

// Len is the number of elements.
func (t *Tensor) Len() int { return count(t.Shape) }

// Float64s returns the elements of a tensor of any type, exactly.
func (t *Tensor) Float64s() []float64 {
	if t.DType == F64 {
		return recast[float64](t.Data)
	}
	return floats[float64](t)
}

// Float32s returns the elements of a tensor of any type.
func (t *Tensor) Float32s() []float32 {
	if t.DType == F32 {
		return recast[float32](t.Data)
	}
	return floats[float32](t)
}

// Bits returns the elements of an F16 or BF16 tensor as stored.
func (t *Tensor) Bits() []uint16 { return recast[uint16](t.Data) }

// Bools returns the elements of a Bool tensor.
func (t *Tensor) Bools() []bool { return recast[bool](t.Data) }

// Int32s returns the elements of an I32 tensor.
func (t *Tensor) Int32s() []int32 { return recast[int32](t.Data) }

// Clone returns a deep copy. The clone of nil is nil.
func (t *Tensor) Clone() *Tensor {
	if t == nil {
		return nil
	}
	clone := Zeros(t.DType, t.Shape...)
	copy(clone.Data, t.Data)
	return clone
}

// Equal reports whether two tensors have the same type, shape and bits.
func (t *Tensor) Equal(other *Tensor) bool {
	if t == nil || other == nil {
		return t == other
	}
	return t.DType == other.DType && slices.Equal(t.Shape, other.Shape) && bytes.Equal(t.Data, other.Data)
}

// Reshape returns the same memory under another shape.
func (t *Tensor) Reshape(shape ...int) *Tensor { return &Tensor{t.DType, shape, t.Data} }

// Take returns a copy that holds the given positions of one axis, in order.
func (t *Tensor) Take(axis int, positions []int) *Tensor {
	shape := slices.Clone(t.Shape)
	shape[axis] = len(positions)
	taken := Zeros(t.DType, shape...)
	run := count(t.Shape[axis+1:]) * t.DType.Size()
	rest := taken.Data
	for outer := range count(t.Shape[:axis]) {
		for _, position := range positions {
			start := (outer*t.Shape[axis] + position) * run
			rest = rest[copy(rest, t.Data[start:start+run]):]
		}
	}
	return taken
}

// String gives the type and shape, as in "f32[1 2 3 4]".
func (t *Tensor) String() string { return fmt.Sprintf("%s%v", t.DType, t.Shape) }

func (t *Tensor) check() error {
	if t.DType.Size() == 0 {
		return fmt.Errorf("unknown element type %q", t.DType)
	}
	size := float64(t.DType.Size()) // a float cannot wrap round to a plausible size
	for _, n := range t.Shape {
		if n < 0 {
			return fmt.Errorf("shape %v has a negative axis", t.Shape)
		}
		size *= float64(n)
	}
	if size != float64(len(t.Data)) {
		return fmt.Errorf("%v needs %.0f bytes, and has %d", t, size, len(t.Data))
	}
	if t.DType == Bool && slices.ContainsFunc(t.Data, func(b byte) bool { return b > 1 }) {
		return fmt.Errorf("%v holds bytes other than 0 and 1", t)
	}
	return nil
}

func floats[F float32 | float64](t *Tensor) []F {
	values := make([]F, t.Len())
	switch t.DType {
	case F64:
		convert(values, recast[float64](t.Data))
	case F32:
		convert(values, recast[float32](t.Data))
	case I32:
		convert(values, t.Int32s())
	case Bool:
		convert(values, t.Data)
	case F16:
		for i, bits := range t.Bits() {
			values[i] = F(float16.Frombits(bits).Float32())
		}
	case BF16:
		for i, bits := range t.Bits() {
			values[i] = F(math.Float32frombits(uint32(bits) << 16))
		}
	}
	return values
}

func convert[To, From float32 | float64 | int32 | byte](to []To, from []From) {
	for i, x := range from {
		to[i] = To(x)
	}
}

func recast[To, From any](from []From) []To {
	if len(from) == 0 {
		return nil
	}
	var to To
	n := uintptr(len(from)) * unsafe.Sizeof(from[0]) / unsafe.Sizeof(to)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), n)
}

func count(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}
