package simulate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simd"
)

// backward is the memory of a run's backward pass.
type backward struct {
	dOut                     screen.Matrix
	scaledK, rowsOfK, valueT simd.Packed // Kᵀ and K as that pass has them, and Vᵀ
	valueNorms               []float64
	deltas                   []float64
	dScores, left            simd.Rows
	right                    simd.Packed
	dk, dv                   columnSums
}

// columnSums is a gradient that is summed over rows, with a column for each key.
type columnSums struct {
	simd.Rows
	low, high []float64
}

// Sink takes the results of a run with gradients. An output lasts for the call.
type Sink interface {
	// Row takes a row of out or dq.
	Row(output string, r screen.Row, o Output)
	// Key takes a row of dk or dv.
	Key(output string, j int, o Output)
	// Scores takes a row's gradients of its scores, from a key on.
	Scores(r screen.Row, first int, o Output)
}

// PyTorch's CPU kernel keeps a gradient in the I/O type between tiles: of so many keys,
// and of so many queries.
const keyTile = 512

func queryTile(rows int) int {
	switch {
	case rows >= 768:
		return 256
	case rows >= 192:
		return 64
	}
	return 32
}

// BackwardRows makes one run that gives the out and dq of some rows.
func (h *Head) BackwardRows(number int, rows []screen.Row, to Sink) {
	r := h.start(number)
	r.prepareBackward()
	for block := range slices.Chunk(rows, rowsAtOnce) {
		if r.take(block) {
			r.differentiate(to)
		}
	}
}

// Backward makes one run, forward and backward, over every row.
func (h *Head) Backward(number int, to Sink) {
	r := h.start(number)
	r.prepareBackward()
	tile, swamped := queryTile(h.Lq), false
	every := (len(h.Q)*h.Lq/rowsAtOnce + checkpoints) / checkpoints
	for member, blocks := 0, 0; member < len(h.Q); member++ {
		for first := 0; first < h.Lq; first += rowsAtOnce {
			block := make([]screen.Row, min(rowsAtOnce, h.Lq-first))
			for n := range block {
				block[n] = screen.Row{B: h.Batch, H: h.KVHead*len(h.Q) + member, I: first + n}
			}
			if r.take(block) {
				r.differentiate(to)
				swamped = swamped || slices.ContainsFunc(r.rows, func(row row) bool { return row.swamped })
			}
			end := first + len(block)
			blocks++
			for _, sums := range []*columnSums{&r.dk, &r.dv} {
				if blocks%every == 0 {
					follow(sums.Data, sums.low, sums.high)
				}
				if h.Weights > 0 && end%tile == 0 || end == h.Lq {
					r.grid(r.dice.at(inOutput)).roundAll(sums.Data)
				}
			}
		}
	}
	r.emitColumns(to, attn.DK, &r.dk, h.D, swamped)
	r.emitColumns(to, attn.DV, &r.dv, h.Dv, swamped)
}

func (r *run) prepareBackward() {
	r.dOut = r.held(r.DOut, inDOut)
	for _, k := range []*simd.Packed{packColumns(&r.scaledK, r.k), packRows(&r.rowsOfK, r.k)} {
		r.enter(k.Values(), r.dice.at(inBackward), r.Operands > 0 || r.ScalesKBackward)
	}
	r.enter(packColumns(&r.valueT, r.v).Values(), r.dice.at(inV), false)
	r.valueNorms = norms(r.V)
	r.dk.reset(r.D, r.K.Rows)
	r.dv.reset(r.Dv, r.K.Rows)
}

func (s *columnSums) reset(width, keys int) {
	s.Reset(width, keys)
	s.low, s.high = simd.Zeros(s.low, len(s.Data)), simd.Zeros(s.high, len(s.Data))
}

func (r *run) emitColumns(to Sink, output string, sums *columnSums, width int, swamped bool) {
	follow(sums.Data, sums.low, sums.high)
	o := Output{make([]float64, width), make([]float64, width), swamped}
	for j := range r.K.Rows {
		for c := range width {
			at := c*sums.Stride + j
			o.Values[c], o.Drift[c] = sums.Data[at], r.drift(len(r.Q)*r.Lq, sums.high[at]-sums.low[at])
		}
		to.Key(output, j, o)
	}
}

// differentiate takes the current rows forward and back.
func (r *run) differentiate(to Sink) {
	r.deltas = r.deltas[:0]
	r.forward(func(at screen.Row, o Output) {
		to.Row(attn.Out, at, o)
		r.deltas = append(r.deltas, r.delta(&r.rows[len(r.deltas)], o.Values))
	})
	r.score(&r.scaledK, r.scale, true)
	r.multiply(&r.dScores, &r.valueT, r.Dv, func(row *row, dOut []float64) {
		copy(dOut, r.dOut.Row(r.Index(row.Row)))
		r.enter(dOut, r.dice.at(inDOut), false)
	})
	for n := range r.rows {
		r.flow(n, to)
	}
	r.addOuter(&r.dv, r.scores, r.Dv, func(row *row) []float64 { return r.dOut.Row(r.Index(row.Row)) })
	r.addOuter(&r.dk, r.dScores, r.D, func(row *row) []float64 { return r.q[row.H%len(r.q)].Row(row.I) })

	// Rounding at each checkpoint stands for the roundings between tiles, were there more of those.
	tiles := (r.span.End - r.span.First) / keyTile
	for first, end := range r.chunks {
		r.addChunk(r.dScores, &r.rowsOfK, first, end, r.D)
		for n := 0; r.Weights > 0 && n < end*tiles/(r.span.End-r.span.First)-first*tiles/(r.span.End-r.span.First); n++ {
			r.grid(r.dice.at(inParts).at(first + n)).roundAll(r.sums.Data)
		}
	}
	for n := range r.rows {
		row, at := &r.rows[n], n*r.sums.Stride
		dq, drift := r.sums.Row(n)[:r.D], r.high[at:][:r.D]
		r.grid(row.dice.at(inOutput).at(1)).roundAll(dq)
		for c := range drift {
			drift[c] = r.drift(row.keys, drift[c]-r.low[at+c])
		}
		to.Row(attn.DQ, row.Row, Output{dq, drift, row.swamped})
	}
}

// delta is Σ dO·o from the stored output.
func (r *run) delta(row *row, out []float64) float64 {
	d, dOut := row.dice.at(inBackward).at(inOutput), r.dOut.Row(r.Index(row.Row))
	delta := floats.Dot(dOut, out)
	spread := math.Sqrt(floats.Dot(dOut, dOut)*floats.Dot(out, out)) * (2 + float64(row.keys)/math.Sqrt(float64(r.Dv)))
	delta += r.Sum*spread*d.at(0).signed() + (r.Sum*float64(row.keys+r.Dv)+r.lseError(row)+r.Product)/2*delta*d.at(1).signed()
	if r.Weights > 0 {
		stored := r.grid(d.at(2))
		return stored.round(delta)
	}
	return delta
}

// flow turns row n of r.scores into its weights, and of r.dScores from dO·v into the gradient of q·k.
func (r *run) flow(n int, to Sink) {
	row, weights, flows := &r.rows[n], r.scores.Row(n), r.dScores.Row(n)
	if row.keys == 0 || row.swamped {
		clear(weights)
		clear(flows)
		to.Scores(row.Row, r.span.First, Output{Swamped: row.swamped})
		return
	}
	d, dOut := row.dice.at(inBackward).at(inWeights), r.dOut.Row(r.Index(row.Row))
	simd.Exp(weights, row.lse+(r.lseError(row)+r.Sum*float64(row.keys))/2*d.at(0).signed())
	noise, shrink := 2*r.Sum*screen.Norm(dOut), 1+float64(r.Dv)*r.Sum*d.at(1).signed()
	clear(flows[r.span.End-r.span.First:]) // the last tile reaches past the span
	flows = flows[:r.span.End-r.span.First]
	for j, x := range flows {
		flows[j] = x*shrink + noise*r.valueNorms[r.span.First+j]*(d.of(x)+d.of(float64(j+1)))
	}
	if r.Weights > 0 {
		r.grid(d.at(2)).roundAll(flows)
	}
	r.drop(row, flows)
	r.throughSoftmax(row, weights, flows, r.deltas[n], d.at(3))
	to.Scores(row.Row, r.span.First, Output{Values: flows})
	r.throughCap(row, flows, d.at(4))

	// Kernels round before they scale, after it, or between the cap's two factors.
	before := min(1, math.Abs(r.Scale)) / max(1, r.Problem.Softcap)
	for k := range r.Weights + min(r.Scores, 1) {
		r.grid(d.at(5).at(k)).scaled(before).roundAll(flows)
	}
	r.enter(flows, d.at(6), false)
	floats.Scale(r.scale, flows)
	r.drop(row, weights)
	r.roundWeights(weights, d.at(7))
}

// throughSoftmax turns dP into dS. Its terms should sum to zero, and autograd sends what
// they leave over to whichever key gave a running maximum.
func (r *run) throughSoftmax(row *row, weights, flows []float64, delta float64, d dice) {
	heaviest, keys := simd.Max(weights), float64(row.keys)
	// A softmax that is written out stores each weight and each term of Δ over the total, and each dS.
	overTotal, stored := r.grid(d.at(0)).scaled(heaviest), r.grid(d.at(1))
	var squares, deltaError, leftOver float64
	for j, x := range flows {
		term := weights[j] * x
		if squares += term * term; r.Scores > 0 {
			flow := term - weights[j]*delta
			deltaError, leftOver = deltaError+overTotal.round(overTotal.round(weights[j])*x)-term, leftOver+stored.round(flow)-flow
		}
	}
	terms := math.Abs(delta) + math.Sqrt(squares)
	leftOver = math.Abs(leftOver) + math.Abs(deltaError) + float64(r.Weights)*r.IO.Roundoff()*terms
	nearTop := heaviest * math.Exp(-2*float64(r.Scores)*r.IO.Roundoff()*math.Abs(row.top))
	for j, x := range flows {
		residue := r.Sum * terms * (2 + keys*weights[j]) * min(1, keys*weights[j])
		if weights[j] >= nearTop && r.Scores > 0 {
			residue += leftOver
		}
		flows[j] = weights[j]*(x-delta-deltaError) + residue*d.of(float64(j+1))
	}
}

func (r *run) throughCap(row *row, flows []float64, d dice) {
	softcap, q := r.Problem.Softcap, r.Q[row.H%len(r.Q)].Row(row.I)
	for j := 0; j < len(flows) && softcap > 0; j++ {
		if flows[j] == 0 {
			continue
		}
		key, narrow := r.span.First+j, float64(min(1, r.Scores+r.Operands))
		if r.ScalesKBackward {
			narrow = 1
		}
		x := r.Scale * floats.Dot(q, r.K.Row(key))
		x += (narrow*r.IO.Roundoff()*(math.Abs(x)+row.norm*r.keyNorms[key]/math.Sqrt(float64(r.D))) + 4*r.Sum*row.norm*r.keyNorms[key]) * d.of(x)
		// The slope is taken from the tanh, so near the cap it is mostly that tanh's error.
		tanh := math.Tanh(x / softcap)
		tanh += (8*r.Sum + (r.Tanh+float64(min(1, r.Scores))*r.IO.Roundoff())*math.Abs(tanh)) * d.at(0).of(x)
		flows[j] *= 1 - tanh*tanh
	}
}

// addOuter adds, for each current row, its vector times its weight for each key.
func (r *run) addOuter(sums *columnSums, weights simd.Rows, width int, vector func(*row) []float64) {
	r.left.Reset(width, len(r.rows))
	r.right.Reset(len(r.rows), weights.Stride)
	for n := range r.rows {
		r.right.SetRow(n, 0, weights.Row(n))
		for c, x := range vector(&r.rows[n]) {
			r.left.Row(c)[n] = x
		}
	}
	r.enter(r.left.Data, r.dice.at(inQ), r.Operands > 0 && sums == &r.dk)
	simd.AddProduct(simd.Rows{Data: sums.Data[r.span.First:], Stride: sums.Stride}, r.left, &r.right, simd.Range{End: len(r.rows)}, simd.Range{End: weights.Stride})
}
