package screen

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
)

// Matrix holds true values and, if an engine can only have come near them, how
// far off its own may be.
type Matrix struct {
	Rows, Cols int
	Val        []float64
	Err        []float64 // nil when the engine was given Val itself
}

// Flatten reads a tensor as a matrix whose columns are its last axis.
func Flatten(t *attn.Tensor) Matrix {
	cols := t.Shape[len(t.Shape)-1]
	return Matrix{Rows: t.Len() / cols, Cols: cols, Val: t.Float64s()}
}

// Row returns the values in row i.
func (m Matrix) Row(i int) []float64 { return m.Val[i*m.Cols : (i+1)*m.Cols] }

// ErrAt is the error of one element.
func (m *Matrix) ErrAt(i, j int) float64 {
	if m.Err == nil {
		return 0
	}
	return m.Err[i*m.Cols+j]
}

// Block copies a rectangle.
func (m Matrix) Block(row, rows, col, cols int) Matrix {
	return m.remap(rows, cols, func(i, j int) int { return (row+i)*m.Cols + col + j })
}

// Transposed copies the matrix with its axes swapped.
func (m Matrix) Transposed() Matrix {
	return m.remap(m.Cols, m.Rows, func(i, j int) int { return j*m.Cols + i })
}

func (m Matrix) remap(rows, cols int, source func(i, j int) int) Matrix {
	pick := func(from []float64) []float64 {
		if from == nil {
			return nil
		}
		to := make([]float64, 0, rows*cols)
		for i := range rows {
			for j := range cols {
				to = append(to, from[source(i, j)])
			}
		}
		return to
	}
	return Matrix{rows, cols, pick(m.Val), pick(m.Err)}
}

// Head reads head h of batch b from a rank-4 tensor.
func Head(t *attn.Tensor, b, h int) Matrix { return Flatten(firstRows(t, b, h, t.Shape[2])) }

func firstRows(t *attn.Tensor, b, h, rows int) *attn.Tensor {
	rowSize := t.Shape[3] * t.DType.Size()
	start := (b*t.Shape[1] + h) * t.Shape[2] * rowSize
	return &attn.Tensor{DType: t.DType, Shape: []int{rows, t.Shape[3]}, Data: t.Data[start : start+rows*rowSize]}
}

// Cache reads one KV head of K or V, through the block table and up to the length.
func (s *Scene) Cache(t *attn.Tensor, b, kvHead int) Matrix {
	m := Matrix{Rows: s.Length(b), Cols: t.Shape[3]}
	table := s.Problem.BlockTable
	if table == nil {
		m.Val = Flatten(firstRows(t, b, kvHead, m.Rows)).Val
		return m
	}
	m.Val = make([]float64, 0, m.Rows*m.Cols)
	for first, slots := 0, t.Shape[2]; first < m.Rows; first += slots {
		page := table.Int32s()[b*table.Shape[1]+first/slots]
		m.Val = append(m.Val, Flatten(firstRows(t, int(page), kvHead, min(slots, m.Rows-first))).Val...)
	}
	return m
}

// Norm is a vector's length. Unlike floats.Norm it does not rescale, so it is quick and may overflow.
func Norm(x []float64) float64 { return math.Sqrt(floats.Dot(x, x)) }

// Finite reports whether no value is NaN or infinite.
func Finite(values ...float64) bool {
	for _, x := range values {
		if !(math.Abs(x) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}

// IsFinite reports whether a float tensor, if there is one, holds no NaN or infinity.
func IsFinite(t *attn.Tensor) bool {
	if t == nil {
		return true
	}
	// The exponent lies in an element's last 16 bits, and is all ones only for those values.
	words, step := t.Bits(), t.DType.Size()/2
	exponent := map[attn.DType]uint16{attn.F64: 0x7ff0, attn.F32: 0x7f80, attn.BF16: 0x7f80, attn.F16: 0x7c00}[t.DType]
	for at := step - 1; at < len(words); at += step {
		if words[at]&exponent == exponent {
			return false
		}
	}
	return true
}

// HasNonFinite reports whether an operand holds NaN or an infinity. Cache slots past
// the length do not count, nor does −∞ in a bias or a sink.
func (s *Scene) HasNonFinite() bool {
	p := s.Problem
	if !IsFinite(p.Q) || !IsFinite(p.X) || !IsFinite(p.WQKV) || !IsFinite(p.WOut) || s.HasPoisonedLogits() {
		return true
	}
	if IsFinite(p.K) && IsFinite(p.V) {
		return false
	}
	for n := range s.B * s.Hkv {
		if !Finite(s.Cache(p.K, n/s.Hkv, n%s.Hkv).Val...) || !Finite(s.Cache(p.V, n/s.Hkv, n%s.Hkv).Val...) {
			return true
		}
	}
	return false
}

// HasPoisonedLogits reports whether the bias or a sink holds NaN or +∞.
func (s *Scene) HasPoisonedLogits() bool {
	poison := func(x float64) bool { return !(x <= math.MaxFloat64) }
	return slices.ContainsFunc(s.bias, poison) || s.Problem.Sinks != nil && slices.ContainsFunc(s.Problem.Sinks.Float64s(), poison)
}
