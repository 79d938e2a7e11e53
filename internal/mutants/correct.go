package mutants

import (
	"errors"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

var (
	maskFeatures    = features{attn.Windowed, attn.Mask, attn.KeyPadding}
	scoreFeatures   = slices.Concat(maskFeatures, features{attn.Bias, attn.Softcap})
	servingFeatures = features{attn.Windowed, attn.Softcap, attn.QOffset, attn.KVLen, attn.Sinks, attn.ReturnLSE, attn.BlockTable}
	layerFeatures   = features{attn.KeyPadding, attn.Dropout, attn.Gradients}
)

var correctEngines = []entry{
	{
		name: "sequential", needs: scoreFeatures,
		note:  "One key at a time, rescaling whenever the maximum rises.",
		solve: emulate(func(k *kernel) { k.tile = 1 }),
	},
	{
		name: "two-pass", needs: scoreFeatures,
		note:  "Finds the maximum, normalises the weights, and then multiplies by v.",
		solve: emulate(dense, wholeRow, weighing(normaliseWeights)),
	},
	{
		name: "tiled", needs: scoreFeatures,
		note:  "An online softmax over tiles of 64 keys.",
		solve: emulate(),
	},
	{
		name: "reversed", needs: scoreFeatures,
		note:  "Takes tiles of 48 keys from last to first.",
		solve: emulate(func(k *kernel) { k.tile, k.reversed = 48, true }),
	},
	{
		name: "pairwise", needs: maskFeatures,
		note:  "Adds every sum as a tree.",
		solve: emulate(wholeRow, func(k *kernel) { k.dots, k.mix, k.total = pairwiseDots, pairwiseMix, pairwiseTotal }),
	},
	{
		name: "split-k", needs: scoreFeatures,
		note:  "Splits a row every 96 keys, and joins the parts by their log-sum-exps.",
		solve: emulate(func(k *kernel) { k.tile, k.split = 32, 96 }),
	},
	{
		name: "exp2-folded-scale", needs: scoreFeatures,
		note: "Folds log₂e into the scale, the softcap and the bias, and uses exp2.",
		solve: emulate(func(k *kernel) {
			k.unit, k.exp = math.Log2E, guarded(func(score, top float32) float32 { return exp2(score - top) })
		}),
	},
	{
		name: "narrow-weights", needs: scoreFeatures,
		note:  "Rounds the weights to the dtype before the product with v.",
		solve: emulate(weighing(narrowWeights)),
	},
	{
		name: "lazy-rescale", needs: scoreFeatures,
		note: "Keeps a stale maximum until the weights would pass 256, and rounds them to the dtype.",
		solve: emulate(weighing(narrowWeights), func(k *kernel) {
			k.raise = func(r *row, tile span, top float32) float32 {
				if raised := runningMax(r, tile, top); !(raised-top <= 8*math.Ln2) {
					return raised
				}
				return top
			}
		}),
	},
	{
		name: "tensor-core", needs: maskFeatures,
		note:  "Adds 16 products at a time to accumulators that truncate.",
		solve: emulate(tensorCores),
	},
	{
		name: "block-truncating-core", needs: features{attn.Mask}, declares: asFused,
		note:  "Aligns 8 products and the accumulator to the largest of them, and cuts each to 24 bits before adding.",
		solve: when(isQuickToEmulate, emulate(weighing(narrowWeights), func(k *kernel) { k.dots, k.mix = alignedDots, alignedMix })),
	},
	{
		name: "split-outputs-in-the-dtype", needs: features{attn.Windowed, attn.Softcap, attn.KVLen}, declares: asFused,
		note:  "Rounds the weights, and stores each part of 48 keys in the dtype before the parts are merged.",
		solve: emulate(weighing(narrowWeights), func(k *kernel) { k.tile, k.split, k.store = 16, 48, narrowPart }),
	},
	{
		name: "backward-scales-k", needs: features{attn.Gradients}, only: halfTypes, declares: asFused,
		note: "Its backward pass recomputes the scores from k times the scale and log₂e, rounded to the dtype.",
		solve: emulate(weighing(narrowWeights), func(k *kernel) {
			k.backward.score, k.backward.store = scoreFromScaledK, narrowFlow(func(*row) float32 { return 1 })
		}),
	},
	{
		name: "backward-divides-by-the-cap", needs: features{attn.Gradients, attn.Softcap}, only: halfTypes, declares: asFused,
		note: "Rounds dS to the dtype after multiplying it by scale/cap, and multiplies by the cap last.",
		solve: emulate(weighing(narrowWeights), func(k *kernel) {
			k.backward.store = narrowFlow(func(r *row) float32 { return float32(r.scale() / max(1, r.Softcap)) })
		}),
	},
	{
		name: "scales-q-first", needs: maskFeatures,
		note:  "Rounds q times the scale to the dtype, and leaves auto to measure that.",
		solve: rewrite(func(c *call) { c.Q, c.Scale = scaled(c.Q, c.scale()), new(1.0) }),
	},
	{
		name: "root-of-the-scale-in-both", needs: features{attn.Mask, attn.Bias},
		note: "Rounds the square root of the scale to the dtype, and then its products with q and with k.",
		solve: rewrite(func(c *call) {
			root := c.DType().Format().Round(math.Sqrt(math.Abs(c.scale())))
			c.Q, c.K, c.Scale = scaled(c.Q, math.Copysign(root, c.scale())), scaled(c.K, root), new(1.0)
		}),
	},
	{
		name: "unfused", needs: features{attn.Mask, attn.Bias, attn.Softcap}, only: halfTypes,
		note: "Stores every step in the dtype, the softmax's own included, and leaves auto to measure that.",
		solve: emulate(dense, wholeRow, stages(narrowScores, scaleScores, narrowScores, capScores, narrowScores, addBias, narrowScores, maskScores),
			weighing(narrowWeights, normaliseWeights, narrowWeights)),
	},
	{
		name: "finite-mask-with-guard", needs: maskFeatures,
		note:  "Masks with −1e30, and zeroes the rows that see no key.",
		solve: emulate(dense, guardEmpty, stages(scaleScores, maskWith(-1e30))),
	},
	{
		name: "empty-rows-nan", needs: scoreFeatures,
		note:  "Gives NaN for a row that sees no key.",
		solve: correct.onEmptyRows(fillWithNaN),
	},
	{
		name: "empty-rows-error", needs: scoreFeatures,
		note:  "Refuses a call in which a row sees no key.",
		solve: when(func(c *call) bool { return len(c.emptyRows()) > 0 }, refuse("a row sees no key")),
	},
	{
		name: "bottom-right", needs: features{attn.Windowed, attn.KeyPadding, attn.Softcap}, declares: bottomRight,
		note:  "Aligns bottom-right, with reversed tiles, narrow weights and exp2 of a fused multiply-add.",
		solve: emulate(flashStyle),
	},
	{
		name: "tight-limits",
		note: "Takes only square problems of head size 64 or 128, whose length is a multiple of 16.",
		declares: attn.Capabilities{
			HeadSizes: []int{64, 128}, LengthMultiple: 16, SquareOnly: true,
			Unsupported: features{attn.GQA, attn.CrossLength, attn.ValueSize, attn.Scale},
		},
		solve: func(c *call) (attn.Outputs, error) {
			if c.Lk%16 != 0 || c.D != 64 && c.D != 128 {
				return refuse("no kernel fits this shape")(c)
			}
			return emulate(weighing(narrowWeights))(c)
		},
	},
	{
		name: "eager", needs: features{attn.Mask, attn.KeyPadding, attn.Bias}, declares: attn.Capabilities{Precision: "eager"},
		note: "Rounds the scores, the biased scores and the normalised weights to the dtype, and says so.",
		solve: emulate(dense, wholeRow, stages(scaleScores, narrowScores, addBias, narrowScores, maskScores),
			weighing(normaliseWeights, narrowWeights)),
	},
	{
		name: "paged-split-k", needs: servingFeatures, declares: bottomRight,
		note:  "Gathers pages, splits a row every 128 keys, and seeds the first part with the sink.",
		solve: emulate(weighing(narrowWeights), func(k *kernel) { k.tile, k.split = 16, 128 }),
	},
	{
		name: "row-by-row-backward", needs: slices.Concat(scoreFeatures, features{attn.Gradients, attn.BiasGradient, attn.Dropout}),
		note:  "Recomputes the weights from each row's maximum and sum, and takes Σ P·dP from the rounded output.",
		solve: emulate(),
	},
	{
		name: "unseeded-dropout", needs: features{attn.Mask, attn.Dropout},
		note: "Ignores the seed, and drops other weights on each call.",
		start: func() solver {
			var calls uint32
			return when(drops, emulate().given(func(c *call) { calls++; c.Seed = calls }))
		},
	},
	{
		name: "fused-layer", needs: layerFeatures, declares: asLayer,
		note:  "A layer that keeps every step in f32.",
		solve: correct,
	},
	{
		name: "module-layer", needs: layerFeatures, declares: asLayer,
		note:  "A layer that rounds q, k, v and the merged heads to the dtype.",
		solve: module(emulate()),
	},
}

func exp2(x float32) float32 { return float32(math.Exp(float64(x) * math.Ln2)) }

func tensorCores(k *kernel) {
	unit := accumulator{16, addTruncating}
	k.dots, k.mix = unit.dots, unit.mix
	weighing(narrowWeights)(k)
}

// isQuickToEmulate holds for the longest rows, and not for the largest squares.
func isQuickToEmulate(c *call) bool { return c.B*c.Hq*c.Lq*c.Lk*(c.D+c.Dv) < 1<<19 || c.Lq <= 2 }

func narrowPart(r *row, s partial) partial {
	if s.sum != 0 {
		apply(s.acc, func(x float32) float32 { return r.narrow(x/s.sum) * s.sum })
	}
	return s
}

func scoreFromScaledK(r *row, j int) (score float32) {
	for n, x := range r.k[j*r.D:][:r.D] {
		score += r.q[n] * r.narrow(x*float32(r.scale()*math.Log2E))
	}
	return score * math.Ln2
}

// narrowFlow rounds dS while it is multiplied by a factor.
func narrowFlow(factor func(*row) float32) func(*row, float32) float32 {
	return func(r *row, dScore float32) float32 {
		if by := factor(r); by != 0 {
			return r.narrow(dScore*by) / by
		}
		return dScore
	}
}

func flashStyle(k *kernel) {
	const log2E = float64(float32(math.Log2E))
	k.tile, k.reversed = 128, true
	k.exp = guarded(func(score, top float32) float32 {
		return exp2(float32(float64(score)*log2E - float64(float32(float64(top)*log2E))))
	})
	weighing(narrowWeights)(k)
}

func refuse(reason string) solver {
	return func(*call) (attn.Outputs, error) { return nil, errors.New(reason) }
}

func fillWithNaN(_ *call, _ position, row []float32) { fill(row, nan) }
