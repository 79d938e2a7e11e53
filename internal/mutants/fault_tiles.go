package mutants

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Each of these goes wrong at the end of a tile, or between two.
var tileFaults = []entry{
	{
		name: "zero-keys-fill-tile", cause: "zero-padded-keys",
		note:  "Above 16 keys, pads to a multiple of 16 with zero keys, which take part in the softmax.",
		solve: when(keysAbove(16), rewrite(func(c *call) { c.appendZeroKeys(roundUp(c.Lk, 16)) })),
	},
	{
		name: "one-zero-key", cause: "zero-padded-keys",
		note:  "A bounds check with ≤ admits one zero key when the last tile of 256 lacks just one.",
		solve: when(func(c *call) bool { return c.Lk%256 == 255 }, rewrite(func(c *call) { c.appendZeroKeys(c.Lk + 1) })),
	},
	{
		name: "lone-last-key-dropped", cause: "keys-dropped",
		note: "Counts tiles of 128 from the last index, and so loses a tile that holds one key.",
		solve: when(func(c *call) bool { return c.Lk > 128 && c.Lk%128 == 1 },
			rewrite(func(c *call) { c.keepKeys(c.Lk - 1) })),
	},
	{
		name: "split-remainder-dropped", cause: "keys-dropped",
		note:  "Splits a decode row of over 512 keys into 8 equal parts, and loses the remainder.",
		solve: when(both(isDecode, keysAbove(512)), rewrite(func(c *call) { c.keepKeys(c.Lk / 8 * 8) })),
	},
	{
		name: "clamped-loads-counted", cause: "keys-repeated",
		note: "Above 64 keys, fills the last vector of 8 with copies of the last key.",
		solve: when(keysAbove(64), rewrite(func(c *call) {
			c.takeKeys(roundUp(c.Lk, 8), func(j int) int { return min(j, c.Lk-1) })
		})),
	},
	{
		name: "splits-overlap", cause: "keys-repeated",
		note: "Without causal, key 1,024 belongs to both parts of a split row.",
		solve: when(func(c *call) bool { return c.Lk > 1024 && !c.Causal }, rewrite(func(c *call) {
			c.takeKeys(c.Lk+1, func(j int) int { return j - min(j/1025, 1) })
		})),
	},
	{
		name: "partial-query-tile-skipped", cause: "rows-unwritten",
		note: "Above 96 queries, rounds the number of tiles of 96 down.",
		solve: correct.thenRows(attn.Out, func(c *call, at position, row []float32) {
			if c.Lq > 96 && at.i >= c.Lq/96*96 {
				clear(row)
			}
		}),
	},
	{
		name: "dot-without-tail", cause: "channels-dropped",
		note: "Above a head size of 32, the dot product has no loop for the channels past a multiple of 8.",
		solve: when(func(c *call) bool { return c.D > 32 && c.D%8 != 0 }, rewrite(func(c *call) {
			channels := tabulate(c.D&^7, func(n int) int { return n })
			c.Q, c.K, c.Scale = c.Q.Take(3, channels), c.K.Take(3, channels), new(c.scale())
		})),
	},
	{
		name: "wide-values-cut", cause: "channels-dropped",
		note:  "Writes at most 192 channels of the output.",
		solve: correct.thenRows(attn.Out, func(c *call, _ position, row []float32) { clear(row[min(192, c.Dv):]) }),
	},
	{
		name: "value-loop-runs-to-d", cause: "channels-dropped",
		note:  "Loops over D channels of the output, not Dv.",
		solve: correct.thenRows(attn.Out, func(c *call, _ position, row []float32) { clear(row[min(c.D, c.Dv):]) }),
	},
	{
		name: "accumulator-not-rescaled", cause: "rescale-missing",
		note: "When the maximum rises in a later tile of 256, rescales the sum but not the output.",
		solve: when(keysAbove(256), emulate(func(k *kernel) {
			k.tile, k.rescale = 256, func(s *partial, factor float32) { s.sum *= factor }
		})),
	},
	{
		name: "small-rescales-skipped", cause: "rescale-missing",
		note: "Moves the maximum but skips the rescale when the factor is above 0.9.",
		solve: when(keysAbove(64), emulate(func(k *kernel) {
			rescale := k.rescale
			k.rescale = func(s *partial, factor float32) {
				if !(factor > 0.9) {
					rescale(s, factor)
				}
			}
		})),
	},
	{
		name: "splits-added-as-they-are", cause: "rescale-missing",
		note: "Adds the parts of a decode row of over 2,048 keys without bringing them to one maximum.",
		solve: when(both(isDecode, keysAbove(2048)), emulate(func(k *kernel) {
			k.split, k.merge = 2048, func(_ *kernel, parts []partial) partial {
				for _, part := range parts[1:] {
					parts[0].sum += part.sum
					addScaled(parts[0].acc, 1, part.acc)
				}
				return parts[0]
			}
		})),
	},
}

func (c *call) keepKeys(count int) { c.takeKeys(count, func(j int) int { return j }) }

func (c *call) appendZeroKeys(total int) {
	c.K = extended(c.K, attn.Zeros(c.DType(), c.B, c.Hkv, total, c.D))
	c.V = extended(c.V, attn.Zeros(c.DType(), c.B, c.Hkv, total, c.Dv))
}

// extended writes each head of t over the start of the same head of a longer buffer.
func extended(t, buffer *attn.Tensor) *attn.Tensor {
	heads := t.Shape[0] * t.Shape[1]
	for n, head := range slices.Collect(slices.Chunk(t.Data, len(t.Data)/heads)) {
		copy(buffer.Data[n*len(buffer.Data)/heads:], head)
	}
	return buffer
}
