package mutants

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Each of these mishandles a row, or a tile of one, in which no key is visible.
var emptyRowFaults = []entry{
	{
		name: "empty-row-averages", cause: "empty-row-mean", needs: features{attn.Mask},
		note:   "Gives the mean of v for a row that sees no key.",
		source: "https://github.com/microsoft/onnxruntime/pull/28958",
		solve:  when(hasMask, correct.onEmptyRows(fillWithMean)),
	},
	{
		name: "left-padding-reads-future", cause: "empty-row-mean", needs: features{attn.Mask, attn.KeyPadding},
		note:  "Guards empty rows, except those that causal and the key padding make together.",
		solve: when(both(isCausal, hasPadding), correct.onEmptyRows(fillWithMean)),
	},
	{
		name: "fast-path-without-guard", cause: "empty-row-inconsistent", needs: features{attn.Mask},
		note:   "An empty row is zero, but NaN on the path for over 64 keys.",
		source: "https://github.com/pytorch/pytorch/pull/190486",
		solve:  when(both(hasMask, keysAbove(64)), correct.onEmptyRows(fillWithNaN)),
	},
	{
		name: "guard-reads-mask-alone", cause: "empty-row-inconsistent", needs: features{attn.Mask},
		note:   "An empty row is zero if the mask alone empties it, and NaN if causal has a part.",
		source: "https://github.com/tracel-ai/burn/issues/4694",
		solve: when(both(hasMask, isCausal), correct.onEmptyRows(func(c *call, at position, row []float32) {
			if slices.Contains(broadcastRow(c.Mask.Bools(), c.Mask.Shape, at), true) {
				fill(row, nan)
			}
		})),
	},
	{
		name: "hidden-first-tile", cause: "hidden-tile-nan", needs: features{attn.Mask},
		note:   "Takes −Inf from −Inf when the mask hides a row's first 512 keys.",
		source: "https://github.com/pytorch/pytorch/issues/127055",
		solve:  when(both(hasMask, keysAbove(512)), emulate(guardEmpty, func(k *kernel) { k.tile, k.exp = 512, plainExp })),
	},
	{
		name: "window-leaves-tile-behind", cause: "hidden-tile-nan", needs: features{attn.Windowed},
		note:  "Takes −Inf from −Inf once the window has left the first 32 keys.",
		solve: when(both(hasWindow, keysAbove(32)), emulate(dense, guardEmpty, func(k *kernel) { k.tile, k.exp = 32, plainExp })),
	},
	{
		name: "hidden-split", cause: "hidden-tile-nan", needs: features{attn.KeyPadding},
		note: "A part of 128 keys that are all padding makes the split row NaN.",
		solve: when(both(hasPadding, keysAbove(128)),
			emulate(guardEmpty, wholeRow, func(k *kernel) { k.split, k.exp = 128, plainExp })),
	},
	{
		name: "short-nan-row-is-zero", cause: "nan-swallowed",
		note:   "With fewer than 8 keys, the empty-row guard also zeroes a row that is NaN.",
		source: "https://github.com/pytorch/pytorch/issues/141128",
		solve:  when(func(c *call) bool { return c.Lk < 8 }, correct.then(attn.Out, zeroNaNs)),
	},
	{
		name: "nan-to-num", cause: "nan-swallowed", needs: features{attn.Mask},
		note:  "With a mask, deals with empty rows by zeroing every NaN in the output.",
		solve: when(hasMask, correct.then(attn.Out, zeroNaNs)),
	},
}

func fillWithMean(c *call, at position, row []float32) {
	head := c.V.Reshape(c.B*c.Hkv, c.Lk*c.Dv).Take(0, []int{c.kvHead(at)})
	sequentialMix(nil, row, slices.Repeat([]float32{1 / float32(c.Lk)}, c.Lk), head.Float32s())
}

func zeroNaNs(_ *call, out []float32) {
	for n, x := range out {
		if isNaN(x) {
			out[n] = 0
		}
	}
}
