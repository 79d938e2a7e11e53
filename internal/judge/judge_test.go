package judge_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/oracle"
)

type fataler interface{ Fatal(args ...any) }

func build(r recipe.Recipe, level attn.Level, dtype attn.DType) *attn.Problem {
	space := &recipe.Space{DType: dtype, Capabilities: attn.Capabilities{Level: level, Align: attn.TopLeft, EmptyRows: attn.EmptyZero}}
	for _, f := range attn.AllFeatures() {
		if level.Has(f) {
			space.Features = append(space.Features, f)
		}
	}
	r, _ = space.Fit(r)
	maker := recipe.NewMaker(r, space)
	return maker.Finish(maker.Build())
}

func verdictOn(t fataler, p *attn.Problem, got attn.Outputs, policy attn.EmptyRows) judge.Verdict {
	model, err := budget.Parse("auto", p.DType())
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := judge.Answer(p, got, judge.Rules{Model: model, EmptyRows: policy, Audit: true})
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

// The oracle's answer, rounded once, is the best that any engine can give. This also
// holds the screen to the oracle on every element.
func TestTheRoundedTruthPassesAndADoubledElementFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := recipe.Draw(t).With(recipe.Pick(t, attn.Gradients, attn.BiasGradient, attn.ReturnLSE, attn.Sinks, attn.BlockTable, attn.QOffset))
		r.Lq, r.Lk, r.D, r.Dv, r.Weights = 1+r.Lq%12, 1+r.Lk%12, 1+r.D%6, 1+r.Dv%6, recipe.Pick(t, "", recipe.Dense)
		p := build(r, recipe.Pick(t, attn.AttentionLevel, attn.AttentionLevel, attn.LayerLevel), recipe.Pick(t, attn.FloatTypes()...))
		truth, err := oracle.Attend(p, oracle.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := attn.Outputs{}
		for _, spec := range p.Specs() {
			got[spec.Name] = attn.FromFloats(spec.DType, truth[spec.Name].Float64s(), spec.Shape...)
		}
		if verdict := verdictOn(t, p, got, attn.EmptyZero); verdict.Failed() {
			t.Fatalf("the truth fails: %s %+v", verdict.Message, verdict.Element)
		}
		spoiled := recipe.Pick(t, p.Specs()...).Name
		got[spoiled] = edit.Map(got[spoiled], func(_ int, x float64) float64 { return 2*x + 1 })
		if p.DType().Size() > 2 && !screen.HasEmptyRow(p) && !verdictOn(t, p, got, attn.EmptyZero).Failed() {
			t.Fatalf("a wrong %s passes", spoiled)
		}
	})
}

func row(values ...float64) *attn.Tensor {
	return attn.FromFloats(attn.F32, values, 1, 1, len(values), 1)
}

func TestRules(t *testing.T) {
	nan := math.NaN()
	empty := &attn.Problem{Q: row(1), K: row(1, 2), V: row(2, 4), Mask: attn.Zeros(attn.Bool, 1, 1, 1, 1)}
	causal := attn.Options{Causal: true, Align: attn.TopLeft}
	for name, c := range map[string]struct {
		problem *attn.Problem
		policy  attn.EmptyRows
		got     *attn.Tensor
		outcome report.Outcome
		kind    string
	}{
		"an empty row of zeros":        {empty, attn.EmptyZero, row(0), report.Pass, ""},
		"an empty row of NaN":          {empty, attn.EmptyZero, row(nan), report.Fail, judge.WrongEmptyRow},
		"NaN with no policy given":     {empty, "", row(nan), report.Pass, ""},
		"the mean is no policy":        {empty, "", row(3), report.Fail, judge.WrongEmptyRow},
		"undefined is not a pass":      {empty, attn.EmptyUndefined, row(3), report.Inconclusive, ""},
		"an answer in place of error":  {empty, attn.EmptyError, row(0), report.Fail, judge.WrongEmptyRow},
		"a visible NaN vanishes":       {&attn.Problem{Q: row(nan), K: row(1), V: row(1)}, "", row(0), report.Fail, judge.LostNaN},
		"a hidden NaN leaks":           {&attn.Problem{Q: row(1), K: row(1, 1), V: row(1, nan), Options: causal}, "", row(nan), report.Inconclusive, ""},
		"a hidden NaN excuses no more": {&attn.Problem{Q: row(1), K: row(1, 1), V: row(1, nan), Options: causal}, "", row(2), report.Fail, judge.WrongValue},
		"NaN past the length leaks": {
			&attn.Problem{Q: row(1), K: row(1, 1), V: row(1, nan), KVLen: attn.FromInt32s([]int32{1}, 1)}, "", row(nan), report.Fail, judge.NotFinite,
		},
		"scores too large to tell apart": {&attn.Problem{Q: row(1e4), K: row(1e4, 1e4), V: row(0, 1)}, "", row(0.9), report.Inconclusive, ""},
		"the wrong shape":                {empty, "", row(0, 0), report.Fail, judge.BadOutput},
	} {
		if v := verdictOn(t, c.problem, attn.Outputs{attn.Out: c.got}, c.policy); v.Outcome != c.outcome || v.Kind != c.kind {
			t.Errorf("%s: got %s %q, want %s %q", name, v.Outcome, v.Kind, c.outcome, c.kind)
		}
	}
}

func BenchmarkAnswer(b *testing.B) {
	for name, r := range map[string]recipe.Recipe{"3x300x300x64": recipe.Shape(1, 3, 300, 300, 64), "decode-131072x128": recipe.Shape(1, 1, 1, 131072, 128)} {
		b.Run(name, func(b *testing.B) {
			p := build(r, attn.AttentionLevel, attn.F32)
			got, err := impl.Engine().Attend(b.Context(), p)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if verdict := verdictOn(b, p, got, ""); verdict.Outcome != report.Pass {
					b.Fatal(verdict)
				}
			}
		})
	}
}
