// Package simulate computes attention in float64 with a real rounding at each place where
// a precision allows one. Its errors show what allowed rounding does to given inputs.
// docs/simulation.md gives the model and the reasoning.
package simulate

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simd"
)

// Margin is how many times the largest simulated error an engine's may be.
const Margin = 4

// Head is one KV head, and the query heads that read it.
type Head struct {
	*screen.Scene
	budget.Roundings
	Batch, KVHead    int
	Q                []screen.Matrix // one for each head of the group
	K, V             screen.Matrix
	PackedK, PackedV *simd.Packed  // Kᵀ and V
	DOut             screen.Matrix // every row of the problem, if it has gradients
	Sinks            []float64
	Keep             []bool // the weights that dropout kept, if it acts

	scratch run
}

// run is one simulated pass, and the memory that it works in.
type run struct {
	*Head
	number int
	dice   dice

	q    []screen.Matrix // as the engine holds them
	k, v screen.Matrix
	// What enters the products: Kᵀ and V, or where they are rounded on the way, the copies.
	keys, values     *simd.Packed
	copyK, copyV     simd.Packed
	scale            float64
	keyNorms         []float64
	a, exact, scores simd.Rows
	sums             simd.Rows
	low, high, base  []float64
	rows             []row
	span             simd.Range
	backward
}

// row is what a run knows of one query.
type row struct {
	screen.Row
	dice      dice
	keys      int
	top, lse  float64
	norm      float64 // of q, times the scale
	swamped   bool    // its scores err so much that a few runs may miss the worst
	partShare float64 // the weight of its keys since the last cut
}

// The places that round, each with dice of its own.
const (
	inQ = iota
	inK
	inV
	inDOut
	inScale
	inScores
	inWeights
	inParts
	inOutput
	inBackward
	inRows
)

// So many rows share one pass over K and V.
const rowsAtOnce = 16

func (h *Head) start(number int) *run {
	r := &h.scratch
	r.Head, r.number, r.dice = h, number, dice(number).at(h.Batch*h.Hkv+h.KVHead)
	if r.keyNorms == nil {
		r.keyNorms = norms(h.K)
	}
	r.q, r.k, r.v = r.q[:0], r.held(h.K, inK), r.held(h.V, inV)
	for _, q := range h.Q {
		r.q = append(r.q, r.held(q, inQ))
	}
	r.keys, r.values, r.scale = h.PackedK, h.PackedV, h.Scale
	if h.Operands > 0 || h.Product > 0 || h.K.Err != nil {
		r.keys = packColumns(&r.copyK, r.k)
		r.enter(r.keys.Values(), r.dice.at(inK), h.Operands > 0)
	}
	if h.Product > 0 || h.V.Err != nil {
		r.values = packRows(&r.copyV, r.v)
		r.enter(r.values.Values(), r.dice.at(inV), false)
	}
	// Whatever Q and K do not take of the roundings goes to the scale.
	for n := range min(h.Operands, max(1, h.Operands-2)) {
		r.scale *= 1 + h.IO.Roundoff()*r.dice.at(inScale).at(n).signed()
	}
	r.scale *= 1 + h.Product*r.dice.at(inScale).signed() // tf32 cuts every operand toward zero
	return r
}

// held is an operand as the engine has it: a layer's are off by their projection's error.
func (r *run) held(m screen.Matrix, place int) screen.Matrix {
	if m.Err == nil {
		return m
	}
	moved, d := screen.Matrix{Rows: m.Rows, Cols: m.Cols, Val: slices.Clone(m.Val)}, r.dice.at(place)
	for at, x := range moved.Val {
		moved.Val[at] += m.Err[at] * d.of(x)
	}
	return moved
}

// enter rounds an operand as it enters a product, and first if it is scaled in the I/O type.
func (r *run) enter(values []float64, d dice, prescaled bool) {
	if prescaled {
		r.grid(d.at(0)).scaled(min(1, math.Abs(r.Scale))).roundAll(values)
	}
	for at := 0; at < len(values) && r.Product > 0; at++ {
		values[at] *= 1 + r.Product*d.at(1).of(values[at])
	}
}

func packColumns(to *simd.Packed, m screen.Matrix) *simd.Packed {
	to.Reset(m.Cols, m.Rows)
	for j := range m.Rows {
		to.SetColumn(j, m.Row(j))
	}
	return to
}

func packRows(to *simd.Packed, m screen.Matrix) *simd.Packed {
	to.Reset(m.Rows, m.Cols)
	for j := range m.Rows {
		to.SetRow(j, 0, m.Row(j))
	}
	return to
}

func norms(m screen.Matrix) []float64 {
	lengths := make([]float64, m.Rows)
	for j := range lengths {
		lengths[j] = screen.Norm(m.Row(j))
	}
	return lengths
}

// take makes some rows the current ones, and reports whether any can see a key.
func (r *run) take(rows []screen.Row) bool {
	r.rows, r.span = r.rows[:0], simd.Range{First: r.K.Rows}
	for _, at := range rows {
		q := r.Q[at.H%len(r.Q)].Row(at.I)
		r.rows = append(r.rows, row{Row: at, dice: r.dice.at(inRows).at(r.Index(at)), norm: math.Abs(r.Scale) * screen.Norm(q)})
		r.span.Cover(r.Span(at))
	}
	return r.span.First < r.span.End
}

// multiply sets to the products of one vector for each row with the columns in the span.
func (r *run) multiply(to *simd.Rows, by *simd.Packed, width int, vector func(*row, []float64)) {
	r.a.Reset(len(r.rows), width)
	for n := range r.rows {
		vector(&r.rows[n], r.a.Row(n)[:width])
	}
	to.Reset(len(r.rows), r.span.End-r.span.First)
	simd.AddProduct(*to, r.a, by, simd.Range{End: width}, r.span)
}

// A sum over keys is looked at in so many places, for its range and as the ends of its parts.
const checkpoints = 16

// chunks cuts the span at the checkpoints, as positions within it.
func (r *run) chunks(yield func(first, end int) bool) {
	width := r.span.End - r.span.First
	step := (width + checkpoints - 1) / checkpoints
	for first := 0; first < width; first += step {
		if !yield(first, min(first+step, width)) {
			return
		}
	}
}

// addChunk adds the terms of some keys to r.sums, and follows each sum's range.
func (r *run) addChunk(weights simd.Rows, by *simd.Packed, first, end, width int) {
	if first == 0 {
		r.sums.Reset(len(r.rows), width)
		r.low, r.high = simd.Zeros(r.low, len(r.sums.Data)), simd.Zeros(r.high, len(r.sums.Data))
	}
	weights.Data = weights.Data[first:]
	simd.AddProduct(r.sums, weights, by, simd.Range{First: r.span.First + first, End: r.span.First + end}, simd.Range{End: width})
	follow(r.sums.Data, r.low, r.high)
}

func follow(sums, low, high []float64) {
	for at, x := range sums {
		if x < low[at] {
			low[at] = x
		} else if x > high[at] {
			high[at] = x
		}
	}
}

// drift is the simulation's share of what a sum of n terms can lose when every addition
// errs the same way. swing is its highest partial sum less its lowest.
func (r *run) drift(n int, swing float64) float64 {
	return (2*r.Sum*float64(n) + 2*r.Product) * swing / Margin
}
