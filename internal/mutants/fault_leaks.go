package mutants

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// In each of these, something hidden reaches the output.
var leaks = []entry{
	{
		name: "scratch-row-not-cleared", cause: "keys-leaked",
		note: "After the first head, a hidden key keeps the score that an earlier row left in the buffer.",
		solve: when(func(c *call) bool { return c.Causal && c.B*c.Hq > 1 }, emulate(dense, stages(scaleScores, func(r *row) {
			for j, visible := range r.visible {
				if visible {
					r.scratch[j] = r.scores[j]
				}
			}
			copy(r.scores, r.scratch)
		}))),
	},
	{
		name: "block-judged-by-corners", cause: "mask-ignored", needs: features{attn.Mask},
		note: "Skips the mask in a whole block of 16×16 whose four corners are visible.",
		solve: when(hasMask, rewrite(func(c *call) {
			c.remask(func(old func(i, j int) bool, i, j int) bool {
				top, left, bottom, right := i&^15, j&^15, i|15, j|15
				return old(i, j) || bottom < c.Lq && right < c.Lk &&
					old(top, left) && old(top, right) && old(bottom, left) && old(bottom, right)
			})
		})),
	},
	{
		name: "mask-tail-unread", cause: "keys-leaked", needs: features{attn.Mask},
		note: "Packs the mask into words of 32 keys, and takes a last, partial word as visible.",
		solve: when(both(hasMask, keysAbove(32)), rewrite(func(c *call) {
			c.remask(func(old func(i, j int) bool, i, j int) bool { return j >= c.Lk&^31 || old(i, j) })
		})),
	},
	{
		name: "padding-counted", cause: "padding-as-length", needs: features{attn.KeyPadding},
		note: "Counts the real tokens, and assumes that they come first.",
		solve: when(hasPadding, rewrite(func(c *call) {
			c.KeyPadding = edited(c.KeyPadding, func(padding []float32) {
				for sequence := range slices.Chunk(padding, c.Lk) {
					slices.Sort(sequence)
				}
			})
		})),
	},
	{
		name: "weights-floored", cause: "keys-leaked", needs: features{attn.Mask}, only: notF16,
		note: "With a mask, clamps each weight at 1e-12 from below, those of hidden keys too.",
		solve: when(hasMask, emulate(wholeRow, weighing(func(r *row, tile span, _ *partial) {
			apply(r.weights[tile.lo:tile.hi], func(w float32) float32 { return max(w, 1e-12) })
		}))),
	},
	{
		name: "max-before-mask", cause: "max-includes-hidden", needs: features{attn.Mask},
		note: "Takes the maximum before masking, so a high hidden score flushes the visible weights.",
		solve: when(both(hidesKeys, scoresMayReach(20)), emulate(dense, wholeRow,
			stages(scaleScores, func(r *row) { copy(r.scratch, r.scores) }, maskScores),
			func(k *kernel) { k.raise = func(r *row, _ span, _ float32) float32 { return slices.Max(r.scratch) } })),
	},
	{
		name: "zero-times-hidden-nan", cause: "hidden-nan-leaked", needs: features{attn.KeyPadding},
		declares: attn.Capabilities{HiddenNaNSafe: true},
		note:     "Promises to keep hidden NaN out, yet multiplies hidden values by zero.",
		solve:    when(func(c *call) bool { return slices.ContainsFunc(c.V.Float32s(), isNaN) }, emulate(dense)),
	},
}
