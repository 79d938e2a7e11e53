package mutants

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// Each of these is right until a value leaves the usual range.
var rangeFaults = []entry{
	{
		name: "max-starts-at-minus-5e4", cause: "max-floor",
		note:   "The running maximum starts at −5e4, so a row that lies below that is zero.",
		source: "https://github.com/flashinfer-ai/flashinfer/issues/4267",
		solve:  when(scoresMayReach(5e4), emulate(maxFrom(-5e4))),
	},
	{
		name: "max-starts-at-zero", cause: "max-floor",
		note:  "The running maximum starts at 0, so a row of low scores underflows.",
		solve: when(scoresMayReach(60), emulate(maxFrom(0))),
	},
	{
		name: "max-of-first-tile", cause: "max-stale",
		note: "Takes the maximum of the first 64 keys for that of the row, so a late jump overflows.",
		solve: when(both(keysAbove(64), scoresMayReach(30)), emulate(func(k *kernel) {
			k.raise = func(r *row, tile span, top float32) float32 {
				if top != negInf {
					return top
				}
				return runningMax(r, tile, top)
			}
		})),
	},
	{
		name: "short-rows-skip-max", cause: "no-max-subtraction",
		note:  "The kernel for at most 4 keys subtracts no maximum.",
		solve: when(func(c *call) bool { return c.Lk <= 4 }, naiveSoftmax),
	},
	{
		name: "mask-is-minus-1e4", cause: "mask-finite", needs: features{attn.Mask},
		note:   "Masks with −1e4, which outweighs a visible score that is lower still.",
		source: "https://github.com/ohdearquant/lattice/issues/361",
		solve:  finiteMask(-1e4),
	},
	{
		name: "mask-is-minus-1e9", cause: "mask-finite", needs: features{attn.KeyPadding},
		note:  "Masks with −1e9, which outweighs a visible score that is lower still.",
		solve: finiteMask(-1e9),
	},
	{
		name: "scores-clamped-at-50", cause: "scores-clamped",
		note:  "Clamps the scores to ±50.",
		solve: when(scoresMayReach(50), emulate(stages(scaleScores, clampScores(50), maskScores))),
	},
	{
		name: "scores-saturate-at-f16-max", cause: "scores-clamped",
		note:  "Clamps the scores to ±65,504.",
		solve: when(scoresMayReach(65504), emulate(stages(scaleScores, clampScores(65504), maskScores))),
	},
	{
		name: "low-bias-hides", cause: "bias-as-mask", needs: features{attn.Bias},
		note: "Takes a bias of −1e4 or less as −Inf, even if the whole row has it.",
		solve: when(hasBias, rewrite(func(c *call) {
			c.Bias = mapped(c.Bias, func(x float32) float32 {
				if x <= -1e4 {
					return negInf
				}
				return x
			})
		})),
	},
	{
		name: "weighted-sum-overflows-f16", cause: "accumulator-overflow", only: onlyF16,
		note:   "The weighted sum of v has the range of f16 before it is divided.",
		source: "https://github.com/ggml-org/llama.cpp/pull/17746",
		solve: when(func(c *call) bool { return largestNorm(c.V)*float64(c.Lk) > 65504 }, emulate(func(k *kernel) {
			k.mix = accumulator{64, func(r *row, acc, part float32) float32 {
				if narrowed := r.narrow(acc + part); math.IsInf(float64(narrowed), 0) {
					return narrowed
				}
				return acc + part
			}}.mix
		})),
	},
	{
		name: "tanh-from-two-exps", cause: "softcap-overflow", needs: features{attn.Softcap},
		note:   "Builds tanh from eˣ and e⁻ˣ, which gives NaN once a score passes 88 times the cap.",
		source: "https://github.com/vllm-project/vllm/issues/56578",
		solve: when(hasSoftcap, emulate(stages(scaleScores, capWith(func(x float64) float64 {
			if math.Abs(x) > math.Log(math.MaxFloat32) {
				return math.NaN()
			}
			return math.Tanh(x)
		}), maskScores))),
	},
}

func maxFrom(floor float32) func(*kernel) {
	return func(k *kernel) {
		k.seed = func(r *row, _ int) partial { return partial{floor, 0, make([]float32, r.Dv)} }
	}
}

func finiteMask(value float32) solver {
	return when(both(hidesKeys, scoresMayReach(float64(-value)/2)),
		emulate(dense, guardEmpty, stages(scaleScores, maskWith(value))))
}
