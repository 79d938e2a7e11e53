package mutants

import "github.com/attnconform/attnconform/attn"

// Each of these keeps an index in too small a type. In the field that is often
// 32 bits; here it is small enough for a test to reach.
var indexOverflows = []entry{
	{
		name: "int16-key-index", cause: "keys-dropped",
		note:   "The key index turns negative at 32,768, and the bounds check then skips the key.",
		source: "https://github.com/facebookresearch/xformers/issues/719",
		solve:  when(keysAbove(1<<15), rewrite(func(c *call) { c.keepKeys(1 << 15) })),
	},
	{
		name: "uint16-key-index", cause: "keys-repeated",
		note:  "The key index wraps at 65,536.",
		solve: when(keysAbove(1<<16), rewrite(func(c *call) { c.takeKeys(c.Lk, func(j int) int { return j % (1 << 16) }) })),
	},
	{
		name: "uint16-mask-offset", cause: "mask-broadcast", needs: features{attn.Mask},
		note:   "The offset into the mask wraps at 65,536 elements.",
		source: "https://github.com/ml-explore/mlx/issues/2894",
		solve: when(func(c *call) bool { return hasMask(c) && c.Mask.Len() > 1<<16 }, rewrite(func(c *call) {
			mask := c.Mask.Bools()
			c.Mask = attn.FromBools(tabulate(len(mask), func(n int) bool { return mask[uint16(n)] }), c.Mask.Shape...)
		})),
	},
	{
		name: "uint8-window", cause: "window-too-narrow", needs: features{attn.Windowed},
		note:  "The left side of the window wraps at 256.",
		solve: rewrite(func(c *call) { c.resizeWindow(0, func(keys int) int { return keys % 256 }) }),
	},
	{
		name: "positions-in-the-dtype", cause: "keys-leaked", only: halfTypes,
		note: "Compares positions in the dtype, where neighbours become equal past 256 in bf16 and 2,048 in f16.",
		solve: when(func(c *call) bool { return c.Causal && c.Lk > 1<<c.DType().Format().Bits }, rewrite(func(c *call) {
			round := c.DType().Format().Round
			c.replaceCausal(func(i int) int {
				for i < c.Lk && round(float64(i+1)) == round(float64(i)) {
					i++
				}
				return i
			})
		})),
	},
	{
		name: "grid-of-32-heads", cause: "rows-unwritten",
		note: "Launches at most 32 pairs of batch and head.",
		solve: correct.then(attn.Out, func(c *call, out []float32) {
			clear(out[min(32, c.B*c.Hq)*c.Lq*c.Dv:])
		}),
	},
}
