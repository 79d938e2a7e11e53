package mutants

import (
	"bytes"
	"math"
	"math/rand/v2"

	"github.com/attnconform/attnconform/attn"
)

// Each of these depends on earlier calls, or leaves a mark for later ones.
var stateFaults = []entry{
	{
		name: "mask-cached-by-shape", cause: "stale-state", needs: features{attn.Mask},
		note: "Reuses the last call's mask if the new one has the same shape.",
		start: afterSameShape(func(c, last *call) {
			if hasMask(c) && hasMask(last) && c.Mask.String() == last.Mask.String() {
				c.Mask = last.Mask
			}
		}),
	},
	{
		name: "plan-keeps-scale", cause: "stale-state",
		note:  "Plans again only when the shape changes, and the scale is part of the plan.",
		start: afterSameShape(func(c, last *call) { c.Scale = last.Scale }),
	},
	{
		name: "plan-keeps-causal", cause: "stale-state",
		note:  "Plans again only when the shape changes, and causal is part of the plan.",
		start: afterSameShape(func(c, last *call) { c.Causal = last.Causal }),
	},
	{
		name: "evicted-keys-stay-out", cause: "stale-state", needs: features{attn.Windowed},
		note: "Keys that the last call's window evicted are missing from a call of that shape with no window.",
		start: afterSameShape(func(c, last *call) {
			if !hasWindow(c) && hasWindow(last) {
				c.Window = &attn.Window{last.Window[0], -1}
			}
		}),
	},
	{
		name: "values-cached-by-keys", cause: "stale-state",
		note: "Keeps its packed copy of v for as long as k is unchanged.",
		start: afterSameShape(func(c, last *call) {
			if bytes.Equal(c.K.Data, last.K.Data) {
				c.V = last.V
			}
		}),
	},
	{
		name: "buffer-keeps-old-keys", cause: "stale-state",
		note: "Copies k and v over those of a longer call before, and reads on to a multiple of 8 keys.",
		start: remembering(func(c, last *call) {
			resized := c.Dims
			resized.Lq, resized.Lk = last.Lq, last.Lk
			if resized == last.Dims && last.Lk > c.Lk {
				last.keepKeys(min(last.Lk, roundUp(c.Lk, 8)))
				c.K, c.V = extended(c.K, last.K), extended(c.V, last.V)
			}
		}),
	},
	{
		name: "empty-rows-keep-old-output", cause: "stale-state", needs: features{attn.Mask},
		note: "Never writes an empty row, and reuses its output buffer.",
		start: func() solver {
			var buffer []float32
			return when(hasMask, correct.onEmptyRows(func(c *call, at position, row []float32) {
				copy(row, buffer[min(at.index*c.Dv, len(buffer)):])
			})).then(attn.Out, func(_ *call, out []float32) { buffer = out })
		},
	},
	{
		name: "q-scaled-in-place", cause: "input-modified",
		note:  "Answers correctly, but leaves q multiplied by the scale.",
		solve: correct.then(attn.Out, func(c *call, _ []float32) { copy(c.Q.Data, scaled(c.Q, c.scale()).Data) }),
	},
	{
		name: "causal-written-into-mask", cause: "input-modified", needs: features{attn.Mask},
		note: "Answers correctly, but clears the future in the caller's mask if that has every row and key.",
		solve: when(both(isCausal, hasMask), correct.then(attn.Out, func(c *call, _ []float32) {
			if merged := *c; c.Mask.Shape[2]*c.Mask.Shape[3] == c.Lq*c.Lk {
				merged.hide(func(i, j int) bool { return j > i })
				copy(c.Mask.Data, merged.Mask.Data)
			}
		})),
	},
	{
		name: "atomic-sums", cause: "nondeterministic", only: onlyF32, declares: attn.Capabilities{Deterministic: true},
		note: "Promises the same bits for the same call, yet the last bit of every other answer is different.",
		start: func() solver {
			odd := false
			return correct.then(attn.Out, func(_ *call, out []float32) {
				if odd = !odd; odd {
					out[0] = math.Nextafter32(out[0], 0)
				}
			})
		},
	},
	{
		name: "racing-last-row", cause: "flaky", neverReset: true,
		note: "One call in 50 returns before its last row is written.",
		start: func() solver {
			chance := rand.New(rand.NewPCG(1, 2))
			return correct.then(attn.Out, func(c *call, out []float32) {
				if chance.IntN(50) == 0 {
					clear(out[len(out)-c.Dv:])
				}
			})
		},
	},
}

// remembering lets a change see the last call of the same dtype, as it was solved.
func remembering(change func(c, last *call)) func() solver {
	return func() solver {
		var last *call
		return rewrite(func(c *call) {
			if last != nil && last.DType() == c.DType() {
				change(c, last)
			}
			last = newCall(*c.Clone())
		})
	}
}

func afterSameShape(change func(c, last *call)) func() solver {
	return remembering(func(c, last *call) {
		if c.Dims == last.Dims {
			change(c, last)
		}
	})
}
