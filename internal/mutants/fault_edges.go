package mutants

import "github.com/attnconform/attnconform/attn"

// Each of these puts the causal diagonal or a side of the window in the wrong place.
var misplacedEdges = []entry{
	{
		name: "causal-by-fours", cause: "keys-leaked", only: halfTypes,
		note:   "At head size 64, four queries share the causal limit of the last.",
		source: "https://github.com/pytorch/pytorch/issues/195910",
		solve: when(func(c *call) bool { return c.Causal && c.D == 64 },
			rewrite(func(c *call) { c.replaceCausal(func(i int) int { return i | 3 }) })),
	},
	{
		name: "leak-at-tile-corner", cause: "keys-leaked",
		note: "The last row of each tile of 128 sees one key too many.",
		solve: when(both(isCausal, keysAbove(128)),
			rewrite(func(c *call) { c.replaceCausal(func(i int) int { return i + i%128/127 }) })),
	},
	{
		name: "long-causal-sees-next", cause: "causal-shifted",
		note:  "The kernel for over 1,024 keys lets each row see the next key.",
		solve: when(keysAbove(1024), rewrite(func(c *call) { c.shiftDiagonal(1) })),
	},
	{
		name: "cached-causal-misses-self", cause: "causal-shifted", declares: bottomRight,
		note:  "With more keys than queries, a row does not see its own key.",
		solve: when(func(c *call) bool { return c.Lk > c.Lq }, rewrite(func(c *call) { c.shiftDiagonal(-1) })),
	},
	{
		name: "row-divided-by-group", cause: "keys-dropped",
		note:   "Under GQA, divides the row by the group size though the heads are not packed.",
		source: "https://github.com/Dao-AILab/flash-attention/pull/2528",
		solve: when(both(isCausal, isGrouped),
			rewrite(func(c *call) { c.replaceCausal(func(i int) int { return i / c.group() }) })),
	},
	{
		name: "mask-stops-at-diagonal-tile", cause: "keys-dropped", needs: features{attn.Mask},
		note:   "With a mask on a square problem, skips the tiles of 64 beyond the diagonal.",
		source: "https://github.com/sgl-project/sglang/pull/39703",
		solve: when(both(hasMask, isSquare),
			rewrite(func(c *call) { c.hide(func(i, j int) bool { return j/64 > i/64 }) })),
	},
	{
		name: "chunk-aligned-top-left", cause: "align-swapped", declares: bottomRight,
		note:  "Aligns bottom-right for one query, and top-left for several.",
		solve: when(func(c *call) bool { return c.Lq > 1 }, rewrite(alignTopLeft)),
	},
	{
		name: "offset-never-negative", cause: "align-swapped", declares: bottomRight,
		note:  "Clamps Lk − Lq at zero.",
		solve: when(func(c *call) bool { return c.Lq > c.Lk }, rewrite(alignTopLeft)),
	},
	{
		name: "window-without-offset", cause: "align-swapped", needs: features{attn.Windowed}, declares: bottomRight,
		note:  "Adds Lk − Lq only when causal is set, so a lone window is aligned top-left.",
		solve: when(func(c *call) bool { return !c.Causal }, rewrite(alignTopLeft)),
	},
	{
		name: "window-size-as-distance", cause: "window-too-wide", needs: features{attn.Windowed},
		note:   "Sees one key too many on the left.",
		source: "https://github.com/huggingface/transformers/issues/39408",
		solve:  rewrite(func(c *call) { c.resizeWindow(0, func(keys int) int { return keys + 1 }) }),
	},
	{
		name: "right-side-exclusive", cause: "window-too-narrow", needs: features{attn.Windowed},
		note:  "Sees one key too few on the right.",
		solve: rewrite(func(c *call) { c.resizeWindow(1, func(keys int) int { return max(0, keys-1) }) }),
	},
	{
		name: "window-right-then-left", cause: "window-sides-swapped", needs: features{attn.Windowed},
		note: "Without causal, reads the window as (right, left).",
		solve: when(func(c *call) bool { return hasWindow(c) && !c.Causal },
			rewrite(func(c *call) { c.Window = &attn.Window{c.Window[1], c.Window[0]} })),
	},
	{
		name: "window-skips-partial-tile", cause: "keys-dropped", needs: features{attn.Windowed},
		note: "For a left side of 64 or more, rounds the first key up to a tile of 32.",
		solve: when(func(c *call) bool { return hasWindow(c) && c.Window[0] >= 64 }, rewrite(func(c *call) {
			c.hide(func(i, j int) bool { return j < roundUp(i-c.Window[0], 32) })
		})),
	},
}

func alignTopLeft(c *call) { c.Align = attn.TopLeft }
