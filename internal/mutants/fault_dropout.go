package mutants

import "github.com/attnconform/attnconform/attn"

var withDropout = features{attn.Dropout}

var dropoutFaults = []entry{
	{
		name: "always-training", cause: "dropout-in-eval", needs: withDropout,
		note:  "Drops weights whether or not it is training.",
		solve: rewrite(forceTraining),
	},
	{
		name: "layer-always-training", cause: "dropout-in-eval", needs: withDropout, declares: asLayer,
		note:  "A layer that drops weights whether or not it is training.",
		solve: rewrite(forceTraining),
	},
	{
		name: "kept-weights-not-raised", cause: "dropout-unscaled", needs: withDropout,
		note:  "Does not divide by 1 − p.",
		solve: when(drops, correct.then(attn.Out, times(func(c *call) float64 { return 1 - c.Dropout }))),
	},
	{
		name: "drop-before-the-sum", cause: "dropout-renormalised", needs: withDropout,
		note: "Drops keys before the softmax, so the kept weights still add up to 1.",
		solve: when(drops, emulate(func(k *kernel) {
			k.weigh = nil
			k.total = func(r *row, sum float32, weights []float32) float32 {
				dropWeights(r, r.reach, nil)
				return sequentialTotal(r, sum, weights)
			}
		}, wholeRow)),
	},
	{
		name: "p-is-the-keep-rate", cause: "dropout-rate", needs: withDropout,
		note:  "Keeps a weight with chance p.",
		solve: dropAtRate(func(p float64) float64 { return 1 - p }),
	},
	{
		name: "rate-a-fifth-too-low", cause: "dropout-rate", needs: withDropout,
		note:  "Drops four fifths as many weights as it should.",
		solve: dropAtRate(func(p float64) float64 { return 0.8 * p }),
	},
	{
		name: "causal-kernel-never-drops", cause: "dropout-rate", needs: withDropout,
		note:  "The causal kernel has no dropout.",
		solve: when(isCausal, rewrite(dropDropout)),
	},
	{
		name: "heads-drop-alike", cause: "dropout-correlated", needs: withDropout,
		note:  "Every head drops the same weights.",
		solve: drawFrom(func(r *row) int { return r.b*r.Lq + r.i }),
	},
	{
		name: "batches-drop-alike", cause: "dropout-correlated", needs: withDropout,
		note:  "Every batch drops the same weights.",
		solve: drawFrom(func(r *row) int { return r.h*r.Lq + r.i }),
	},
	{
		name: "query-tiles-drop-alike", cause: "dropout-correlated", needs: withDropout,
		note:  "The random numbers start again every 16 rows.",
		solve: drawFrom(func(r *row) int { return r.index - r.i + r.i%16 }),
	},
	{
		name: "dropout-path-without-mask", cause: "mask-ignored", needs: features{attn.Dropout, attn.Mask},
		note:  "The dropout pattern overwrites the mask.",
		solve: when(drops, rewrite(dropMask)),
	},
}

func forceTraining(c *call) { c.Training = true }
func dropDropout(c *call)   { c.Training = false }

// times is an edit that multiplies an output.
func times(factor func(c *call) float64) func(*call, []float32) {
	return func(c *call, values []float32) { multiply(values, float32(factor(c))) }
}

// dropAtRate drops at another rate, and still divides the kept weights by 1 − p.
func dropAtRate(rate func(p float64) float64) solver {
	return when(drops, func(c *call) (attn.Outputs, error) {
		correction := float32((1 - rate(c.Dropout)) / (1 - c.Dropout))
		return emulate(weighing(func(r *row, tile span, _ *partial) {
			multiply(r.weights[tile.lo:tile.hi], correction)
		})).given(func(c *call) { c.Dropout = rate(c.Dropout) })(c)
	})
}

func drawFrom(stream func(r *row) int) solver {
	return when(drops, emulate(func(k *kernel) { k.stream = stream }))
}
