package mutants

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

var textbookSlips = []entry{
	{
		name: "no-scale", cause: "scale-missing",
		note:  "Leaves out 1/√D.",
		solve: when(usesDefaultScale, rewrite(func(c *call) { c.Scale = new(1.0) })),
	},
	{
		name: "scale-without-root", cause: "scale-wrong",
		note:  "Divides by D, not √D.",
		solve: when(usesDefaultScale, rewrite(func(c *call) { c.Scale = new(1 / float64(c.D)) })),
	},
	{
		name: "upper-triangle", cause: "causal-reversed",
		note:  "Keeps the upper triangle in place of the lower.",
		solve: when(isCausal, rewrite(func(c *call) { c.Causal, c.Window = false, &attn.Window{0, -1} })),
	},
	{
		name: "true-is-hidden", cause: "mask-inverted", needs: features{attn.Mask},
		note:  "Takes true in the mask to mean hidden.",
		solve: when(hasMask, rewrite(func(c *call) { c.Mask = inverted(c.Mask) })),
	},
	{
		name: "true-is-a-token", cause: "padding-inverted", needs: features{attn.KeyPadding},
		note:  "Takes true in the key padding to mean a real token.",
		solve: when(hasPadding, rewrite(func(c *call) { c.KeyPadding = inverted(c.KeyPadding) })),
	},
	{
		name: "padded-rows", cause: "padding-on-queries", needs: features{attn.KeyPadding},
		note:  "On square problems, broadcasts the key padding along the wrong axis.",
		solve: when(both(hasPadding, isSquare), rewrite((*call).padQueries)),
	},
	{
		name: "mask-the-weights", cause: "mask-after-softmax", needs: features{attn.Mask},
		note: "Zeroes hidden weights after the softmax, and does not normalise again.",
		solve: when(hidesKeys, emulate(dense, stages(scaleScores), weighing(func(r *row, tile span, _ *partial) {
			for j := tile.lo; j < tile.hi; j++ {
				if !r.visible[j] {
					r.weights[j] = 0
				}
			}
		}))),
	},
	{
		name: "multiply-by-mask", cause: "mask-multiplied", needs: features{attn.Mask},
		note:  "Multiplies the scores by the mask, so a hidden key scores 0.",
		solve: when(hasMask, emulate(guardEmpty, stages(scaleScores, maskWith(0)))),
	},
	{
		name: "softmax-over-queries", cause: "softmax-axis",
		note:  "Normalises each column of the scores, not each row.",
		solve: softmaxOverQueries,
	},
	{
		name: "no-division", cause: "not-normalised",
		note:  "On decode, never divides by the sum of the weights.",
		solve: when(isDecode, emulate(func(k *kernel) { k.divisor = func(*row, partial) float32 { return 1 } })),
	},
	{
		name: "naive-softmax", cause: "no-max-subtraction",
		note:  "Takes exp of the scores as they are.",
		solve: when(scoresMayReach(60), naiveSoftmax),
	},
	{
		name: "merge-without-transpose", cause: "heads-merged-wrong",
		note:  "Writes the output with heads and rows swapped.",
		solve: correct.then(attn.Out, swapHeadsAndRows),
	},
	{
		name: "heads-in-reverse", cause: "heads-merged-wrong",
		note: "Joins the heads from last to first.",
		solve: correct.then(attn.Out, func(c *call, out []float32) {
			heads := attn.FromFloats(attn.F32, out, c.B, c.Hq, c.Lq*c.Dv)
			copy(out, reindexed(heads, 1, func(h int) int { return c.Hq - 1 - h }).Float32s())
		}),
	},
}

func usesDefaultScale(c *call) bool { return c.Scale == nil }
func isSquare(c *call) bool         { return c.Lq == c.Lk }

// naiveSoftmax overflows on high scores, and divides zero by zero on low ones.
var naiveSoftmax = emulate(func(k *kernel) {
	k.raise = func(*row, span, float32) float32 { return 0 }
	k.divisor = func(r *row, s partial) float32 {
		if s.sum == 0 && !r.isEmpty() {
			return nan
		}
		return s.sum
	}
})

func swapHeadsAndRows(c *call, out []float32) {
	copy(out, swapAxes(attn.FromFloats(attn.F32, out, c.B, c.Hq, c.Lq, c.Dv)).Float32s())
}

func softmaxOverQueries(c *call) (attn.Outputs, error) {
	k, r := newKernel(), newRow(c)
	columns := tabulate(c.B*c.Hq*c.Lk, func(int) partial { return partial{top: negInf} })
	column := func(r *row, j int) *partial { return &columns[(r.b*c.Hq+r.h)*c.Lk+j] }
	for at := range c.positions {
		k.score(r, at)
		for j := r.reach.lo; j < r.reach.hi; j++ {
			s := column(r, j)
			if score := r.scores[j]; score > s.top {
				s.top, s.sum = score, s.sum*guardedExp(s.top, score)
			}
			s.sum += guardedExp(r.scores[j], s.top)
		}
	}
	k.exp = func(float32, float32) float32 { return 1 }
	k.divisor = func(*row, partial) float32 { return 1 }
	weighing(func(r *row, tile span, _ *partial) {
		for j := tile.lo; j < tile.hi; j++ {
			r.weights[j] = guardedExp(r.scores[j], column(r, j).top) / max(column(r, j).sum, math.SmallestNonzeroFloat32)
		}
	})(k)
	return k.solve(c)
}
