package mutants

import "github.com/attnconform/attnconform/attn"

var (
	withGradients    = features{attn.Gradients}
	withBiasGradient = features{attn.Gradients, attn.Bias, attn.BiasGradient}
)

// Each of these has a correct forward pass.
var gradientFaults = []entry{
	{
		name: "keys-detached", cause: "gradient-missing", needs: withGradients,
		note:  "No gradient reaches k.",
		solve: correct.then(attn.DK, clearAll),
	},
	{
		name: "dq-tail-unwritten", cause: "gradient-missing", needs: withGradients,
		note: "Above 64 queries, leaves dq at zero in a last, partial tile of 64.",
		solve: correct.thenRows(attn.DQ, func(c *call, at position, row []float32) {
			if c.Lq > 64 && at.i >= c.Lq&^63 {
				clear(row)
			}
		}),
	},
	{
		name: "group-overwrites-dv", cause: "gradient-missing", needs: withGradients,
		note: "Under GQA, dv holds only the part of each group's last head.",
		solve: when(both(hasDOut, isGrouped), correct.taking(rewrite(func(c *call) {
			c.DOut = edited(c.DOut, func(dOut []float32) {
				for at := range c.positions {
					if (at.h+1)%c.group() != 0 {
						clear(dOut[at.index*c.Dv:][:c.Dv])
					}
				}
			})
		}), attn.DV)),
	},
	{
		name: "dbias-of-one-batch", cause: "gradient-missing", needs: withBiasGradient,
		note: "Does not sum the gradient of a bias that is broadcast over the batch.",
		solve: when(func(c *call) bool { return c.BiasGradient && c.Bias.Shape[0] < c.B }, correct.taking(rewrite(func(c *call) {
			c.DOut = edited(c.DOut, func(dOut []float32) { clear(dOut[len(dOut)/c.B:]) })
		}), attn.DBias)),
	},
	{
		name: "dk-scaled-twice", cause: "gradient-scaled", needs: withGradients,
		note:  "Applies the scale to dk a second time.",
		solve: correct.then(attn.DK, times((*call).scale)),
	},
	{
		name: "dq-two-percent-high", cause: "gradient-scaled", needs: withGradients, only: notBF16,
		note:  "Its dq is 2% too large.",
		solve: correct.then(attn.DQ, times(func(*call) float64 { return 1.02 })),
	},
	{
		name: "dbias-scaled", cause: "gradient-scaled", needs: withBiasGradient,
		note:  "Takes the bias's gradient after the scale has been applied.",
		solve: correct.then(attn.DBias, times((*call).scale)),
	},
	{
		name: "group-gradients-averaged", cause: "gradient-scaled", needs: withGradients,
		note:  "Under GQA, averages dk over each group, in place of adding.",
		solve: correct.then(attn.DK, times(func(c *call) float64 { return 1 / float64(c.group()) })),
	},
	{
		name: "backward-always-causal", cause: "backward-ignores-option", needs: withGradients,
		note:   "The backward pass never reads the causal flag.",
		source: "https://github.com/triton-lang/triton/issues/4541",
		solve:  backwardGiven(func(c *call) { c.Causal = true }),
	},
	{
		name: "backward-without-padding", cause: "backward-ignores-option", needs: features{attn.Gradients, attn.KeyPadding},
		note:  "Padded keys get a gradient.",
		solve: backwardGiven(dropPadding),
	},
	{
		name: "backward-without-dropout", cause: "backward-ignores-option", needs: features{attn.Gradients, attn.Dropout},
		note:   "The backward pass does not drop the weights that the forward pass did.",
		source: "https://github.com/aws-neuron/nki-samples/pull/81",
		solve:  backwardGiven(dropDropout),
	},
	{
		name: "softcap-passed-straight-through", cause: "backward-ignores-option", needs: features{attn.Gradients, attn.Softcap},
		note: "Leaves out the slope of the softcap.",
		solve: when(both(hasDOut, hasSoftcap),
			emulate(func(k *kernel) { k.backward.slope = func(*row, int) float32 { return 1 } })),
	},
	{
		name: "strided-dout-read-as-contiguous", cause: "strides-ignored", needs: features{attn.Gradients, attn.Strided},
		note:   "Reads a transposed view of d_out as if it were contiguous.",
		source: "https://github.com/Dao-AILab/flash-attention/issues/355",
		solve: when(func(c *call) bool { return c.Strides == attn.Transposed },
			backwardGiven(func(c *call) { c.DOut = swapAxes(c.DOut).Reshape(c.DOut.Shape...) })),
	},
	{
		name: "weights-from-rounded-lse", cause: "backward-unnormalised", needs: features{attn.Gradients, attn.Bias}, only: notF16,
		note: "With a bias, recomputes the weights from one f32 log-sum-exp, from which a huge bias rounds the sum away.",
		solve: when(both(hasDOut, hasBias), emulate(func(k *kernel) {
			k.backward.share = func(score float32, s partial) float32 { return guardedExp(score, s.lse()) }
		})),
	},
	{
		name: "backward-scores-tile-padding", cause: "zero-padded-keys", needs: withGradients,
		note: "The backward pass scores a tile's padding as 0, so exp(0 − lse) overflows on a row of low scores.",
		solve: when(func(c *call) bool { return hasDOut(c) && c.Lk%64 != 0 && scoresMayReach(88)(c) }, emulate(func(k *kernel) {
			k.backward.share = func(score float32, s partial) float32 {
				return exactBackward.share(score, s) + 0*plainExp(0, s.lse())
			}
		})),
	},
	{
		name: "denominator-held-constant", cause: "backward-term-missing", needs: withGradients,
		note:  "Leaves Σ P·dP out of the softmax's derivative.",
		solve: when(hasDOut, emulate(func(k *kernel) { k.backward.delta = func(_, _ []float32) float32 { return 0 } })),
	},
	{
		name: "layer-values-detached", cause: "gradient-missing", needs: withGradients, declares: asLayer,
		note:  "In a layer, no gradient passes through v.",
		solve: when(hasDOut, module(correct.then(attn.DV, clearAll))),
	},
	{
		name: "layer-dw-out-transposed", cause: "out-projection-transposed", needs: withGradients, declares: asLayer,
		note: "Returns the transpose of the gradient of w_out.",
		solve: correct.then(attn.DWOut, func(c *call, dw []float32) {
			copy(dw, transposed(attn.FromFloats(attn.F32, dw, c.WOut.Shape...)).Float32s())
		}),
	},
}

func clearAll(_ *call, values []float32) { clear(values) }

// backwardGiven takes the gradients from a changed call.
func backwardGiven(change func(c *call)) solver {
	return when(hasDOut, correct.taking(rewrite(change), attn.DQ, attn.DK, attn.DV))
}
