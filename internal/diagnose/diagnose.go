// Package diagnose names the likely cause of a failure.
//
// A hypothesis is a wrong attention. It is accepted when it reproduces every wrong row
// of the engine, on the small case and on its neighbours, and no rival does as well.
// Where that is not so, the package says nothing.
package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// Cause is an explanation of a failure. The zero value is none.
type Cause struct{ Name, Sentence string }

// Causes that show in how a failure repeats, not in its output.
var (
	StaleState = Cause{"stale-state", "the answer depends on an earlier call: alone, the same call is right"}
	Flaky      = Cause{"flaky", "the failure does not repeat: look for a race or for memory that is read before it is written"}
)

// IsSymptom reports whether a cause only says what happens to the weights. It is read from
// them, not guessed, and several faults can show it.
func IsSymptom(name string) bool {
	return slices.Contains([]string{"keys-dropped", "keys-leaked", "keys-repeated", "empty-row-mean", "empty-row-inconsistent", "nan-swallowed"}, name)
}

// Trial is one call and what came of it.
type Trial struct {
	Problem *attn.Problem
	Got     attn.Outputs
	Verdict judge.Verdict
}

// Lab is where hypotheses are tested. Without Run and Space, there is no engine to
// experiment on, and only the given trials count.
type Lab struct {
	Rules judge.Rules
	Space *recipe.Space
	Run   func(*attn.Problem) Trial
}

// Diagnose names the cause of a small failure, which came from the others.
func (l Lab) Diagnose(small Trial, others ...Trial) Cause {
	if cause, evident := evidentCauses[small.Verdict.Kind]; evident {
		return cause
	}
	if small.Got == nil || small.Verdict.Element == nil {
		return Cause{}
	}
	p := small.Problem
	switch {
	case screen.New(p).HasNonFinite() && small.Verdict.Kind == judge.NotFinite:
		return Cause{"hidden-nan-leaked", "a NaN that the row does not see reaches it, since 0·NaN is NaN"}
	case screen.New(p).HasNonFinite():
		return Cause{}
	case !screen.IsFinite(p.K) || !screen.IsFinite(p.V):
		return l.explainStaleSlots(small)
	case p.Strides != "" && l.passes(edit.Without(p, attn.Strided)):
		return Cause{"strides-ignored", "is right on contiguous inputs, and misreads these strided ones"}
	}
	evidence := slices.Concat([]Trial{small}, others, l.neighbours(p))
	evidence = slices.DeleteFunc(evidence, func(t Trial) bool {
		return t.Got == nil || !screen.IsFinite(t.Problem.K) || !screen.IsFinite(t.Problem.V)
	})
	cause := l.explain(small, evidence)
	if name := l.tightestPrecision(evidence, cause); name != "" {
		cause.Sentence = cmp.Or(cause.Sentence, "the error is no larger than coarser rounding could give") + "; if that is meant, --precision " + name + " allows it"
	}
	return cause
}

func (l Lab) explain(small Trial, evidence []Trial) Cause {
	switch p, output := small.Problem, small.Verdict.Element.Output; {
	case l.isEager(small, evidence):
		return narrowScores(p.DType())
	case output != attn.Out:
		return explainSecondOutput(output, evidence)
	case p.Dropout > 0:
		return l.explainDropout(evidence)
	}
	return l.explainOutput(small, evidence)
}

func (l Lab) explainOutput(small Trial, evidence []Trial) Cause {
	best := bestHypothesis(evidence)
	switch {
	case small.Verdict.Kind == judge.WrongEmptyRow:
		return cmp.Or(best.Cause, l.explainEmptyRow(small))
	case best.patchy:
		return cmp.Or(l.explainWeights(small), Cause{best.Name, "in some rows, " + best.Sentence})
	case best.Name != "":
		return best.Cause
	}
	if cause := l.explainPrecision(small, evidence); cause.Name != "" {
		return cause
	}
	return l.explainWeights(small)
}

func (l Lab) passes(p *attn.Problem) bool {
	return l.Run != nil && l.Run(p).Verdict.Outcome == report.Pass
}

var evidentCauses = map[string]Cause{
	judge.ModifiedInput: {"input-modified", "works in place on an input; copy it first"},
	judge.Accepted:      {"bad-shape-accepted", "does not check that its inputs' shapes agree"},
	judge.Unrepeatable:  {"nondeterministic", "rounds differently from call to call, as when partial sums are added in the order they finish"},
	judge.LostNaN:       {"nan-swallowed", "turns NaN into a finite row, as a guard for empty rows does when it tests the sum or the maximum"},
	judge.DropoutRate:   {"dropout-rate", "drops weights at another rate than the one given"},
	judge.DropoutShared: {"dropout-correlated", "reuses random draws between weights"},
	judge.Unnormalised:  {"backward-unnormalised", "the backward pass rebuilds weights that do not sum to 1, as it does from a log-sum-exp too large to hold log Σ"},
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*math.Abs(want) }
