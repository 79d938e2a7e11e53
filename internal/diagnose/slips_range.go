package diagnose

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

func rangeSlips() []hypothesis {
	slips := slices.Concat(
		subtracting(Cause{"no-max-subtraction", "exponentiates the scores without subtracting the row's maximum"},
			func(*model, screen.Row, float64) float64 { return 0 }),
		subtracting(Cause{"max-includes-hidden", "subtracts a maximum taken over hidden keys too"}, func(m *model, r screen.Row, top float64) float64 {
			for _, k := range m.keys(r) {
				top = max(top, m.score(k))
			}
			return top
		}),
	)
	for _, floor := range []float64{0, -1e4, -5e4, -1e9} {
		slips = append(slips, subtracting(Cause{"max-floor", fmt.Sprintf("the running maximum starts at about %g in place of −∞", floor)},
			func(_ *model, _ screen.Row, top float64) float64 { return max(top, floor) })...)
	}
	for _, limit := range []float64{10, 15, 20, 30, 50, 60, 80, 88, 100, 500, 1e4, 5e4, 65504} {
		for _, low := range []float64{-limit, -math.MaxFloat64} {
			slips = append(slips, slip("scores-clamped", fmt.Sprintf("clamps the scores at about %g", limit),
				scoring("", func(m *model, k key) float64 { return k.masked(max(low, min(limit, m.score(k)))) })))
		}
	}
	for _, reach := range []float64{44.4, 88.8} {
		slips = append(slips, slip("softcap-overflow", "builds tanh from exponentials, which overflow far beyond the cap",
			scoring(attn.Softcap, func(m *model, k key) float64 {
				if x := m.Scale * k.dot / m.Problem.Softcap; x > reach || x < -88.8 && reach > 50 {
					return k.masked(math.NaN())
				}
				return k.masked(m.score(k))
			})))
	}
	for tile := 16; tile <= 512; tile *= 2 {
		slips = append(slips, subtracting(Cause{"max-stale", fmt.Sprintf("subtracts the maximum of the first %d keys only", tile)},
			func(m *model, r screen.Row, _ float64) float64 {
				return floats.Max(m.logits(r)[:min(tile, m.Length(r.B))])
			})...)
	}
	return append(slips, slip("accumulator-overflow", "the weighted sum of V overflows f16 before it is divided",
		weighing(func(m *model, r screen.Row, logits []float64) []float64 {
			weights, sum := softmax(logits), make([]float64, m.Dv)
			perLargest := 1 / floats.Max(weights)
			for j, weight := range weights {
				floats.AddScaled(sum, weight*perLargest, m.operands(r)[2].Row(j))
			}
			return spoiledIf(logits, floats.Norm(sum, math.Inf(1)) > attn.F16.Format().Max)
		})))
}

// subtracting lists the ways a softmax ends when it subtracts the wrong maximum: in
// f32 or f64, and with a sum of zero giving NaN or, behind a guard, zeros.
func subtracting(cause Cause, shift func(m *model, r screen.Row, top float64) float64) (slips []hypothesis) {
	for _, format := range []attn.Format{attn.F32.Format(), attn.F64.Format()} {
		for _, guard := range []float64{0, math.SmallestNonzeroFloat64} {
			slips = append(slips, hypothesis{Cause: cause, variant: weighing(func(m *model, r screen.Row, logits []float64) []float64 {
				by, weights := shift(m, r, floats.Max(logits)), make([]float64, len(logits))
				for j, logit := range logits {
					weights[j] = format.Round(math.Exp(logit - by))
				}
				total := max(guard, format.Round(floats.Sum(weights)))
				for j := range weights {
					weights[j] /= total
				}
				return weights
			})})
		}
	}
	return slips
}
