package simulate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simd"
)

// Output is one row of a run's result.
type Output struct {
	Values []float64
	// Drift is to be added to each value's error, whichever way that points.
	Drift []float64
	// Swamped is set when rounding moves the scores so far that the run is no guide to the worst.
	Swamped bool
}

// Forward makes one run over some rows. An output lasts for the call to visit.
func (h *Head) Forward(number int, rows []screen.Row, visit func(screen.Row, Output)) {
	r := h.start(number)
	for block := range slices.Chunk(rows, rowsAtOnce) {
		if r.take(block) {
			r.forward(visit)
		}
	}
}

func (r *run) forward(visit func(screen.Row, Output)) {
	r.score(r.keys, r.scale, false)
	for n := range r.rows {
		r.normalise(&r.rows[n], r.scores.Row(n))
	}
	r.mix()
	for n := range r.rows {
		row, at := &r.rows[n], n*r.sums.Stride
		out, drift := r.sums.Row(n)[:r.Dv], r.high[at:][:r.Dv]
		r.grid(row.dice.at(inOutput)).roundAll(out)
		for c := range drift {
			swing := drift[c] - r.low[at+c]
			drift[c] = r.drift(row.keys, swing) + r.lseError(row)*swing/Margin
		}
		visit(row.Row, Output{out, drift, row.swamped})
	}
}

// lseError is the relative error of weights that are normalised through a log-sum-exp.
func (r *run) lseError(row *row) float64 {
	if row.keys == 0 {
		return 0
	}
	return 2*r.Sum*(math.Abs(row.top)+math.Log(float64(row.keys))) + 2*r.Exp
}

const (
	// Errors in the scores act through exp. Above this they are far from linear, and the
	// engine's own may fall on a key that no run happened to favour.
	largestScoreError = 0.25
	// A key so far below the top has no weight in f32.
	weightless = -90
)

// score sets r.scores to the rows' final scores, −∞ where a key is hidden. Unless they are
// for the backward pass, a shift of a whole row does no harm.
func (r *run) score(keys *simd.Packed, scale float64, backward bool) {
	r.multiply(&r.scores, keys, r.D, func(row *row, q []float64) {
		copy(q, r.q[row.H%len(r.q)].Row(row.I))
		r.enter(q, r.dice.at(inQ), r.Operands > 0)
		floats.Scale(scale, q)
	})
	if keys == r.PackedK && r.Q[0].Err == nil {
		r.exact.Data, r.exact.Stride = append(r.exact.Data[:0], r.scores.Data...), r.scores.Stride
	} else {
		r.multiply(&r.exact, r.PackedK, r.D, func(row *row, q []float64) { floats.ScaleTo(q, r.Scale, r.Q[row.H%len(r.Q)].Row(row.I)) })
	}
	for n := range r.rows {
		row, scores, exact := &r.rows[n], r.scores.Row(n), r.exact.Row(n)
		r.finishScores(row, scores, exact, backward)
		top := simd.Max(exact)
		var count, sum, squares float64
		for j, s := range scores {
			if moved := s - exact[j]; exact[j]-top+Margin*math.Abs(moved) > weightless {
				count, sum, squares = count+1, sum+moved, squares+moved*moved
			}
		}
		if !backward && r.Sinks == nil && count > 0 {
			squares -= sum * sum / count
		}
		row.swamped = row.swamped || !(squares <= count*largestScoreError*largestScoreError)
	}
}

// finishScores takes a row from scaled products to scores, with errors and without.
func (r *run) finishScores(row *row, scores, exact []float64, backward bool) {
	d := row.dice.at(inScores)
	if backward {
		d = row.dice.at(inBackward)
	}
	// A score is rounded as a product and once scaled; what is left goes to the bias, and to taking off the maximum.
	grids := [3]grid{r.grid(r.dice.at(inScores).at(0)), r.grid(r.dice.at(inScores).at(1)), r.grid(r.dice.at(inScores).at(2))}
	products, softcap := grids[:min(r.Scores, 2)], r.Problem.Softcap
	shrink, ofValue, ofKey, rootD := 1+float64(r.D)*r.Sum*d.at(0).signed(), d.at(1), d.at(2), math.Sqrt(float64(r.D))
	next := 0
	hideUpTo := func(end int) {
		for ; next < end; next++ {
			scores[next], exact[next] = math.Inf(-1), math.Inf(-1)
		}
	}
	row.keys = 0
	for j, bias := range r.Keys(row.Row) {
		hideUpTo(j - r.span.First)
		x, truth := scores[next], exact[next]
		// Half of the noise is the same for equal scores, and half is each key's own.
		noise := 1.25 * (ofValue.of(x) + ofKey.of(float64(j+1)))
		x = x*shrink + noise*r.Sum*(row.norm*r.keyNorms[j]+rootD*math.Abs(x))
		x = roundOn(products, truth, x)
		if softcap > 0 {
			tanh := math.Tanh(x / softcap)
			x, truth = softcap*(tanh+noise*(8*r.Sum+r.Tanh*math.Abs(tanh))), softcap*math.Tanh(truth/softcap)
			x = roundOn(products, truth, x)
		}
		if x, truth = x+bias, truth+bias; bias != 0 && r.Scores > 0 {
			x = roundOn(grids[2:], truth, x)
		}
		scores[next], exact[next] = x+noise*(r.Exp/2+2*r.Sum*math.Abs(x)), truth
		next, row.keys = next+1, row.keys+1
	}
	hideUpTo(len(scores))
}

// roundOn adds to x what rounding on each grid does to its true value. Scores that are
// equal but for their noise then still err alike.
func roundOn(grids []grid, truth, x float64) float64 {
	for i := range grids {
		x += grids[i].round(truth) - truth
	}
	return x
}

// normalise turns a row's scores into its weights.
func (r *run) normalise(row *row, scores []float64) {
	if row.keys == 0 {
		clear(scores)
		return
	}
	sink := math.Inf(-1)
	if r.Sinks != nil {
		sink = r.Sinks[row.H]
	}
	row.top = max(simd.Max(scores), sink)
	if r.Scores > 2 {
		less := r.grid(row.dice.at(inScores).at(3))
		for j, s := range scores {
			if t := s - row.top; t > simd.Negligible {
				scores[j] += less.round(t) - t
			}
		}
	}
	total := simd.Exp(scores, row.top) + math.Exp(sink-row.top)
	row.lse = row.top + math.Log(total)
	floats.Scale(1/total, scores)
}

// drop applies dropout to a row of weights, or of their gradients.
func (r *run) drop(row *row, weights []float64) {
	for j := r.span.First; j < r.span.End && r.Keep != nil; j++ {
		if weights[j-r.span.First] /= 1 - r.Problem.Dropout; !r.Keep[r.Index(row.Row)*r.Lk+j] {
			weights[j-r.span.First] = 0
		}
	}
}

// roundWeights rounds weights on their way into a product. Dropout and a sink each scale them again.
func (r *run) roundWeights(weights []float64, d dice) {
	times := r.Weights
	if r.Keep != nil {
		times += 2
	}
	if r.Sinks != nil {
		times++
	}
	for n := range times {
		r.grid(d.at(n)).roundAll(weights)
	}
	r.enter(weights, d.at(-1), false)
}

// mix sets r.sums to the rows' outputs. A row is cut at random checkpoints into parts, each
// with a maximum of its own, and so its own grid, and perhaps stored before they are merged.
func (r *run) mix() {
	r.base = simd.Zeros(r.base, len(r.rows)*simd.Pad(r.Dv))
	cuts := r.dice.at(inParts)
	chance, part := math.Ldexp(1, -(r.number/2%4)), 0 // of a cut at each checkpoint
	for first, end := range r.chunks {
		for n := range r.rows {
			row, weights := &r.rows[n], r.scores.Row(n)
			if first == 0 {
				r.drop(row, weights)
			}
			row.partShare += floats.Sum(weights[first:end])
			r.roundWeights(weights[first:end], row.dice.at(inWeights).at(part))
		}
		r.addChunk(r.scores, r.values, first, end, r.Dv)
		if math.Abs(cuts.at(first).signed()) < chance || end == r.span.End-r.span.First {
			r.storeParts()
			part++
		}
	}
}

// storeParts rounds what has been added since the last cut, as an output of its own.
func (r *run) storeParts() {
	for n := 0; n < len(r.rows) && r.Splits; n++ {
		row, sums, base := &r.rows[n], r.sums.Row(n)[:r.Dv], r.base[n*r.sums.Stride:]
		if row.partShare > 0x1p-200 {
			stored := r.grid(row.dice.at(inParts)).scaled(1 / row.partShare)
			for c, sum := range sums {
				sums[c] = base[c] + stored.round(sum-base[c])
			}
		}
		copy(base, sums)
		row.partShare = 0
	}
}
