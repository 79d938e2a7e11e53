package mutants

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// A span is the keys from lo up to, but not including, hi.
type span struct{ lo, hi int }

// pieces cuts a span at each multiple of size. Zero leaves it whole.
func (s span) pieces(size int) []span {
	var pieces []span
	for size > 0 && roundUp(s.lo+1, size) < s.hi {
		pieces = append(pieces, span{s.lo, roundUp(s.lo+1, size)})
		s.lo = roundUp(s.lo+1, size)
	}
	return append(pieces, s)
}

// A row is the emulator's view of one query. Its buffers serve each query in turn.
type row struct {
	*call
	position
	format attn.Format
	unit   float32 // of the scores: 1, or log₂e for a kernel that works in base 2

	queries, keys, values, biases []float32 // the whole tensors
	q, k, v, bias                 []float32 // what this query reads

	reach                   span // the keys that the kernel reads
	visible, kept           []bool
	scores, slopes, weights []float32
	scratch                 []float32 // for hooks; starts as −Inf
}

func newRow(c *call) *row {
	r := &row{
		call: c, format: c.DType().Format(), unit: 1,
		queries: c.Q.Float32s(), keys: c.K.Float32s(), values: c.V.Float32s(),
		visible: make([]bool, c.Lk), kept: make([]bool, c.Lk),
		scores: make([]float32, c.Lk), weights: make([]float32, c.Lk),
		slopes: slices.Repeat([]float32{1}, c.Lk), scratch: slices.Repeat([]float32{negInf}, c.Lk),
	}
	if hasBias(c) {
		r.biases = c.Bias.Float32s()
	}
	return r
}

func (r *row) moveTo(at position) {
	r.position, r.q = at, r.queries[at.index*r.D:][:r.D]
	r.k, r.v = r.headOf(r.keys, r.D), r.headOf(r.values, r.Dv)

	band := r.band(at)
	clear(r.visible)
	fill(r.visible[band.lo:band.hi], true)
	if r.Mask != nil {
		hideWhere(r.visible, band, broadcastRow(r.Mask.Bools(), r.Mask.Shape, at), false)
	}
	if r.KeyPadding != nil {
		hideWhere(r.visible, band, r.KeyPadding.Bools()[at.b*r.Lk:][:r.Lk], true)
	}
	if r.Bias != nil {
		r.bias = broadcastRow(r.biases, r.Bias.Shape, at)
		hideWhere(r.visible, band, r.bias, negInf)
	}
}

func hideWhere[T comparable](visible []bool, keys span, marks []T, hidden T) {
	for j := keys.lo; j < keys.hi; j++ {
		visible[j] = visible[j] && marks[min(j, len(marks)-1)] != hidden
	}
}

// headOf returns this query's KV head of a tensor shaped as k or v.
func (r *row) headOf(tensor []float32, width int) []float32 {
	return tensor[r.kvHead(r.position)*r.Lk*width:][:r.Lk*width]
}

func (r *row) isEmpty() bool { return !slices.Contains(r.visible, true) }

// narrow rounds to the problem's dtype.
func (r *row) narrow(x float32) float32 { return float32(r.format.Round(float64(x))) }

func (r *row) live() []float32 { return r.scores[r.reach.lo:r.reach.hi] }

// A stage is one step from dot products to the scores that the softmax takes.
type stage func(r *row)

func scaleScores(r *row) { multiply(r.live(), float32(r.scale())*r.unit) }

func capScores(r *row) { capWith(math.Tanh)(r) }

func capWith(tanh func(float64) float64) stage {
	return func(r *row) {
		limit := float32(r.Softcap) * r.unit
		for j := r.reach.lo; j < r.reach.hi && limit != 0; j++ {
			t := float32(tanh(float64(r.scores[j] / limit)))
			r.scores[j], r.slopes[j] = limit*t, 1-t*t
		}
	}
}

func addBias(r *row) {
	for j := r.reach.lo; j < r.reach.hi && r.bias != nil; j++ {
		r.scores[j] += r.bias[min(j, len(r.bias)-1)] * r.unit
	}
}

var maskScores = maskWith(negInf)

// maskWith sets each hidden score to a value.
func maskWith(value float32) stage {
	return func(r *row) {
		for j := r.reach.lo; j < r.reach.hi; j++ {
			if !r.visible[j] {
				r.scores[j] = value
			}
		}
	}
}

func narrowScores(r *row) { apply(r.live(), r.narrow) }

func clampScores(limit float32) stage {
	return func(r *row) { apply(r.live(), func(x float32) float32 { return min(max(x, -limit), limit) }) }
}
