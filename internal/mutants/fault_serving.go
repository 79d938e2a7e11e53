package mutants

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

var (
	withPages = features{attn.KVLen, attn.BlockTable}
	withSinks = features{attn.Sinks}
	withLSE   = features{attn.ReturnLSE}
)

var servingFaults = []entry{
	{
		name: "chunks-start-at-zero", cause: "offset-ignored", needs: features{attn.QOffset},
		note:  "Only the decode kernel reads the query offset.",
		solve: when(func(c *call) bool { return c.Lq > 1 }, rewrite(dropOffset)),
	},
	{
		name: "windowed-path-without-offset", cause: "offset-ignored", needs: features{attn.QOffset, attn.Windowed},
		note:  "The sliding-window kernel takes no query offset.",
		solve: when(hasWindow, rewrite(dropOffset)),
	},
	{
		name: "offset-of-batch-0", cause: "batch-mapping", needs: features{attn.QOffset},
		note: "Every batch uses the first one's query offset.",
		solve: when(func(c *call) bool { return c.QOffset != nil },
			rewrite(func(c *call) { c.QOffset = reindexed(c.QOffset, 0, first) })),
	},
	{
		name: "length-left-to-causal", cause: "kv-len-ignored", needs: features{attn.KVLen},
		note:  "Applies the KV length only with causal.",
		solve: when(func(c *call) bool { return !c.Causal }, rewrite(func(c *call) { c.KVLen = nil })),
	},
	{
		name: "length-is-inclusive", cause: "keys-leaked", needs: features{attn.KVLen},
		note: "Reads the slot at the KV length too.",
		solve: when(hasLengths, rewrite(func(c *call) {
			c.KVLen = mapped(c.KVLen, func(n float32) float32 { return min(n+1, float32(c.Lk)) })
		})),
	},
	{
		name: "diagonal-from-capacity", cause: "causal-shifted", needs: features{attn.KVLen}, declares: bottomRight,
		note: "Places the diagonal by the size of the cache, not by the KV length.",
		solve: when(hasLengths, rewrite(func(c *call) {
			c.QOffset = attn.FromInt32s(slices.Repeat([]int32{int32(c.Lk - c.Lq)}, c.B), c.B)
		})),
	},
	{
		name: "loads-cross-the-length", cause: "stale-slots-read", needs: features{attn.KVLen},
		note:   "Reads values up to a multiple of 16 slots, and multiplies those past the length by zero.",
		source: "https://github.com/vllm-project/vllm/pull/53856",
		solve:  when(hasLengths, readInBlocks(16)),
	},
	{
		name: "whole-last-page-read", cause: "stale-slots-read", needs: withPages,
		note:   "Reads the whole last page, and multiplies the slots past the length by zero.",
		source: "https://github.com/flashinfer-ai/flashinfer/issues/941",
		solve:  when(isPaged, func(c *call) (attn.Outputs, error) { return readInBlocks(c.K.Shape[2])(c) }),
	},
	{
		name: "ring-buffer-overwritten", cause: "keys-leaked", needs: features{attn.Windowed},
		note:   "A causal prefill longer than the window writes later keys over earlier ones before it reads any.",
		source: "https://github.com/Lightning-AI/litgpt/issues/2182",
		solve: when(func(c *call) bool { return c.Causal && isSquare(c) && hasWindow(c) && c.Window[0] >= 0 },
			rewrite(func(c *call) {
				slots := c.Window[0] + 1
				c.takeKeys(c.Lk, func(j int) int { return j + (c.Lk-1-j)/slots*slots })
			})),
	},
	{
		name: "pages-taken-in-order", cause: "block-table-ignored", needs: withPages,
		note: "Assumes that the pages lie in the pool in order.",
		solve: when(isPaged, rewrite(func(c *call) {
			inOrder := tabulate(c.BlockTable.Len(), func(n int) int32 { return int32(n % c.K.Shape[0]) })
			c.BlockTable = attn.FromInt32s(inOrder, c.BlockTable.Shape...)
		})),
	},
	{
		name: "pages-of-batch-0", cause: "batch-mapping", needs: withPages,
		note:  "Every batch uses the first one's pages.",
		solve: when(isPaged, rewrite(func(c *call) { c.BlockTable = reindexed(c.BlockTable, 0, first) })),
	},
	{
		name: "decode-without-sinks", cause: "sinks-ignored", needs: withSinks,
		note:  "The decode kernel takes no sinks.",
		solve: when(isDecode, rewrite(dropSinks)),
	},
	{
		name: "both-splits-seed-the-sink", cause: "sink-counted-twice", needs: withSinks,
		note:   "Splits a row of over 128 keys in two, and starts each half from the sink.",
		source: "https://github.com/ROCm/rocm-libraries/pull/12229",
		solve: when(both(hasSinks, keysAbove(128)), func(c *call) (attn.Outputs, error) {
			return emulate(dense, func(k *kernel) {
				k.split, k.seed = (c.Lk+1)/2, func(r *row, _ int) partial { return seedWithSink(r, 0) }
			})(c)
		}),
	},
	{
		name: "sink-times-scale", cause: "sink-scaled", needs: withSinks,
		note:  "Scales the sink along with the scores.",
		solve: when(hasSinks, rewrite(func(c *call) { c.Sinks = scaled(c.Sinks, c.scale()) })),
	},
	{
		name: "sink-by-kv-head", cause: "head-mapping", needs: withSinks,
		note: "Under GQA, indexes the sinks by the KV head.",
		solve: when(hasSinks,
			rewrite(func(c *call) { c.Sinks = reindexed(c.Sinks, 0, func(h int) int { return h / c.group() }) })),
	},
	{
		name: "lse-in-base-2", cause: "lse-base-2", needs: withLSE,
		note:   "Returns log₂ of the sum.",
		source: "https://github.com/pytorch/pytorch/issues/181645",
		solve:  correct.then(attn.LSE, times(func(*call) float64 { return math.Log2E })),
	},
	{
		name: "lse-without-sink", cause: "sinks-ignored", needs: features{attn.Sinks, attn.ReturnLSE},
		note:  "Counts the sink in the output, but not in the log-sum-exp.",
		solve: when(hasSinks, correct.taking(rewrite(dropSinks), attn.LSE)),
	},
	{
		name: "empty-lse-lands-next-door", cause: "lse-misplaced", needs: features{attn.KVLen, attn.ReturnLSE},
		note:   "The early exit for an empty sequence also writes −Inf to the first log-sum-exp of the next.",
		source: "https://github.com/Dao-AILab/flash-attention/issues/2842",
		solve: correct.then(attn.LSE, func(c *call, lse []float32) {
			for b := range c.B {
				if c.length(b) == 0 {
					lse[(b+1)%c.B*c.Hq*c.Lq] = negInf
				}
			}
		}),
	},
}

func hasLengths(c *call) bool { return c.KVLen != nil }
func isPaged(c *call) bool    { return c.BlockTable != nil }
func dropOffset(c *call)      { c.QOffset = nil }

func readInBlocks(slots int) solver {
	return emulate(func(k *kernel) {
		k.reach = func(r *row) span { return span{0, min(r.Lk, roundUp(r.length(r.b), slots))} }
	})
}
