package mutants

import (
	"math/bits"

	"github.com/attnconform/attnconform/attn"
)

// Each of these reads or writes the wrong batch, head or row.
var layoutFaults = []entry{
	{
		name: "kv-heads-tiled", cause: "gqa-tiled",
		note:   "Query head h reads KV head h mod Hkv.",
		source: "https://github.com/onnx/onnx/pull/7274",
		solve:  when(isGrouped, rewrite(func(c *call) { c.mapHeads(func(h int) int { return h % c.Hkv }) })),
	},
	{
		name: "group-by-shift", cause: "head-mapping",
		note: "Divides by the group size with a shift, which is right only for powers of two.",
		solve: when(isGrouped, rewrite(func(c *call) {
			c.mapHeads(func(h int) int { return min(h>>(bits.Len(uint(c.group()))-1), c.Hkv-1) })
		})),
	},
	{
		name: "long-decode-reads-head-0", cause: "head-mapping", only: halfTypes,
		note:   "The GQA decode kernel for 1,024 keys or more has no stride between KV heads.",
		source: "https://github.com/pytorch/pytorch/issues/174861",
		solve: when(func(c *call) bool { return isDecode(c) && isGrouped(c) && c.Lk >= 1024 },
			rewrite(func(c *call) { c.K, c.V = reindexed(c.K, 1, first), reindexed(c.V, 1, first) })),
	},
	{
		name: "multi-query-shares-batch", cause: "batch-mapping",
		note: "With one KV head for several query heads, zeroes the batch stride along with the head's.",
		solve: when(func(c *call) bool { return isGrouped(c) && c.Hkv == 1 },
			rewrite(func(c *call) { c.K, c.V = reindexed(c.K, 0, first), reindexed(c.V, 0, first) })),
	},
	{
		name: "mask-of-head-0", cause: "mask-broadcast", needs: features{attn.Mask},
		note:  "Every head uses the first head's mask.",
		solve: when(hasMask, rewrite(func(c *call) { c.Mask = reindexed(c.Mask, 1, first) })),
	},
	{
		name: "mask-tiled-over-heads", cause: "mask-broadcast", needs: features{attn.Mask},
		note: "Expands a mask [B,1,·,·] over the heads by tiling, which pairs it with the wrong batch.",
		solve: when(func(c *call) bool { return hasMask(c) && c.Mask.Shape[1] == 1 }, rewrite(func(c *call) {
			s := c.Mask.Shape
			c.Mask = c.Mask.Take(0, tabulate(c.B*c.Hq, func(n int) int { return n % s[0] })).Reshape(c.B, c.Hq, s[2], s[3])
		})),
	},
	{
		name: "mask-row-within-tile", cause: "mask-broadcast", needs: features{attn.Mask},
		note:  "Indexes the mask by the row within a tile of 32 queries.",
		solve: when(hasMask, rewrite(func(c *call) { c.Mask = reindexed(c.Mask, 2, func(i int) int { return i % 32 }) })),
	},
	{
		name: "padding-of-batch-0", cause: "mask-broadcast", needs: features{attn.KeyPadding},
		note: "On decode, every batch uses the first one's key padding.",
		solve: when(both(hasPadding, isDecode),
			rewrite(func(c *call) { c.KeyPadding = reindexed(c.KeyPadding, 0, first) })),
	},
	{
		name: "square-mask-transposed", cause: "mask-transposed", needs: features{attn.Mask},
		note: "On square problems, reads the mask column by column.",
		solve: when(both(hasMask, isSquare), rewrite(func(c *call) {
			c.remask(func(old func(i, j int) bool, i, j int) bool { return old(j, i) })
		})),
	},
	{
		name: "row-mask-skipped", cause: "mask-ignored", needs: features{attn.Mask},
		note:  "Skips a mask whose key axis is broadcast, as if it could not matter.",
		solve: when(func(c *call) bool { return hasMask(c) && c.Mask.Shape[3] < c.Lk }, rewrite(dropMask)),
	},
	{
		name: "key-mask-is-padding", cause: "mask-inverted", needs: features{attn.Mask},
		note: "Passes a mask [B,1,1,Lk] on as key padding, without inverting it.",
		solve: when(func(c *call) bool { return hasMask(c) && c.Mask.Shape[1]*c.Mask.Shape[2] == 1 && c.Lq > 1 },
			rewrite(func(c *call) { c.Mask = inverted(c.Mask) })),
	},
	{
		name: "bias-by-kv-head", cause: "bias-broadcast", needs: features{attn.Bias},
		note: "Under GQA, indexes the bias by the KV head.",
		solve: when(both(hasBias, isGrouped),
			rewrite(func(c *call) { c.Bias = reindexed(c.Bias, 1, func(h int) int { return h / c.group() }) })),
	},
	{
		name: "shared-heads-share-batch", cause: "bias-broadcast", needs: features{attn.Bias},
		note: "A bias that is broadcast over the heads is also broadcast over the batch.",
		solve: when(func(c *call) bool { return hasBias(c) && c.Bias.Shape[1] < c.Hq },
			rewrite(func(c *call) { c.Bias = reindexed(c.Bias, 0, first) })),
	},
	{
		name: "permuted-read-as-contiguous", cause: "strides-ignored", needs: features{attn.Strided},
		note:   "Reads a transposed view of q as if it were contiguous.",
		source: "https://github.com/pytorch/pytorch/issues/181133",
		solve: when(func(c *call) bool { return c.Strides == attn.Transposed },
			rewrite(func(c *call) { c.Q = swapAxes(c.Q).Reshape(c.Q.Shape...) })),
	},
	{
		name: "rows-share-a-buffer", cause: "rows-repeated",
		note: "With several heads, every position is a view of one buffer, and so holds the last row.",
		solve: when(func(c *call) bool { return c.Hq > 1 }, correct.then(attn.Out, func(c *call, out []float32) {
			rows := attn.FromFloats(attn.F32, out, c.B*c.Hq, c.Lq, c.Dv)
			copy(out, reindexed(rows, 1, func(int) int { return c.Lq - 1 }).Float32s())
		})),
	},
	{
		name: "unequal-lengths-zipped", cause: "bad-shape-accepted", declares: attn.Capabilities{RejectsBadShapes: true},
		note: "Promises to reject bad shapes, yet stops at the shorter of k and v.",
		solve: when(func(c *call) bool { return c.V.Shape[2] != c.Lk },
			rewrite(func(c *call) { c.keepKeys(min(c.Lk, c.V.Shape[2])) })),
	},
}
