package diagnose

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/oracle"
)

// explainGradient compares one wrong gradient with the oracle's, over all the evidence.
func explainGradient(output string, evidence []Trial) Cause {
	evidence = slices.DeleteFunc(slices.Clone(evidence), func(t Trial) bool {
		return t.Verdict.Kind != judge.WrongValue || t.Got[output] == nil || recipe.Work(t.Problem.Dims()) > 1<<18 || t.Problem.Drops()
	})
	// fits reports whether, in every trial, the gradient is a multiple of the oracle's for a restated problem.
	fits := func(restate func(*attn.Problem) *attn.Problem, factor func(got, want []float64) float64) bool {
		informative := 0
		for _, t := range evidence {
			want, err := oracle.Attend(restate(t.Problem), oracle.Options{})
			if err != nil || want[output] == nil || want[output].Len() != t.Got[output].Len() {
				return false
			}
			got, predicted := t.Got[output].Float64s(), want[output].Float64s()
			size := max(floats.Norm(predicted, 2), floats.Norm(got, 2))
			floats.Scale(factor(got, predicted), predicted)
			if !(floats.Distance(got, predicted, 2) <= (8*t.Problem.DType().Format().Roundoff()+1e-5)*size) {
				return false
			}
			informative += len(got) - 1
		}
		return informative >= 8
	}
	same := func(p *attn.Problem) *attn.Problem { return p }
	constant := func(factor float64) func(_, _ []float64) float64 {
		return func(_, _ []float64) float64 { return factor }
	}
	if fits(same, constant(1)) {
		return Cause{} // too slight to have a shape
	}
	if fits(same, constant(0)) {
		return Cause{"gradient-missing", output + " is zero throughout: no gradient reaches that input"}
	}
	for _, f := range []attn.Feature{attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding, attn.Bias, attn.Softcap, attn.Scale, attn.Sinks} {
		if fits(func(p *attn.Problem) *attn.Problem { return edit.Without(p, f) }, constant(1)) {
			return Cause{"backward-ignores-option", fmt.Sprintf("%s matches a backward pass that ignores %s", output, f)}
		}
	}
	if fits(same, func(got, want []float64) float64 { return floats.Dot(got, want) / max(floats.Dot(want, want), 1e-300) }) {
		return Cause{"gradient-scaled", output + " is the true gradient times a constant"}
	}
	return Cause{}
}
