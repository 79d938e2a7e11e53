package properties

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

const failureFolder = "conform-failures"

// Test gates an engine, with a subtest for each property, so that -run Test/causal runs
// only those cases. A property that could not be checked is skipped, and a run with no
// verdict fails. Failures are explained once, after the subtests, and the small case of
// each is saved in the folder conform-failures. At most one Options may be given.
func Test(t *testing.T, engine attn.Engine, options ...Options) {
	t.Helper()
	s, trials, err := prepare(t.Context(), engine, append(slices.Clone(options), Options{})[0])
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range List() {
		if !s.options.selects(info.Name) {
			continue
		}
		chosen := false
		t.Run(info.Name, func(t *testing.T) {
			chosen = true
			s.testProperty(t, slices.DeleteFunc(slices.Clone(trials), func(trial runner.Trial) bool { return trial.Property != info.Name }))
		})
		if !chosen {
			s.Report.Scope.RequiredFeatures, s.Report.Scope.RequiredDTypes = nil, nil
		}
	}
	r, err := s.finish(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := r.SaveFailures(failureFolder, nil); err != nil {
		t.Error(err)
	}
	if r.Verdict() == Conforms {
		t.Log("\n" + r.Text())
	} else {
		t.Error("\n" + r.Text())
	}
}

func (s *session) testProperty(t *testing.T, trials []runner.Trial) {
	t.Helper()
	passed, failed := s.Report.Count(report.Pass), s.Report.Count(report.Fail)
	if s.Report.Stopped == "" {
		if err := s.run(t.Context(), trials); err != nil {
			t.Fatal(err)
		}
	}
	switch failed = s.Report.Count(report.Fail) - failed; {
	case failed > 0 && s.MayExcuse():
		t.Skipf("%d cases fail; the end of the test says whether they are known", failed)
	case failed > 0:
		t.Errorf("%d cases fail, for a cause shown at the end of the test", failed)
	case s.Report.Count(report.Pass) == passed:
		t.Skip("not checked")
	}
}

// Check returns a function for [rapid.Check] or [rapid.MakeFuzz] that draws one case
// of one of the selected properties, and fails if the engine answers it wrongly.
// The first failure is shrunk and saved as a case file, as by [Test].
func Check(tb testing.TB, engine attn.Engine, o Options) func(*rapid.T) {
	tb.Helper()
	s, err := open(context.Background(), engine, o)
	if err != nil {
		tb.Fatal(err)
	}
	if len(s.Incidents) > 0 {
		tb.Fatalf("a probe failed:\n%v", s.saveFind(context.Background(), nil))
	}
	type choice struct {
		*property
		dtype     attn.DType
		generator *rapid.Generator[recipe.Recipe]
	}
	var choices []choice
	for _, p := range catalogue {
		for _, dtype := range s.DTypes {
			if o.selects(p.name) && p.appliesAt(s.Level) && p.obstacle(s.Spaces[dtype]) == "" {
				choices = append(choices, choice{p, dtype, p.generator(s.Spaces[dtype])})
			}
		}
	}
	if len(choices) == 0 {
		tb.Fatalf("none of the properties %v can be checked on this engine", o.Select)
	}
	var find error
	var drawn, passed int
	tb.Cleanup(func() {
		if drawn >= 8 && 2*passed < drawn && !tb.Failed() {
			tb.Errorf("no verdict: only %d of %d cases were judged; declare the engine's limits, so that cases are fitted to them", passed, drawn)
		}
	})
	return func(t *rapid.T) {
		c := recipe.Pick(t, choices...)
		trials := c.trials(s.Spaces[c.dtype], recipes{c.generator.Draw(t, "recipe")})
		if len(trials) == 0 {
			t.Skip("the recipe does not fit the engine")
		}
		verdict, summary, err := trials[0].Check(t.Context(), s.Harness)
		if err != nil {
			t.Fatal(err)
		}
		if verdict.Failed() {
			if find == nil {
				find = s.saveFind(t.Context(), trials)
			}
			t.Fatalf("%s, %s: %s\n\nThe first failure, shrunk:\n%v", trials[0].ID(), summary, verdict.Message, find)
		}
		if s.Lost != "" || s.TooSlow() != "" {
			t.Fatalf("no verdict: %s", cmp.Or(s.Lost, s.TooSlow()))
		}
		if verdict.Outcome != report.Unsupported {
			drawn++
		}
		if verdict.Outcome != report.Pass {
			t.Skipf("%s: %s", verdict.Outcome, verdict.Message)
		}
		passed++
	}
}

// saveFind turns a failed trial into a case file, and returns its description as an error.
func (s *session) saveFind(ctx context.Context, trials []runner.Trial) error {
	r, err := s.finish(ctx, s.Run(ctx, trials))
	if err != nil {
		return err
	}
	if len(r.Failures) == 0 {
		return errors.New("it did not fail again")
	}
	saveErr := r.SaveFailures(failureFolder, nil)
	return errors.Join(errors.New(r.Failures[0].Text()), saveErr)
}
