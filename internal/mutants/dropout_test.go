package mutants

import (
	"math"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

// dropsWrongly reads the weights of a training call through a one-hot v. It is
// false for an engine with no dropout, and for a layer.
func dropsWrongly(t *testing.T, engine attn.Engine, dtype attn.DType) bool {
	t.Helper()
	const size, rate = 64, 0.25
	g := newDrawer(engine, dtype)
	if !slices.Contains(g.Features, attn.Dropout) || g.Level == attn.LayerLevel {
		return false
	}
	p := g.plain(dims(2, 2, 2, size, size, 1, size))
	p.Q, p.Dropout, p.Training = scaled(p.Q, 0), rate, true
	p.V = g.tensor(dtype, func(n int) float64 { return float64(1 - min(1, n%(size*size)%(size+1))) }, p.V.Shape...)
	if slices.Contains(g.Features, attn.Gradients) {
		p.DOut = g.normal(1, 0, p.V.Shape...)
	}
	outputs := attend(t, engine, p)
	weights := outputs[attn.Out].Float64s()

	var dropped float64
	for _, w := range weights {
		if w == 0 {
			dropped++
		} else if math.Abs(w*size*(1-rate)-1) > 0.01 {
			return true
		}
	}
	repeatsAfter := func(rows int) bool { return slices.Equal(weights[:size], weights[rows*size:][:size]) }
	if math.Abs(dropped/float64(len(weights))-rate) > 0.02 || slices.ContainsFunc([]int{16, size, 2 * size}, repeatsAfter) {
		return true
	}
	for j := 0; p.DOut != nil && j < size; j++ { // with d_out = 1, dv is each key's total weight
		var total float64
		for i := range size {
			total += weights[i*size+j]
		}
		if math.Abs(outputs[attn.DV].Float64s()[j*size]-total) > 0.02 {
			return true
		}
	}

	if slices.Contains(g.Features, attn.Mask) {
		p.Mask = attn.Zeros(attn.Bool, 1, 1, 1, 1)
		if slices.Max(attend(t, engine, p)[attn.Out].Float64s()) > 0 {
			return true
		}
	}
	p.Mask, p.Causal = nil, true
	causal := attend(t, engine, p)[attn.Out].Float64s()
	return !slices.Contains(causal[len(causal)-size:], 0)
}
