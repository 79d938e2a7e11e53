package diagnose

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

var tf32 = Cause{"tf32", "multiplies in tf32, with 11 significant bits"}

func narrowScores(dtype attn.DType) Cause {
	return Cause{"narrow-scores", fmt.Sprintf("holds the scores in %s, as unfused attention in that type does", dtype)}
}

func significant(bits int) func(float64) float64 {
	return attn.Format{Bits: bits, Max: math.MaxFloat64}.Round
}

func truncatedToTF32(x float64) float64 { return math.Float64frombits(math.Float64bits(x) >> 42 << 42) }

func roundingSlips() []hypothesis {
	slips := []hypothesis{
		{Cause: tf32, variant: roundingInputs(significant(11), significant(11))},
		{Cause: tf32, variant: roundingInputs(truncatedToTF32, truncatedToTF32)},
		slip("narrow-inputs", "keeps V in 8 bits, as fp8", roundingInputs(significant(53), significant(4))),
		slip("narrow-inputs", "keeps Q, K and V in 8 bits, as fp8", roundingInputs(significant(4), significant(4))),
		slip("scale-wrong", "rounds the scale to bf16", when("", func(p *attn.Problem, _ attn.Dims) {
			p.Scale = new(significant(8)(screen.New(p).Scale))
		})),
	}
	for _, dtype := range []attn.DType{attn.F16, attn.BF16, attn.F32} {
		slips = append(slips, slipsInto(dtype)...)
	}
	return slips
}

// slipsInto lists the things that an engine may round to a narrower type.
func slipsInto(dtype attn.DType) []hypothesis {
	round := dtype.Format().Round
	scores := func(logit func(m *model, k key) float64) hypothesis {
		return hypothesis{Cause: narrowScores(dtype), variant: scoring("", func(m *model, k key) float64 { return k.masked(logit(m, k)) })}
	}
	weights := func(unit func(weights []float64) float64) hypothesis {
		return slip("narrow-weights", fmt.Sprintf("rounds the weights to %s", dtype), weighing(func(_ *model, _ screen.Row, logits []float64) []float64 {
			weights := softmax(logits)
			by := unit(weights)
			for j, weight := range weights {
				weights[j] = round(weight/by) * by
			}
			return weights
		}))
	}
	converted := roundingInputs(round, round)
	converted.store = round
	slips := []hypothesis{
		scores(func(m *model, k key) float64 { return round(m.score(k)) }),
		scores(func(m *model, k key) float64 { return m.capped(m.Scale*round(k.dot)) + k.bias }),
		scores(func(m *model, k key) float64 { return round(m.capped(round(round(m.Scale)*round(k.dot))) + k.bias) }),
		weights(floats.Max), weights(func([]float64) float64 { return 1 }),
		slip("narrow-inputs", fmt.Sprintf("scales Q in %s first", dtype),
			when("", func(p *attn.Problem, _ attn.Dims) {
				scale := screen.New(p).Scale
				p.Q, p.Scale = edit.Map(p.Q, func(_ int, x float64) float64 { return round(scale * x) }), new(1.0)
			})).as(special),
	}
	if dtype != attn.F32 { // for f64 input, that is a narrow accumulator
		sentence := fmt.Sprintf("converts its inputs to %s", dtype)
		slips = append(slips, slip("narrow-inputs", sentence, converted).as(special), slip("narrow-inputs", sentence, roundingInputs(round, round)).as(special))
	}
	return slips
}

func roundingInputs(ofScores, ofValues func(float64) float64) variant {
	rounded := func(t *attn.Tensor, round func(float64) float64) *attn.Tensor {
		return edit.Map(t, func(_ int, x float64) float64 { return round(x) })
	}
	return when("", func(p *attn.Problem, _ attn.Dims) {
		p.Q, p.K, p.V = rounded(p.Q, ofScores), rounded(p.K, ofScores), rounded(p.V, ofValues)
	})
}
