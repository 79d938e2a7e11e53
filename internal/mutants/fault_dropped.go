package mutants

import "github.com/attnconform/attnconform/attn"

// Each of these forgets an option on one code path.
var droppedOptions = []entry{
	{
		name: "mask-replaces-causal", cause: "causal-ignored", needs: features{attn.Mask},
		note:  "The path that takes a mask never applies causal.",
		solve: when(hasMask, rewrite(dropCausal)),
	},
	{
		name: "fallback-not-causal", cause: "causal-ignored",
		note:   "Head sizes above 128 fall back to a path that leaves causal to the fused kernel.",
		source: "https://github.com/keras-team/keras/issues/23038",
		solve:  when(func(c *call) bool { return c.D > 128 }, rewrite(dropCausal)),
	},
	{
		name: "lone-window-ignored", cause: "window-ignored", needs: features{attn.Windowed, attn.Mask},
		note:   "Returns early, without the window, when there is no other mask.",
		source: "https://github.com/jax-ml/jax/issues/32300",
		solve:  when(func(c *call) bool { return !c.Causal && !hasMask(c) }, rewrite(dropWindow)),
	},
	{
		name: "decode-without-window", cause: "window-ignored", needs: features{attn.Windowed}, declares: bottomRight,
		note:  "The decode kernel takes no window.",
		solve: when(isDecode, rewrite(dropWindow)),
	},
	{
		name: "right-bound-lost", cause: "window-side-ignored", needs: features{attn.Windowed},
		note:   "Never passes the right side of the window on.",
		source: "https://github.com/jax-ml/jax/pull/39576",
		solve:  rewrite(func(c *call) { c.resizeWindow(1, func(int) int { return -1 }) }),
	},
	{
		name: "zero-window-is-unbounded", cause: "window-side-ignored", needs: features{attn.Windowed},
		note: "Tests the left side with > 0, so a side of 0 is no limit.",
		solve: when(func(c *call) bool { return hasWindow(c) && c.Window[0] == 0 },
			rewrite(func(c *call) { c.Window = &attn.Window{-1, c.Window[1]} })),
	},
	{
		name: "bias-cast-to-bool", cause: "bias-as-mask", needs: features{attn.Bias},
		note:   "A fast path for square problems with an even number of heads hides each key whose bias is not zero.",
		source: "https://github.com/pytorch/pytorch/issues/118628",
		solve: when(func(c *call) bool { return hasBias(c) && isSquare(c) && c.Hq%2 == 0 }, rewrite(func(c *call) {
			c.Mask, c.Bias = inverted(attn.FromFloats(attn.Bool, c.Bias.Float32s(), c.Bias.Shape...)), nil
		})),
	},
	{
		name: "causal-path-without-bias", cause: "bias-ignored", needs: features{attn.Bias},
		note:  "The causal kernel takes no bias.",
		solve: when(isCausal, rewrite(func(c *call) { c.Bias = nil })),
	},
	{
		name: "decode-without-mask", cause: "mask-ignored", needs: features{attn.Mask},
		note:  "Assumes that a single query sees every key.",
		solve: when(isDecode, rewrite(dropMask)),
	},
	{
		name: "mask-or-padding", cause: "padding-ignored", needs: features{attn.Mask, attn.KeyPadding},
		note:  "Uses the key padding only when there is no mask.",
		solve: when(hasMask, rewrite(dropPadding)),
	},
	{
		name: "grouped-path-default-scale", cause: "scale-ignored",
		note:  "The GQA path does not pass the scale on.",
		solve: when(isGrouped, rewrite(dropScale)),
	},
	{
		name: "zero-scale-is-absent", cause: "scale-ignored",
		note:  "Takes a scale of zero to mean the default.",
		solve: when(func(c *call) bool { return c.scale() == 0 }, rewrite(dropScale)),
	},
	{
		name: "long-decode-without-softcap", cause: "softcap-ignored", needs: features{attn.Softcap},
		note:  "The kernel that splits a decode row of over 256 keys has no softcap.",
		solve: when(both(isDecode, keysAbove(256)), rewrite(func(c *call) { c.Softcap = 0 })),
	},
}

func dropCausal(c *call)  { c.Causal = false }
func dropWindow(c *call)  { c.Window = nil }
func dropMask(c *call)    { c.Mask = nil }
func dropPadding(c *call) { c.KeyPadding = nil }
func dropScale(c *call)   { c.Scale = nil }
func dropSinks(c *call)   { c.Sinks = nil }
