package mutants

import "github.com/attnconform/attnconform/attn"

// backwardHooks are the steps of the backward pass that a kernel may replace.
type backwardHooks struct {
	score func(r *row, j int) float32            // recomputes a score
	store func(r *row, dScore float32) float32   // holds dS on its way into the products
	share func(score float32, s partial) float32 // recomputes a softmax weight
	delta func(out, dOut []float32) float32      // Σ P·dP
	slope func(r *row, j int) float32            // of the softcap
}

var exactBackward = backwardHooks{
	score: func(r *row, j int) float32 { return r.scores[j] },
	store: func(_ *row, dScore float32) float32 { return dScore },
	share: func(score float32, s partial) float32 { return guardedExp(score, s.top) / s.sum },
	delta: dot,
	slope: func(r *row, j int) float32 { return r.slopes[j] },
}

// differentiate adds one row's part of each gradient to results.
func (k *kernel) differentiate(r *row, s partial, out, dOut []float32, results map[string][]float32) {
	dq, dk, dv := results[attn.DQ][r.index*r.D:][:r.D], r.headOf(results[attn.DK], r.D), r.headOf(results[attn.DV], r.Dv)
	var dBias []float32
	if r.BiasGradient {
		dBias = broadcastRow(results[attn.DBias], r.Bias.Shape, r.position)
	}
	delta, scale := k.backward.delta(out, dOut), float32(r.scale())
	for j := r.reach.lo; j < r.reach.hi; j++ {
		if !r.visible[j] {
			continue
		}
		share, kept := k.backward.share(k.backward.score(r, j), s), r.dropFactor(j)
		dScore := share * (kept*dot(dOut, r.v[j*r.Dv:]) - delta)
		dDot := k.backward.store(r, dScore*k.backward.slope(r, j)) * scale
		addScaled(dv[j*r.Dv:][:r.Dv], share*kept, dOut)
		addScaled(dq, dDot, r.k[j*r.D:])
		addScaled(dk[j*r.D:][:r.D], dDot, r.q)
		if dBias != nil {
			dBias[min(j, len(dBias)-1)] += dScore
		}
	}
}
