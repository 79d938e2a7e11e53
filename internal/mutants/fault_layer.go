package mutants

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

var layerFaults = []entry{
	{
		name: "layer-without-out-projection", cause: "out-projection-missing", declares: asLayer,
		note: "Returns the merged heads.",
		solve: rewrite(func(c *call) {
			c.WOut = edited(c.WOut, func(w []float32) {
				clear(w)
				for n := 0; n < len(w); n += c.Hq*c.D + 1 {
					w[n] = 1
				}
			})
		}),
	},
	{
		name: "layer-out-projection-transposed", cause: "out-projection-transposed", declares: asLayer,
		note:  "Multiplies by w_out, not its transpose.",
		solve: rewrite(func(c *call) { c.WOut = transposed(c.WOut) }),
	},
	{
		name: "layer-splits-k-q-v", cause: "qkv-split", declares: asLayer,
		note:  "Reads the thirds of w_qkv as k, q, v.",
		solve: projectFrom(func(c *call, third, h, n int) int { return ([]int{1, 0, 2}[third]*c.Hq+h)*c.D + n }),
	},
	{
		name: "layer-splits-heads-first", cause: "qkv-split", declares: asLayer,
		note:  "Reads w_qkv as q, k and v for each head in turn.",
		solve: projectFrom(func(c *call, third, h, n int) int { return (h*3+third)*c.D + n }),
	},
	{
		name: "layer-interleaves-heads", cause: "head-split", declares: asLayer,
		note: "Gives channel c to head c mod H, and merges to match.",
		solve: projectFrom(func(c *call, third, h, n int) int { return (third*c.D+n)*c.Hq + h }).given(func(c *call) {
			c.WOut = reindexed(c.WOut, 1, func(column int) int { return column%c.D*c.Hq + column/c.D })
		}),
	},
	{
		name: "layer-merges-without-transpose", cause: "heads-merged-wrong", declares: asLayer,
		note: "Reshapes [B,H,T,D] straight to [B,T,C].",
		solve: module(correct.then(attn.Out, func(c *call, out []float32) {
			copy(out, swapAxes(attn.FromFloats(attn.F32, out, c.B, c.Lq, c.Hq, c.Dv)).Float32s())
		})),
	},
	{
		name: "layer-scales-by-width", cause: "scale-wrong", declares: asLayer,
		note:  "Divides by √C, not by the root of the head size.",
		solve: module(scaleByRootOf(func(c *call) int { return c.Hq * c.D })),
	},
	{
		name: "layer-pads-queries", cause: "padding-on-queries", needs: features{attn.KeyPadding}, declares: asLayer,
		note:  "Applies the key padding to the rows.",
		solve: when(hasPadding, module(rewrite((*call).padQueries))),
	},
	{
		name: "layer-padding-replaces-causal", cause: "causal-ignored", needs: features{attn.KeyPadding}, declares: asLayer,
		note:  "Applies causal only when there is no key padding.",
		solve: when(hasPadding, rewrite(dropCausal)),
	},
	{
		name: "layer-masks-with-dtype-minimum", cause: "empty-row-mean", needs: features{attn.KeyPadding}, declares: asLayer,
		note:  "Masks with the lowest finite value, so a left-padded causal row averages the future.",
		solve: when(hasPadding, module(emulate(dense, stages(scaleScores, maskWith(-math.MaxFloat32))))),
	},
	{
		name: "layer-causal-buffer-of-128", cause: "causal-ignored", declares: asLayer,
		note: "Its causal mask is a buffer of 128×128, and later rows see every key.",
		solve: when(both(isCausal, keysAbove(128)), module(rewrite(func(c *call) {
			c.replaceCausal(func(i int) int { return i + i/128*c.Lk })
		}))),
	},
}

// projectFrom makes channel n of head h of q, k or v from the given row of w_qkv.
func projectFrom(row func(c *call, third, h, n int) int) solver {
	return rewrite(func(c *call) {
		c.WQKV = reindexed(c.WQKV, 0, func(r int) int { return row(c, r/c.D/c.Hq, r/c.D%c.Hq, r%c.D) })
	})
}
