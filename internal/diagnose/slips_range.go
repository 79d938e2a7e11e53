package diagnose

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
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
	return append(slips, roundingSlips()...)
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

func roundingSlips() (slips []hypothesis) {
	for _, dtype := range []attn.DType{attn.F16, attn.BF16, attn.F32} {
		round := dtype.Format().Round
		narrowScores := fmt.Sprintf("rounds the scores to %s; if that is the I/O type and is meant, --precision eager declares it", dtype)
		slips = append(slips,
			slip("narrow-scores", narrowScores, scoring("", func(m *model, k key) float64 { return k.masked(round(m.score(k))) })),
			slip("narrow-scores", narrowScores, scoring("", func(m *model, k key) float64 {
				k.dot = round(k.dot)
				return k.masked(m.score(k))
			})),
			slip("narrow-scores", narrowScores, scoring("", func(m *model, k key) float64 {
				return k.masked(round(m.capped(round(round(m.Scale)*round(k.dot))) + k.bias))
			})),
			slip("narrow-prescale", fmt.Sprintf("scales Q in %s before the product; if that is the I/O type and is meant, --precision auto,prescale declares it", dtype),
				when("", func(p *attn.Problem, _ attn.Dims) {
					scale := screen.New(p).Scale
					p.Q, p.Scale = edit.Map(p.Q, func(_ int, x float64) float64 { return round(scale * x) }), new(1.0)
				})))
	}
	return slips
}
