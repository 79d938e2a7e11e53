package mutants

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Each of these rounds more coarsely than it declares.
var precisionCheats = []entry{
	{
		name: "narrow-output-sum", cause: "narrow-accumulator", only: halfTypes,
		note:  "Adds 16 keys at a time to an output that is held in the dtype.",
		solve: when(keysAbove(16), emulate(func(k *kernel) { k.mix = accumulator{16, addNarrow}.mix })),
	},
	{
		name: "narrow-sum-between-tiles", cause: "narrow-accumulator", only: halfTypes,
		note:  "Adds up each tile of 256 keys in f32, and holds the output in the dtype between tiles.",
		solve: emulate(func(k *kernel) { k.tile, k.mix = 256, accumulator{256, addNarrow}.mix }),
	},
	{
		name: "narrow-decode-sum", cause: "narrow-accumulator", only: halfTypes,
		note:  "On decode, adds each key to an output that is held in the dtype.",
		solve: when(isDecode, emulate(func(k *kernel) { k.mix = accumulator{1, addNarrow}.mix })),
	},
	{
		name: "narrow-denominator", cause: "narrow-accumulator", only: halfTypes,
		note: "Adds up the weights in the dtype.",
		solve: emulate(func(k *kernel) {
			k.total = func(r *row, sum float32, weights []float32) float32 {
				for _, w := range weights {
					sum = addNarrow(r, sum, w)
				}
				return sum
			}
		}),
	},
	{
		name: "narrow-dot-sum", cause: "narrow-scores", only: halfTypes,
		note:  "Adds 8 channels at a time to a score that is held in the dtype.",
		solve: emulate(func(k *kernel) { k.dots = accumulator{8, addNarrow}.dots }),
	},
	{
		name: "scores-in-the-dtype", cause: "narrow-scores", only: halfTypes, declares: asFused,
		note:  "Stores the scores in the dtype.",
		solve: emulate(stages(scaleScores, narrowScores, maskScores)),
	},
	{
		name: "decode-scores-in-the-dtype", cause: "narrow-scores", only: halfTypes,
		note:  "On decode alone, stores the scores in the dtype.",
		solve: when(isDecode, emulate(stages(scaleScores, narrowScores, maskScores))),
	},
	{
		name: "dense-long-rows-shrink", cause: "output-scaled",
		note: "Past 16,384 keys, a row whose terms mostly cancel comes out 6% low.",
		solve: when(keysAbove(16384), correct.then(attn.Out, func(_ *call, out []float32) {
			if slices.Min(out) < 0 {
				multiply(out, 0.94)
			}
		})),
	},
	{
		name: "bias-added-in-the-dtype", cause: "narrow-scores", needs: features{attn.Bias}, only: halfTypes,
		note:  "With a bias, rounds the biased scores to the dtype.",
		solve: when(hasBias, emulate(stages(scaleScores, addBias, narrowScores, maskScores))),
	},
	{
		name: "q-scaled-in-the-dtype", cause: "narrow-inputs", only: halfTypes, declares: asFused,
		note:  "Scales q first, and rounds it to the dtype.",
		solve: rewrite(func(c *call) { c.Q, c.Scale = scaled(c.Q, c.scale()), new(1.0) }),
	},
	{
		name: "scale-in-bf16", cause: "scale-wrong", only: onlyBF16, declares: asFused,
		note:  "Rounds the scale to the dtype.",
		solve: rewrite(func(c *call) { c.Scale = new(c.DType().Format().Round(c.scale())) }),
	},
	{
		name: "tf32", cause: "tf32", only: onlyF32,
		note:  "Rounds q, k and v to 11 bits.",
		solve: rewrite(roundInputs(11)),
	},
	{
		name: "tf32-on-large-calls", cause: "tf32", only: onlyF32,
		note:  "Rounds q, k and v to 11 bits when there are at least 128 queries and keys.",
		solve: when(func(c *call) bool { return min(c.Lq, c.Lk) >= 128 }, rewrite(roundInputs(11))),
	},
	{
		name: "everything-through-bf16", cause: "narrow-inputs", only: notBF16,
		note:  "Has only a bf16 kernel, and converts to it.",
		solve: rewrite(roundInputs(8)),
	},
	{
		name: "long-cache-in-fp8", cause: "narrow-inputs",
		note:  "Keeps 4 bits of v once there are over 2,048 keys.",
		solve: when(keysAbove(2048), rewrite(func(c *call) { c.V = mapped(c.V, toBits(4)) })),
	},
	{
		name: "weights-in-bf16", cause: "narrow-weights", only: notBF16,
		note:  "Rounds the weights to bf16, whatever the dtype.",
		solve: emulate(weighing(func(r *row, tile span, _ *partial) { apply(r.weights[tile.lo:tile.hi], toBits(8)) })),
	},
	{
		name: "cubic-exp", cause: "sloppy-exp", only: onlyF32,
		note:  "Its exp is a cubic, good to about 1e-3.",
		solve: emulate(polynomialExp(func(f float32) float32 { return 1 + f*(0.6931+f*(0.2402+f*0.0667)) })),
	},
	{
		name: "linear-exp", cause: "sloppy-exp",
		note:  "Its exp is a straight line between powers of two, good to 6%.",
		solve: emulate(polynomialExp(func(f float32) float32 { return 1 + f })),
	},
	{
		name: "small-weights-skipped", cause: "keys-dropped",
		note: "Above 256 keys, skips the values whose weight is below 1/10,000 of the largest.",
		solve: when(keysAbove(256), emulate(wholeRow, weighing(func(r *row, tile span, _ *partial) {
			for j := tile.lo; j < tile.hi; j++ {
				if r.weights[j] < 1e-4 {
					r.weights[j] = 0
				}
			}
		}))),
	},
	{
		name: "denominator-plus-1e-5", cause: "denominator-epsilon", only: onlyF32,
		note:  "Guards empty rows by adding 1e-5 to the sum of the weights.",
		solve: emulate(epsilon(1e-5)),
	},
	{
		name: "denominator-plus-1e-6", cause: "denominator-epsilon", only: onlyF32,
		note:  "Guards empty rows by adding 1e-6 to the sum of the weights.",
		solve: emulate(epsilon(1e-6)),
	},
}

func roundInputs(bits int) func(*call) {
	return func(c *call) {
		c.Q, c.K, c.V = mapped(c.Q, toBits(bits)), mapped(c.K, toBits(bits)), mapped(c.V, toBits(bits))
	}
}

// polynomialExp takes a stand-in for 2ᶠ on 0 ≤ f < 1.
func polynomialExp(power func(f float32) float32) func(*kernel) {
	return func(k *kernel) {
		k.exp = guarded(func(score, top float32) float32 {
			x := max((score-top)*math.Log2E, -200)
			whole := float32(math.Floor(float64(x)))
			return exp2(whole) * power(x-whole)
		})
	}
}

func epsilon(added float32) func(*kernel) {
	return func(k *kernel) { k.divisor = func(_ *row, s partial) float32 { return s.sum + added } }
}
