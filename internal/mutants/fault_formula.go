package mutants

import (
	"math"
	"math/bits"

	"github.com/attnconform/attnconform/attn"
)

// Each of these has a wrong term in the score, or its steps out of order.
var formulaFaults = []entry{
	{
		name: "softcap-reopens-mask", cause: "softcap-after-mask", needs: features{attn.Mask, attn.Softcap},
		note:   "Caps after masking, which turns −Inf into −cap.",
		source: "https://github.com/onnx/onnx/issues/7865",
		solve:  when(both(hasSoftcap, hidesKeys), emulate(dense, stages(scaleScores, maskScores, capScores))),
	},
	{
		name: "bias-is-capped", cause: "bias-before-softcap", needs: features{attn.Bias, attn.Softcap},
		note:  "Adds the bias before the softcap.",
		solve: when(both(hasSoftcap, hasBias), emulate(stages(scaleScores, addBias, capScores, maskScores))),
	},
	{
		name: "raw-dots-are-capped", cause: "softcap-before-scale", needs: features{attn.Softcap},
		note:  "Caps q·k, and scales afterwards.",
		solve: rewrite(func(c *call) { c.Softcap *= math.Abs(c.scale()) }),
	},
	{
		name: "hard-cap", cause: "scores-clamped", needs: features{attn.Softcap},
		note: "Clamps at the cap, with no tanh.",
		solve: when(hasSoftcap, emulate(stages(scaleScores,
			capWith(func(x float64) float64 { return min(max(x, -1), 1) }), maskScores))),
	},
	{
		name: "bias-times-scale", cause: "bias-scaled", needs: features{attn.Bias},
		note:   "Scales the bias along with q·k.",
		source: "https://github.com/tenstorrent/tt-metal/pull/42891",
		solve:  when(hasBias, rewrite(func(c *call) { c.Bias = scaled(c.Bias, c.scale()) })),
	},
	{
		name: "bias-without-log2e", cause: "bias-scaled", needs: features{attn.Bias},
		note:  "The path for over 128 keys works in base 2, and does not convert the bias.",
		solve: when(both(hasBias, keysAbove(128)), rewrite(func(c *call) { c.Bias = scaled(c.Bias, math.Ln2) })),
	},
	{
		name: "exp2-without-log2e", cause: "exp-base-2",
		note:  "The kernel for head size 128 uses exp2 on scores that are not converted.",
		solve: when(func(c *call) bool { return c.D == 128 }, rewrite(func(c *call) { c.multiplyScale(math.Ln2) })),
	},
	{
		name: "mask-times-infinity", cause: "mask-times-infinity", needs: features{attn.Mask},
		note:   "With causal, converts the mask as (1 − mask)·−Inf, which is NaN where it is true.",
		source: "https://github.com/onnx/onnx/pull/8068",
		solve:  when(both(isCausal, hasMask), correct.thenRows(attn.Out, fillWithNaN)),
	},
	{
		name: "scale-after-causal", cause: "mask-before-scale",
		note: "Scales after the causal mask, so a scale of zero or less turns −Inf into NaN or +Inf.",
		solve: when(func(c *call) bool { return c.Causal && c.scale() <= 0 },
			emulate(dense, stages(maskScores, scaleScores))),
	},
	{
		name: "scale-loses-sign", cause: "scale-wrong",
		note:  "Gives q and k the square root of |scale| each.",
		solve: when(func(c *call) bool { return c.scale() < 0 }, rewrite(func(c *call) { c.multiplyScale(-1) })),
	},
	{
		name: "root-of-d-plus-one", cause: "scale-wrong",
		note:  "From head size 64 on, the default scale is 1/√(D+1).",
		solve: when(func(c *call) bool { return c.D >= 64 }, scaleByRootOf(func(c *call) int { return c.D + 1 })),
	},
	{
		name: "root-of-padded-size", cause: "scale-wrong",
		note:  "Pads the head size to a power of two, and takes the default scale from that.",
		solve: scaleByRootOf(func(c *call) int { return 1 << bits.Len(uint(c.D-1)) }),
	},
	{
		name: "root-of-value-size", cause: "scale-wrong",
		note:  "The default scale is 1/√Dv.",
		solve: scaleByRootOf(func(c *call) int { return c.Dv }),
	},
}

func scaleByRootOf(size func(c *call) int) solver {
	return when(usesDefaultScale, rewrite(func(c *call) { c.Scale = new(1 / math.Sqrt(float64(size(c)))) }))
}
