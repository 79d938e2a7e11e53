package diagnose

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

func formulaSlips() []hypothesis {
	visibly := func(f attn.Feature, logit func(m *model, k key) float64) variant {
		return scoring(f, func(m *model, k key) float64 { return k.masked(logit(m, k)) })
	}
	sinking := func(sinks func(m *model, sink float64) []float64) variant {
		v := when(attn.Sinks, func(*attn.Problem, attn.Dims) {})
		v.weights = func(m *model, r screen.Row, logits []float64) []float64 {
			return softmax(logits, sinks(m, m.sink(r)[0])...)
		}
		return v
	}
	slips := []hypothesis{
		slip("bias-ignored", "matches attention with no bias", ignoring(attn.Bias)),
		slip("bias-scaled", "multiplies the bias by the scale too", visibly(attn.Bias, func(m *model, k key) float64 { return m.capped(m.Scale*k.dot) + m.Scale*k.bias })),
		slip("bias-scaled", "adds the bias in base 2, without log₂e", visibly(attn.Bias, func(m *model, k key) float64 { return m.capped(m.Scale*k.dot) + math.Ln2*k.bias })),
		slip("bias-as-mask", "reads the bias as a mask that hides where it is not zero", scoring(attn.Bias, func(m *model, k key) float64 {
			k.visible = k.visible && k.bias == 0
			return k.masked(m.score(k))
		})),
		slip("bias-as-mask", "takes a large negative bias for −∞, even where the whole row has it", scoring(attn.Bias, func(m *model, k key) float64 {
			k.visible = k.visible && k.bias > -1000
			return k.masked(m.score(k))
		})),
		slip("scores-clamped", "clamps at the cap, with no tanh", visibly(attn.Softcap, func(m *model, k key) float64 {
			return max(-m.Problem.Softcap, min(m.Problem.Softcap, m.Scale*k.dot)) + k.bias
		})),
		slip("bias-before-softcap", "adds the bias before the softcap", visibly(attn.Softcap, func(m *model, k key) float64 { return m.capped(m.Scale*k.dot + k.bias) })),
		slip("softcap-ignored", "matches attention with no softcap", ignoring(attn.Softcap)),
		slip("softcap-before-scale", "applies the softcap before the scale", visibly(attn.Softcap, func(m *model, k key) float64 { return m.Scale*m.capped(k.dot) + k.bias })),
		slip("softcap-after-mask", "applies the softcap after the mask, which turns −∞ into −cap", scoring(attn.Softcap, func(m *model, k key) float64 {
			return m.capped(k.masked(m.Scale*k.dot)) + k.bias
		})),
		slip("softcap-after-mask", "applies the softcap last, after the bias and the mask, which turns −∞ into −cap", scoring(attn.Softcap, func(m *model, k key) float64 {
			return m.capped(k.masked(m.Scale*k.dot + k.bias))
		})).as(special),
		slip("sinks-ignored", "matches attention with no sinks", ignoring(attn.Sinks)),
		slip("head-mapping", "indexes the sinks by KV head in place of query head", when(attn.Sinks, func(p *attn.Problem, d attn.Dims) {
			p.Sinks = replane(p.Sinks.Reshape(1, d.Hq, 1, 1), d, planeSlips[0].plane).Take(0, []int{0})
		})),
		slip("sink-scaled", "multiplies the sink by the scale", sinking(func(m *model, sink float64) []float64 { return []float64{m.Scale * sink} })),
		slip("not-normalised", "never divides by the sum of the exponentials", weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
			weights := softmax(logits)
			floats.Scale(1/floats.Max(weights), weights)
			return weights
		})),
		slip("softmax-axis", "takes the softmax over the queries in place of the keys", weighing(softmaxOverQueries)),
	}
	for times := 2; times <= 5; times++ {
		slips = append(slips, slip("sink-counted-twice", "counts the sink more than once, as when each split of the keys starts from it",
			sinking(func(_ *model, sink float64) []float64 { return slices.Repeat([]float64{sink}, times) })))
	}
	return slips
}

func softmaxOverQueries(m *model, r screen.Row, logits []float64) []float64 {
	if m.Lq*m.Lk > 1<<16 {
		return softmax(logits)
	}
	rows := make([][]float64, m.Lq)
	for i := range rows {
		rows[i] = m.logits(screen.Row{B: r.B, H: r.H, I: i})
	}
	weights, column := make([]float64, len(logits)), make([]float64, m.Lq)
	for j := range weights {
		for i, row := range rows {
			column[i] = row[j]
		}
		weights[j] = softmax(column)[r.I]
	}
	return weights
}
