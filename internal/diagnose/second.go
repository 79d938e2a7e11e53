package diagnose

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/oracle"
)

// comparison sets a gradient or the log-sum-exp against the oracle's, in every failed trial.
type comparison struct {
	output string
	trials []Trial
}

// fits reports whether the output is the oracle's for a restated problem, after adjust.
func (c comparison) fits(restate func(*attn.Problem), adjust func(got, want []float64)) bool {
	informative := 0
	for _, t := range c.trials {
		outputs, err := oracle.Attend(edit.With(t.Problem, restate), oracle.Options{})
		if err != nil || outputs[c.output] == nil || outputs[c.output].Len() != t.Got[c.output].Len() {
			return false
		}
		got, want := slices.Clone(t.Got[c.output].Float64s()), outputs[c.output].Float64s()
		for at, x := range want {
			if !screen.Finite(x) { // an empty row's log-sum-exp
				got[at], want[at] = 0, 0
			}
		}
		tolerance := (8*t.Got[c.output].DType.Format().Roundoff() + 1e-5) * max(floats.Norm(want, 2), floats.Norm(got, 2))
		if adjust(got, want); !(floats.Distance(got, want, 2) <= tolerance) {
			return false
		}
		informative += len(got) - 1
	}
	return informative >= 8
}

// hasMildScores reports whether rounding in the scores is too small to blur a comparison.
func hasMildScores(p *attn.Problem) bool {
	m := newModel(p, variant{})
	return !slices.ContainsFunc(m.keys(screen.Row{}), func(k key) bool { return math.Abs(m.Scale*k.dot) > 12 })
}

func asItIs(*attn.Problem) {}

func times(factor float64) func(_, want []float64) {
	return func(_, want []float64) { floats.Scale(factor, want) }
}

func without(f attn.Feature) func(*attn.Problem) {
	return func(p *attn.Problem) { *p = *edit.Without(p, f) }
}

// explainSecondOutput explains a wrong gradient or log-sum-exp beside a right output.
func explainSecondOutput(output string, evidence []Trial) Cause {
	c := comparison{output, slices.DeleteFunc(slices.Clone(evidence), func(t Trial) bool {
		return t.Verdict.Kind != judge.WrongValue || !hasMildScores(t.Problem) || recipe.Work(t.Problem.Dims()) > 1<<18 || t.Problem.Drops()
	})}
	switch {
	case c.fits(asItIs, times(1)): // too slight to have a shape
	case output != attn.LSE:
		return c.explainGradient(evidence[0].Problem)
	case c.fits(asItIs, times(1/math.Ln2)):
		return Cause{"lse-base-2", "returns the log-sum-exp in base 2; multiply it by ln 2"}
	case c.fits(without(attn.Sinks), times(1)):
		return Cause{"sinks-ignored", "leaves the sink out of the log-sum-exp"}
	}
	return Cause{}
}

func (c comparison) explainGradient(small *attn.Problem) Cause {
	partlyZero := func(got, want []float64) {
		for at, x := range got {
			if x == 0 {
				want[at] = 0
			}
		}
	}
	bestMultiple := func(got, want []float64) {
		floats.Scale(floats.Dot(got, want)/max(floats.Dot(want, want), 1e-300), want)
	}
	if c.fits(asItIs, times(0)) {
		return Cause{"gradient-missing", c.output + " is zero throughout: no gradient reaches that input"}
	}
	for _, f := range small.Features() {
		if c.fits(without(f), times(1)) {
			return Cause{"backward-ignores-option", fmt.Sprintf("%s matches a backward pass that ignores %s", c.output, f)}
		}
	}
	switch {
	case c.fits(func(p *attn.Problem) { p.Causal, p.Align = true, attn.TopLeft }, times(1)):
		return Cause{"backward-ignores-option", c.output + " matches a backward pass that is always causal"}
	case c.fits(asItIs, partlyZero):
		return Cause{"gradient-missing", "part of " + c.output + " is left at zero, and the rest is right"}
	case c.fits(asItIs, bestMultiple):
		return Cause{"gradient-scaled", c.output + " is the true gradient times a constant"}
	}
	return Cause{}
}
