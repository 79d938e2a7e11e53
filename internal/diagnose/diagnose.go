// Package diagnose names the likely cause of a failure.
//
// A hypothesis is a wrong attention. It is accepted when it reproduces every wrong row
// of the engine, on the small case and on its neighbours, and no rival does as well.
// Where that is not so, the package says nothing.
package diagnose

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// Cause is an explanation of a failure. The zero value is none.
type Cause struct{ Name, Sentence string }

// Causes that show in how a failure repeats, not in its output.
var (
	StaleState = Cause{"stale-state", "the answer depends on an earlier call: alone, the same call is right"}
	Flaky      = Cause{"flaky", "the failure does not repeat: look for a race or for memory that is read before it is written"}
)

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
	evidence := slices.Concat([]Trial{small}, others, l.neighbours(small.Problem))
	evidence = slices.DeleteFunc(evidence, func(t Trial) bool { return t.Got == nil })
	switch output := small.Verdict.Element.Output; {
	case output == attn.LSE:
		return explainLSE(small)
	case output != attn.Out:
		return explainGradient(output, evidence)
	case small.Problem.Dropout > 0:
		return l.explainDropout(small)
	}
	cause, ambiguous := l.bestHypothesis(evidence)
	for _, experiment := range []func(Trial, []Trial) Cause{l.explainEmptyRow, l.explainStaleSlots, l.explainPrecision, l.explainWeights} {
		if cause.Name == "" && (!ambiguous || small.Verdict.Kind == judge.WrongEmptyRow) {
			cause = experiment(small, evidence)
		}
	}
	return cause
}

var evidentCauses = map[string]Cause{
	judge.ModifiedInput: {"input-modified", "works in place on an input; copy it first"},
	judge.LostNaN:       {"nan-swallowed", "turns NaN into a finite row, as a guard for empty rows does when it tests the sum or the maximum"},
	judge.DropoutRate:   {"dropout-rate", "drops weights at another rate than the one given"},
	judge.DropoutShared: {"dropout-correlated", "reuses random draws between weights"},
	judge.Unnormalised:  {"backward-unnormalised", "the backward pass rebuilds weights that do not sum to 1, as it does from a log-sum-exp too large to hold log Σ"},
}

// neighbours runs problems like the small one, which tell apart the hypotheses that
// agree on it: other values, mirrored scores, and more of every axis.
func (l Lab) neighbours(p *attn.Problem) (trials []Trial) {
	if l.Run == nil {
		return nil
	}
	normal := recipe.Random.Normal
	problems := []*attn.Problem{shrink.Refill(p, 1, normal), shrink.Refill(p, 2, normal)}
	if !p.IsLayer() {
		for _, factor := range []float64{1, -1, 0.25, 16, -16} {
			problems = append(problems, edit.With(p, func(p *attn.Problem) {
				p.Q = edit.Map(p.Q, func(_ int, x float64) float64 { return factor * x })
				p.V = shrink.Refill(p, 3, normal).V
			}))
		}
	}
	d := p.Dims()
	wide := d
	wide.D, wide.Dv = max(d.D, 5), max(d.Dv, 5)
	long := wide
	long.Lq, long.Lk = max(d.Lq, 7), max(d.Lk, 7)
	uneven := long
	uneven.Lq, uneven.Lk = long.Lq+3*min(1, max(0, d.Lq-d.Lk)), long.Lk+5*min(1, max(0, d.Lk-d.Lq))
	many := uneven
	many.B, many.Hq, many.Hkv = max(d.B, 3), d.Hq/d.Hkv*max(d.Hkv, 3), max(d.Hkv, 3)
	deep := wide
	deep.Lk = max(d.Lk, 11)
	for _, dims := range []attn.Dims{wide, long, uneven, many, deep} {
		if like := l.like(p, dims, func(*recipe.Recipe) {}); like != nil && recipe.Work(dims) < 1<<25 {
			problems = append(problems, like)
		}
	}
	for _, p := range problems {
		if screen.IsFinite(p.Q) {
			trials = append(trials, l.Run(p))
		}
	}
	return trials
}

// like builds a problem of other sizes and data with the same options, or returns nil.
func (l Lab) like(p *attn.Problem, dims attn.Dims, change func(*recipe.Recipe)) *attn.Problem {
	r := recipe.Recipe{Dims: dims, Options: p.Options, Sized: true, Weights: recipe.Dense}
	features := slices.DeleteFunc(p.Features(), func(f attn.Feature) bool {
		return f == attn.GQA || f == attn.CrossLength || f == attn.ValueSize
	})
	r = r.With(features...)
	if r.Padding.Kind != "" {
		r.Padding.Kind = recipe.Scattered
	}
	if p.BlockTable != nil {
		r.Page = p.K.Shape[2]
	}
	change(&r)
	r, ok := l.Space.Fit(r, features...)
	if !ok {
		return nil
	}
	maker := recipe.NewMaker(r, l.Space)
	return maker.Finish(maker.Build())
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*math.Abs(want) }
