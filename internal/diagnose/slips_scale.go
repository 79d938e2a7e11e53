package diagnose

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
)

func scaleSlips() []hypothesis {
	byDefault := func(scale func(d attn.Dims) float64) variant {
		return when("", func(p *attn.Problem, d attn.Dims) {
			if p.Scale == nil {
				p.Scale = new(scale(d))
			}
		})
	}
	root := func(sentence string, size func(d attn.Dims) int) hypothesis {
		return slip("scale-wrong", "matches attention scaled by "+sentence+" in place of 1/√D",
			byDefault(func(d attn.Dims) float64 { return 1 / math.Sqrt(float64(size(d))) }))
	}
	multiplied := func(factor float64) variant {
		return when("", func(p *attn.Problem, _ attn.Dims) { p.Scale = new(factor * screen.New(p).Scale) })
	}
	return []hypothesis{
		slip("scale-missing", "matches attention without 1/√D", byDefault(func(attn.Dims) float64 { return 1 })),
		slip("scale-missing", "matches attention with no scale at all", when("", func(p *attn.Problem, _ attn.Dims) { p.Scale = new(1.0) })),
		slip("scale-ignored", "uses 1/√D in place of the given scale", ignoring(attn.Scale)),
		root("1/D", func(d attn.Dims) int { return d.D * d.D }),
		root("1/√(D+1)", func(d attn.Dims) int { return d.D + 1 }),
		root("1/√Dv", func(d attn.Dims) int { return d.Dv }),
		root("1/√Lk", func(d attn.Dims) int { return d.Lk }),
		root("the model width, 1/√(H·D),", func(d attn.Dims) int { return d.Hq * d.D }),
		slip("scale-wrong", "drops the sign of the scale", when(attn.Scale, func(p *attn.Problem, _ attn.Dims) { p.Scale = new(math.Abs(*p.Scale)) })),
		slip("mask-before-scale", "masks before it scales, so a scale of zero or less turns −∞ into NaN or +∞", scoring(attn.Scale, func(m *model, k key) float64 {
			return m.capped(m.Scale*k.masked(k.dot)) + k.bias
		})),
		slip("scale-square-root", "multiplies q and k each by the square root of the scale, which is NaN when that is negative",
			scoring(attn.Scale, func(m *model, k key) float64 { return k.masked(m.score(k) + 0*math.Sqrt(m.Scale)) })),
		slip("exp-base-2", "takes 2ˣ in place of eˣ: the factor log₂e is missing", scoring("", func(m *model, k key) float64 { return k.masked(math.Ln2 * m.score(k)) })),
		{Cause: Cause{"scale-wrong", "matches attention with the scores multiplied by a constant"}, handicap: loose, fitted: func(e *exhibit) variant {
			return multiplied(e.bestFactor(multiplied))
		}},
	}
}

// bestFactor finds the factor that brings a variant nearest to the wrong rows: the
// best on a coarse grid, then ever finer steps from there.
func (e *exhibit) bestFactor(multiplied func(factor float64) variant) float64 {
	distance := func(factor float64) (sum float64) {
		m := newModel(e.problem, multiplied(factor))
		for _, n := range e.wrong[:min(len(e.wrong), 3)] {
			sum += floats.Distance(m.predict(n).out, e.got.Row(n), 2)
		}
		return sum
	}
	best, nearest := 1.0, distance(1)
	if recipe.Work(e.truth.Dims) > 1<<24 || e.truth.Lk > 4096 {
		return best
	}
	try := func(factor float64) {
		if d := distance(factor); d < nearest {
			best, nearest = factor, d
		}
	}
	for exponent := -4.0; exponent <= 4; exponent += 0.5 {
		try(math.Exp2(exponent))
	}
	for step := 0.25; step > 1e-8; step /= 2 {
		try(best * (1 + step))
		try(best / (1 + step))
	}
	return best
}
