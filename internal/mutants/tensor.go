package mutants

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

var (
	negInf = float32(math.Inf(-1))
	nan    = float32(math.NaN())
)

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

func tabulate[T any](count int, at func(n int) T) []T {
	values := make([]T, count)
	for n := range values {
		values[n] = at(n)
	}
	return values
}

func fill[T any](values []T, x T) {
	for n := range values {
		values[n] = x
	}
}

func apply(values []float32, f func(x float32) float32) {
	for n, x := range values {
		values[n] = f(x)
	}
}

func multiply(values []float32, factor float32) {
	for n := range values {
		values[n] *= factor
	}
}

// edited returns a copy of a tensor, of any type, with its elements changed.
func edited(t *attn.Tensor, edit func(values []float32)) *attn.Tensor {
	values := t.Clone().Float32s()
	edit(values)
	return attn.FromFloats(t.DType, values, t.Shape...)
}

func mapped(t *attn.Tensor, f func(x float32) float32) *attn.Tensor {
	return edited(t, func(values []float32) { apply(values, f) })
}

func scaled(t *attn.Tensor, factor float64) *attn.Tensor {
	return mapped(t, func(x float32) float32 {
		if x == negInf {
			return x // a hidden key stays hidden
		}
		return float32(float64(x) * factor)
	})
}

func inverted(t *attn.Tensor) *attn.Tensor {
	return mapped(t, func(x float32) float32 { return 1 - x })
}

// reindexed makes position n of an axis hold what position from(n) did.
func reindexed(t *attn.Tensor, axis int, from func(n int) int) *attn.Tensor {
	return t.Take(axis, tabulate(t.Shape[axis], from))
}

func first(int) int { return 0 }

// swapAxes swaps the middle axes of a tensor of rank 4.
func swapAxes(t *attn.Tensor) *attn.Tensor { return attn.BLHD.Arrange(t) }

// transposed takes a tensor as a matrix whose rows are its last axis.
func transposed(t *attn.Tensor) *attn.Tensor {
	columns := t.Shape[len(t.Shape)-1]
	rows := t.Len() / columns
	return swapAxes(t.Reshape(1, rows, columns, 1)).Reshape(columns, rows)
}

// broadcastRow is the run of a mask's or bias's elements that a query reads.
func broadcastRow[T any](values []T, shape []int, at position) []T {
	index := (at.b%shape[0]*shape[1]+at.h%shape[1])*shape[2] + at.i%shape[2]
	return values[index*shape[3]:][:shape[3]]
}

func largestNorm(t *attn.Tensor) float64 {
	var largest float64
	for vector := range slices.Chunk(t.Float32s(), t.Shape[3]) {
		var squares float64
		for _, x := range vector {
			squares += float64(x) * float64(x)
		}
		largest = max(largest, squares)
	}
	return math.Sqrt(largest)
}

// toBits rounds to a significand of that many bits, with the range of f32.
func toBits(bits int) func(x float32) float32 {
	format := attn.F32.Format()
	format.Bits = bits
	return func(x float32) float32 { return float32(format.Round(float64(x))) }
}
