package mutants

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// A kernel emulates an attention kernel in float32, one row at a time, with an
// online softmax. As [newKernel] makes it, it is correct; each field is a hook.
type kernel struct {
	tile     int  // keys between rescales; zero is the whole row
	split    int  // keys in each part of a split row; zero is no split
	reversed bool // the last tile comes first
	unit     float32

	reach  func(r *row) span
	dots   func(r *row, scores, keys []float32)
	stages []stage

	seed    func(r *row, part int) partial
	raise   func(r *row, tile span, top float32) float32 // the running maximum after a tile
	exp     func(score, top float32) float32
	rescale func(s *partial, factor float32)
	total   func(r *row, sum float32, weights []float32) float32
	weigh   []func(r *row, tile span, s *partial) // edits of the weights, once they are summed
	mix     func(r *row, acc, weights, values []float32)
	store   func(r *row, s partial) partial // a part of a split row, until it is merged
	merge   func(k *kernel, parts []partial) partial
	divisor func(r *row, s partial) float32 // zero gives a row of zeros

	stream   func(r *row) int // which random numbers dropout draws
	backward backwardHooks
}

// A partial is the softmax of some keys: Σ exp(score−top) and Σ exp(score−top)·v.
type partial struct {
	top, sum float32
	acc      []float32
}

func newKernel() *kernel {
	return &kernel{
		tile: 64, unit: 1,
		reach:    func(r *row) span { return r.band(r.position) },
		dots:     sequentialDots,
		stages:   []stage{scaleScores, capScores, addBias, maskScores},
		seed:     seedWithSink,
		raise:    runningMax,
		exp:      guardedExp,
		rescale:  func(s *partial, factor float32) { s.sum *= factor; multiply(s.acc, factor) },
		total:    sequentialTotal,
		weigh:    []func(*row, span, *partial){dropWeights},
		mix:      sequentialMix,
		merge:    mergeByLSE,
		divisor:  func(_ *row, s partial) float32 { return s.sum },
		stream:   func(r *row) int { return r.index },
		backward: exactBackward,
	}
}

// emulate returns a solver that runs the kernel as the options leave it.
func emulate(options ...func(k *kernel)) solver {
	k := newKernel()
	for _, option := range options {
		option(k)
	}
	return solver(k.solve).given((*call).gatherPages)
}

// dense is the option that reads hidden keys as well.
func dense(k *kernel) { k.reach = func(r *row) span { return span{0, r.length(r.b)} } }

// wholeRow is the option that finds the maximum first, and never rescales.
func wholeRow(k *kernel) { k.tile = 0 }

// guardEmpty is the option that zeroes an empty row, whatever the softmax made of it.
func guardEmpty(k *kernel) {
	k.divisor = func(r *row, s partial) float32 {
		if r.isEmpty() {
			return 0
		}
		return s.sum
	}
}

func stages(order ...stage) func(*kernel) { return func(k *kernel) { k.stages = order } }

func weighing(edits ...func(*row, span, *partial)) func(*kernel) {
	return func(k *kernel) { k.weigh = append(k.weigh, edits...) }
}

func (k *kernel) solve(c *call) (attn.Outputs, error) {
	results := map[string][]float32{}
	for _, spec := range c.Specs() {
		results[spec.Name] = make([]float32, (&attn.Tensor{Shape: spec.Shape}).Len())
	}
	var dOut []float32
	if hasDOut(c) {
		dOut = c.DOut.Float32s()
	}
	r := newRow(c)
	for at := range c.positions {
		k.score(r, at)
		s, out := k.softmax(r), results[attn.Out][at.index*c.Dv:][:c.Dv]
		if divisor := k.divisor(r, s); divisor != 0 {
			for n, x := range s.acc {
				out[n] = r.narrow(x / divisor)
			}
		}
		if c.ReturnLSE {
			results[attn.LSE][at.index] = s.lse()
		}
		if dOut != nil && !r.isEmpty() {
			k.differentiate(r, s, out, dOut[at.index*c.Dv:][:c.Dv], results)
		}
	}
	outputs := attn.Outputs{}
	for _, spec := range c.Specs() {
		outputs[spec.Name] = attn.FromFloats(spec.DType, results[spec.Name], spec.Shape...)
	}
	return outputs, nil
}

func (k *kernel) score(r *row, at position) {
	r.moveTo(at)
	r.reach, r.unit = k.reach(r), k.unit
	k.dots(r, r.live(), r.k[r.reach.lo*r.D:])
	for _, stage := range k.stages {
		stage(r)
	}
	if r.Drops() {
		var seed [32]byte
		binary.LittleEndian.PutUint64(seed[:], uint64(r.Seed)<<32|uint64(k.stream(r)))
		random := rand.New(rand.NewChaCha8(seed))
		for j := range r.kept {
			r.kept[j] = random.Float64() >= r.Dropout
		}
	}
}

func (k *kernel) softmax(r *row) partial {
	var parts []partial
	for n, keys := range r.reach.pieces(k.split) {
		parts = append(parts, k.scan(r, keys, k.seed(r, n)))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	for n := 0; n < len(parts) && k.store != nil; n++ {
		parts[n] = k.store(r, parts[n])
	}
	return k.merge(k, parts)
}

func (k *kernel) scan(r *row, keys span, s partial) partial {
	tiles := keys.pieces(k.tile)
	if k.reversed {
		slices.Reverse(tiles)
	}
	for _, tile := range tiles {
		if top := k.raise(r, tile, s.top); top != s.top {
			k.rescale(&s, k.exp(s.top-top, 0))
			s.top = top
		}
		weights := r.weights[tile.lo:tile.hi]
		for n, score := range r.scores[tile.lo:tile.hi] {
			weights[n] = k.exp(score, s.top)
		}
		s.sum = k.total(r, s.sum, weights)
		for _, edit := range k.weigh {
			edit(r, tile, &s)
		}
		k.mix(r, s.acc, weights, r.v[tile.lo*r.Dv:])
	}
	return s
}

func (s partial) lse() float32 { return s.top + float32(math.Log(float64(s.sum))) }

func seedWithSink(r *row, part int) partial {
	if r.Sinks == nil || part > 0 {
		return partial{negInf, 0, make([]float32, r.Dv)}
	}
	return partial{r.Sinks.Float32s()[r.h], 1, make([]float32, r.Dv)}
}

func runningMax(r *row, tile span, top float32) float32 {
	for _, score := range r.scores[tile.lo:tile.hi] {
		top = max(top, score)
	}
	return top
}

func plainExp(score, top float32) float32 { return float32(math.Exp(float64(score - top))) }

var guardedExp = guarded(plainExp)

// guarded gives a hidden key no weight even while the maximum is still −Inf.
func guarded(exp func(score, top float32) float32) func(score, top float32) float32 {
	return func(score, top float32) float32 {
		if score == negInf {
			return 0
		}
		return exp(score, top)
	}
}

func dropWeights(r *row, tile span, _ *partial) {
	for j := tile.lo; j < tile.hi && r.Drops(); j++ {
		r.weights[j] *= r.dropFactor(j)
	}
}

func (r *row) dropFactor(j int) float32 {
	switch {
	case !r.Drops():
		return 1
	case r.kept[j]:
		return float32(1 / (1 - r.Dropout))
	}
	return 0
}

func narrowWeights(r *row, tile span, _ *partial) { apply(r.weights[tile.lo:tile.hi], r.narrow) }

// normaliseWeights divides before the product with v. It needs [wholeRow].
func normaliseWeights(r *row, tile span, s *partial) {
	if s.sum != 0 {
		apply(r.weights[tile.lo:tile.hi], func(w float32) float32 { return w / s.sum })
		s.sum = 1
	}
}

// mergeByLSE joins the parts of a split row through their log-sum-exps.
func mergeByLSE(k *kernel, parts []partial) partial {
	all := partial{top: negInf}
	for _, part := range parts {
		all.top = max(all.top, part.lse())
	}
	for _, part := range parts {
		all.sum += k.exp(part.lse(), all.top)
	}
	merged := partial{all.lse(), 1, make([]float32, len(parts[0].acc))}
	for _, part := range parts {
		if part.sum != 0 {
			addScaled(merged.acc, k.exp(part.lse(), merged.top)/part.sum, part.acc)
		}
	}
	return merged
}
