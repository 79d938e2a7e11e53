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

// Test gates an engine, with a subtest for each property. A property that could not
// be checked is skipped, and a run with no verdict fails. The small case of each
// failure is saved in the folder conform-failures. At most one Options may be given.
func Test(t *testing.T, engine attn.Engine, options ...Options) {
	t.Helper()
	r, err := Run(t.Context(), engine, append(slices.Clone(options), Options{})[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := r.SaveFailures(failureFolder, nil); err != nil {
		t.Error(err)
	}
	var names []string
	for _, tally := range r.Tallies {
		names = append(names, tally.Property)
	}
	for _, name := range slices.Compact(names) {
		t.Run(name, func(t *testing.T) { reportProperty(t, r, name) })
	}
	for _, line := range slices.Concat(r.Warnings, r.Unchecked) {
		t.Log(line)
	}
	// A failure whose subtest was filtered out still counts.
	if r.Verdict() != Conforms && !t.Failed() {
		t.Errorf("%s:\n%s", r.Verdict(), r.Text())
	}
}

func reportProperty(t *testing.T, r *Report, name string) {
	t.Helper()
	var passed, failed int
	for _, tally := range r.Tallies {
		if tally.Property == name {
			passed, failed = passed+tally.Outcomes[report.Pass], failed+tally.Outcomes[report.Fail]
		}
	}
	for _, f := range r.Failures {
		if f.Property == name {
			t.Error("\n" + f.Text())
		}
	}
	switch {
	case failed > 0 && !t.Failed():
		t.Errorf("%d cases fail, for a cause shown under another property", failed)
	case failed == 0 && passed == 0:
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
