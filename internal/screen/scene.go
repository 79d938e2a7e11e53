// Package screen reads a problem in float64: which keys a row sees, and each
// head's matrices. The judge, the generators and the diagnosis all work from it.
package screen

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// Scene is a valid BHLD problem, ready to be read row by row.
type Scene struct {
	attn.Dims
	Problem *attn.Problem
	Scale   float64

	bias []float64
}

// New reads a valid problem.
func New(p *attn.Problem) *Scene {
	s := &Scene{Dims: p.Dims(), Problem: p}
	s.Scale = 1 / math.Sqrt(float64(s.D))
	if p.Scale != nil {
		s.Scale = *p.Scale
	}
	if p.Bias != nil {
		s.bias = p.Bias.Float64s()
	}
	return s
}

// Row names one query.
type Row struct{ B, H, I int }

// Rows yields every row, in the order of the output.
func (s *Scene) Rows(yield func(Row) bool) {
	for n := range s.B * s.Hq * s.Lq {
		if !yield(s.RowAt(n)) {
			return
		}
	}
}

// Index is the row's place in the order of the output.
func (s *Scene) Index(r Row) int { return (r.B*s.Hq+r.H)*s.Lq + r.I }

// RowAt is the inverse of [Scene.Index].
func (s *Scene) RowAt(n int) Row { return Row{n / (s.Hq * s.Lq), n / s.Lq % s.Hq, n % s.Lq} }

// OutputRow is the row of the flattened output that holds r. A layer's holds every head.
func (s *Scene) OutputRow(r Row) int {
	if s.Problem.IsLayer() {
		return r.B*s.Lq + r.I
	}
	return s.Index(r)
}

// KVHead is the KV head that query head h reads.
func (s *Scene) KVHead(h int) int { return h / (s.Hq / s.Hkv) }

// Length is the number of keys in use in batch b.
func (s *Scene) Length(b int) int {
	if s.Problem.KVLen != nil {
		return int(s.Problem.KVLen.Int32s()[b])
	}
	return s.Lk
}

// Diagonal is the key position of a row.
func (s *Scene) Diagonal(r Row) int {
	switch p := s.Problem; {
	case p.QOffset != nil:
		return r.I + int(p.QOffset.Int32s()[r.B])
	case p.Align == attn.BottomRight:
		return r.I + s.Length(r.B) - s.Lq
	}
	return r.I
}

// Span is the run of keys that causality, the window and the length allow.
func (s *Scene) Span(r Row) (first, end int) {
	diagonal := s.Diagonal(r)
	end = s.Length(r.B)
	if s.Problem.Causal {
		end = min(end, diagonal+1)
	}
	if w := s.Problem.Window; w != nil {
		if w[0] >= 0 {
			first = max(0, diagonal-w[0])
		}
		if w[1] >= 0 {
			end = min(end, diagonal+w[1]+1)
		}
	}
	return first, end
}

// Keys yields the keys that a row sees, each with its bias.
func (s *Scene) Keys(r Row) func(yield func(j int, bias float64) bool) {
	return func(yield func(int, float64) bool) {
		p := s.Problem
		maskAt, maskStep := Locate(p.Mask, r)
		biasAt, biasStep := Locate(p.Bias, r)
		first, end := s.Span(r)
		for j := first; j < end; j++ {
			bias := 0.0
			if p.Bias != nil {
				bias = s.bias[biasAt+j*biasStep]
			}
			hidden := bias < -math.MaxFloat64 ||
				p.Mask != nil && p.Mask.Data[maskAt+j*maskStep] == 0 ||
				p.KeyPadding != nil && p.KeyPadding.Data[r.B*s.Lk+j] != 0
			if !hidden && !yield(j, bias) {
				return
			}
		}
	}
}

// IsEmpty reports whether a row sees no key.
func (s *Scene) IsEmpty(r Row) bool {
	for range s.Keys(r) {
		return false
	}
	return true
}

// FirstEmptyRow finds a row that sees no key.
func (s *Scene) FirstEmptyRow() (Row, bool) {
	for r := range s.Rows {
		if s.IsEmpty(r) {
			return r, true
		}
	}
	return Row{}, false
}

// HasEmptyRow reports whether any row of a valid problem sees no key.
func HasEmptyRow(p *attn.Problem) bool {
	_, found := New(p).FirstEmptyRow()
	return found
}

// Locate finds a row in a broadcast tensor: key j is at start + j·step.
func Locate(t *attn.Tensor, r Row) (start, step int) {
	if t == nil {
		return 0, 0
	}
	s := t.Shape
	return ((r.B%s[0]*s[1]+r.H%s[1])*s[2] + r.I%s[2]) * s[3], min(1, s[3]-1)
}
