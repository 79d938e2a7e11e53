package impl

import (
	"unsafe"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// halves are inputs in a 16-bit type. They are widened a tile at a time, so that
// decoding reads half the memory.
type halves struct {
	dtype         attn.DType
	q, k, v, bias []uint16
}

func halfKernels[F Float](dtype attn.DType) kernel.Half[F] {
	if dtype == attn.F16 {
		return kernel.Best[F]().F16
	}
	return kernel.Best[F]().BF16
}

// operand is an input that is stored either as F or in a half type.
type operand[F Float] struct {
	values []F
	bits   []uint16
	widen  func(dst []F, src []uint16)
}

func (o *operand[F]) present() bool { return len(o.values)+len(o.bits) > 0 }

// read fills dst with the elements from start on.
func (o *operand[F]) read(dst []F, start int) {
	if o.bits == nil {
		copy(dst, o.values[start:])
		return
	}
	o.widen(dst, o.bits[start:start+len(dst)])
}

// strides locate the elements of a four-axis array. A broadcast axis has stride 0.
type strides struct{ batch, head, row, column int }

func (s strides) at(b, h, i int) int { return b*s.batch + h*s.head + i*s.row }

func layoutStrides(layout attn.Layout, heads, rows, columns int) strides {
	if layout == attn.BLHD || layout == attn.BLD {
		return strides{heads * rows * columns, columns, heads * columns, 1}
	}
	return strides{heads * rows * columns, rows * columns, columns, 1}
}

func broadcastStrides(shape [4]int) strides {
	var steps [4]int
	for axis, step := 3, 1; axis >= 0; axis-- {
		if shape[axis] > 1 {
			steps[axis] = step
			step *= shape[axis]
		}
	}
	return strides{steps[0], steps[1], steps[2], steps[3]}
}

// rows is a matrix whose rows are contiguous and stride apart.
type rows[F Float] struct {
	data   []F
	stride int
}

func (r rows[F]) from(i int) rows[F] { return rows[F]{r.data[i*r.stride:], r.stride} }
func (r rows[F]) row(i, n int) []F   { return r.data[i*r.stride:][:n] }

// buffer is scratch memory that starts on a cache line, and only ever grows.
type buffer[T any] struct{ memory []T }

// take returns n elements, whose values are left over from earlier use.
func (b *buffer[T]) take(n int) []T {
	if n > len(b.memory) {
		b.grow(n)
	}
	return b.memory[:n]
}

func (b *buffer[T]) grow(n int) {
	const cacheLine = 64
	memory := make([]T, max(n, 2*len(b.memory))+cacheLine)
	gap := -uintptr(unsafe.Pointer(&memory[0])) % cacheLine
	b.memory = memory[gap/unsafe.Sizeof(memory[0]):]
}

func fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
