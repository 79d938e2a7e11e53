package properties_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/oracle"
	"github.com/attnconform/attnconform/properties"
)

func errorIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

func grouped(p *attn.Problem) bool { return p.Dims().Hq != p.Dims().Hkv }

func TestVerdictsOnEnginesThatDoNotAnswer(t *testing.T) {
	long := func(p *attn.Problem) bool { return p.Dims().Lk > 100 }
	raise, calls := errors.New("no such kernel"), 0
	for name, c := range map[string]struct {
		features []attn.Feature
		selected []string
		when     func(*attn.Problem) bool
		err      error
		verdict  report.Verdict
		says     string
	}{
		"declines all":           {when: func(*attn.Problem) bool { return true }, err: attn.ErrDeclined, verdict: properties.NoVerdict, says: "no f32 case"},
		"declines some":          {when: long, err: attn.ErrDeclined, verdict: properties.Conforms, says: "PASS"},
		"declines most":          {when: func(p *attn.Problem) bool { return p.Dims().Lk > 5 }, err: attn.ErrDeclined, verdict: properties.NoVerdict, says: "declare its limits"},
		"declines a dtype":       {when: func(p *attn.Problem) bool { return p.DType() == attn.BF16 }, err: attn.ErrDeclined, verdict: properties.NoVerdict, says: "no bf16 case"},
		"declines its feature":   {features: []attn.Feature{attn.GQA}, when: grouped, err: attn.ErrDeclined, verdict: properties.NoVerdict, says: "declares gqa"},
		"is always causal":       {features: []attn.Feature{attn.Causal}, when: func(p *attn.Problem) bool { return !p.Causal }, err: attn.ErrDeclined, verdict: properties.Conforms, says: "PASS"},
		"lacks a chosen feature": {selected: []string{"heads", "window"}, when: long, verdict: properties.NoVerdict, says: "property window"},
		"raises on some":         {when: long, err: raise, verdict: properties.Fails, says: "(error,"},
		"crashes":                {when: long, err: attn.ErrCrashed, verdict: properties.Fails, says: "(crash,"},
		"raises once on a probe": {when: func(*attn.Problem) bool { calls++; return calls == 2 }, err: raise, verdict: properties.Fails, says: "(error,"},
		"cannot do GQA":          {when: grouped, err: raise, verdict: properties.Conforms, says: "refused     gqa"},
		"has a defect in GQA":    {when: grouped, err: attn.ErrDefect, verdict: properties.Fails, says: "grouped heads"},
		"raises on its pair": {
			features: []attn.Feature{attn.Causal, attn.GQA}, selected: []string{"precision"},
			when: func(p *attn.Problem) bool { return p.Causal && grouped(p) }, err: raise, verdict: properties.Fails, says: "raises on gqa with causal",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			declared := attn.Capabilities{Features: c.features, DTypes: []attn.DType{attn.F32, attn.BF16}}
			r := run(t, wrapping(declared, func(p *attn.Problem) error { return errorIf(c.when(p), c.err) }), properties.Options{Effort: properties.Quick, Select: c.selected})
			if r.Verdict() != c.verdict || !strings.Contains(r.Text(), c.says) {
				t.Errorf("want %v and %q, got\n%s", c.verdict, c.says, r.Text())
			}
		})
	}
}

func TestRowsOfOneKeyAreNoPass(t *testing.T) {
	r := run(t, wrapping(attn.Capabilities{MaxLength: 1}, func(*attn.Problem) error { return nil }), quick)
	if r.Verdict() != properties.NoVerdict || !strings.Contains(r.Text(), "no row had two keys") {
		t.Error(r.Text())
	}
}

func TestARelationWithOneSideIsNoPass(t *testing.T) {
	// Padding makes a row longer than this engine takes.
	declared := attn.Capabilities{Features: []attn.Feature{attn.KeyPadding}, MaxLength: 3}
	r := run(t, wrapping(declared, func(*attn.Problem) error { return nil }), properties.Options{Effort: properties.Core, Select: []string{"padding"}})
	if r.Count(report.Pass) > 0 || r.Verdict() != properties.NoVerdict {
		t.Error(r.Text())
	}
}

func TestAFaultOfTheMachineIsNoVerdict(t *testing.T) {
	for _, keys := range []int{0, 100} {
		engine := wrapping(attn.Capabilities{}, func(p *attn.Problem) error { return errorIf(p.Dims().Lk > keys, attn.ErrHost) })
		if _, err := properties.Run(t.Context(), engine, quick); !errors.Is(err, attn.ErrHost) {
			t.Errorf("got %v", err)
		}
	}
}

type resettable struct {
	attn.Engine
	reset func()
}

func (r resettable) Reset(context.Context) error {
	r.reset()
	return nil
}

func TestAnErrorThatSpoilsLaterCallsIsBlamedAlone(t *testing.T) {
	for says, trigger := range map[string]func(*attn.Problem) bool{"D=96": func(p *attn.Problem) bool { return p.Dims().D == 96 }, "Hkv=": grouped} {
		spoilt := false
		engine := wrapping(attn.Capabilities{}, func(p *attn.Problem) error {
			spoilt = spoilt || trigger(p)
			return errorIf(spoilt, errors.New("an illegal memory access"))
		})
		for _, engine := range []attn.Engine{resettable{engine, func() { spoilt = false }}, engine} {
			spoilt = false
			r := run(t, engine, quick)
			innocent := slices.ContainsFunc(r.Cases, func(c report.Case) bool { return c.Outcome == report.Fail && !strings.Contains(c.Summary, says) })
			if innocent || len(r.Failures) != 1 || r.Failures[0].Flaky {
				t.Errorf("%s:\n%s", says, r.Text())
			}
		}
	}
}

// timed answers with a pause on the test's own clock. It is wrong past 2,048 keys if asked.
func timed(t *testing.T, wrong bool, pause func(*attn.Problem) time.Duration) attn.Engine {
	var busy atomic.Bool
	return wrapping(attn.Capabilities{}, func(p *attn.Problem) error {
		if busy.Swap(true) {
			t.Error("two calls ran at once")
		}
		defer busy.Store(false)
		select {
		case <-time.After(pause(p)):
		case <-t.Context().Done():
		}
		if wrong && p.Dims().Lk > 2048 {
			p.Scale = new(0.0)
		}
		return nil
	})
}

// On one core impl starts no helpers, which spin until a clock that would never move.
func onItsOwnClock(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}

var lengths = properties.Options{Select: []string{"lengths"}, Effort: properties.Quick, Timeout: 2 * time.Second}

func TestPausesChangeNoReport(t *testing.T) {
	onItsOwnClock(t, func(t *testing.T) {
		want, compiled := run(t, timed(t, true, func(*attn.Problem) time.Duration { return 0 }), lengths), map[attn.Dims]bool{}
		got := run(t, timed(t, true, func(p *attn.Problem) time.Duration {
			if compiled[p.Dims()] {
				return 0
			}
			compiled[p.Dims()] = true
			return 50 * time.Second
		}), lengths)
		if diff := cmp.Diff(want.Text(), got.Text()); diff != "" || want.Verdict() != properties.Fails {
			t.Error(diff, want.Text())
		}
	})
}

func TestASlowEngineIsToldItsLimitAndAHungOneFails(t *testing.T) {
	for _, c := range []struct {
		pause   time.Duration
		verdict report.Verdict
		says    string
	}{{3 * time.Second, properties.NoVerdict, "declare max_length"}, {time.Hour, properties.Fails, "hung"}} {
		onItsOwnClock(t, func(t *testing.T) {
			r := run(t, timed(t, false, func(p *attn.Problem) time.Duration { return c.pause * time.Duration(min(1, p.Dims().Lk/300)) }), lengths)
			if r.Verdict() != c.verdict || !strings.Contains(r.Text(), c.says) {
				t.Error(r.Text())
			}
		})
	}
}

func TestEachOfTheUsersCasesMustBeJudged(t *testing.T) {
	x := func(heads int, values ...float64) *attn.Tensor {
		return attn.FromFloats(attn.F32, values, 1, heads, len(values)/heads, 1)
	}
	plain := &corpus.Case{Name: "plain", Problem: &attn.Problem{Q: x(1, 0), K: x(1, 1, 2), V: x(1, 2, 4)}, Got: attn.Outputs{attn.Out: x(1, 3)}}
	gqa := &corpus.Case{Name: "gqa", Problem: &attn.Problem{Q: x(2, 0, 0), K: x(1, 1, 2), V: x(1, 2, 4)}}
	noGQA := wrapping(attn.Capabilities{}, func(p *attn.Problem) error { return errorIf(grouped(p), attn.ErrDeclined) })
	if r, err := properties.Replay(t.Context(), noGQA, []*corpus.Case{plain, gqa}, quick); err != nil || r.Verdict() != properties.NoVerdict {
		t.Errorf("%v\n%s", err, r.Text())
	}

	tied := &corpus.Case{Name: "tied", Problem: &attn.Problem{Q: x(1, 1e4), K: x(1, 1e4, 1e4), V: x(1, 0, 1)}, Got: attn.Outputs{attn.Out: x(1, math.NaN())}}
	r, err := properties.Verify(t.Context(), []*corpus.Case{plain, tied}, quick)
	if err != nil || r.Verdict() != properties.NoVerdict || !strings.Contains(r.Text(), "may overflow") {
		t.Errorf("%v\n%s", err, r.Text())
	}
	// At this score only NaN is sure to be wrong, and that was the fault.
	tied.Problem.Q, tied.Problem.K = x(1, 1<<10), x(1, 1<<10, 1<<10)
	if r, err := properties.Replay(t.Context(), noGQA, []*corpus.Case{tied}, quick); err != nil || r.Verdict() != properties.Conforms {
		t.Errorf("%v\n%s", err, r.Text())
	}
}

func TestMissingProblemsAreErrors(t *testing.T) {
	ctx := t.Context()
	for i, p := range []*attn.Problem{nil, {}, {Q: &attn.Tensor{}}, {Q: attn.Zeros(attn.F32, 1, 1, 0, 1)}, {Options: attn.Options{Layout: attn.BLD}}} {
		for _, c := range []*corpus.Case{nil, {Problem: p}, {Problem: p, Before: []*attn.Problem{p}}} {
			_, attended := impl.Engine().Attend(ctx, p)
			_, exact := oracle.Attend(p, oracle.Options{})
			_, rows := oracle.Rows(p, oracle.Options{}, nil)
			_, encoded := corpus.Encode(c)
			_, saved := corpus.Save(t.TempDir(), c)
			_, verified := properties.Verify(ctx, []*corpus.Case{c}, quick)
			_, replayed := properties.Replay(ctx, impl.Engine(), []*corpus.Case{c}, quick)
			_, ran := properties.Run(ctx, nil, quick)
			if errs := []error{p.Validate(), attended, exact, rows, encoded, saved, verified, replayed, ran}; slices.Contains(errs, nil) {
				t.Errorf("problem %d: %s", i, fmt.Sprint(errs))
			}
		}
	}
}
