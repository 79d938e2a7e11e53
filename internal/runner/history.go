package runner

import (
	"context"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/shrink"
)

// confirm checks that each witness fails on a fresh engine, as it must to be replayed.
// Those that do not need earlier calls or are flaky, and become one group.
func (r *Runner) confirm(parent context.Context, groups []*group, deadline time.Time) []*group {
	ctx, cancel := context.WithDeadline(parent, later(deadline, time.Now().Add(2*timePerShrink)))
	defer cancel()
	var steady, unsteady []*group
	for i, g := range groups {
		// A restart takes seconds, so one serves until the engine shows that it has state.
		if i == 0 || len(unsteady) > 0 {
			_ = r.Reset(ctx) // an engine that cannot restart fails the next call
		}
		if g.verdict.Kind == judge.TimedOut || r.repeats(ctx, g) || ctx.Err() != nil {
			steady = append(steady, g)
		} else {
			unsteady = append(unsteady, g)
		}
	}
	if len(unsteady) == 0 {
		return steady
	}
	var members []*result
	for _, g := range unsteady {
		members = append(members, g.members...)
	}
	return append(steady, r.traceHistory(ctx, members))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *Runner) repeats(ctx context.Context, g *group) bool {
	times := 3
	if g.verdict.Kind == judge.Crashed || len(g.before) > 0 {
		times = 1
	}
	for range times {
		w := r.attempt(ctx, g.source().Trial, g.before, g.problem)
		if !w.verdict.Failed() {
			return false
		}
		g.got, g.verdict = w.got, w.verdict
	}
	return true
}

// traceHistory looks for the earlier calls that make one of the trials fail.
func (r *Runner) traceHistory(ctx context.Context, members []*result) *group {
	// A trial that failed on a later call most likely holds its own history.
	slices.SortStableFunc(members, func(a, b *result) int { return min(b.decisive, 1) - min(a.decisive, 1) })
	for i, res := range members[:min(len(members), 4)] {
		calls, _ := res.Calls()
		own, p := calls[:res.decisive], calls[res.decisive]
		for _, before := range [][]*attn.Problem{own, lookalikes(res, p), append(r.earlierCalls(res), own...)} {
			if w := r.afresh(ctx, res.Trial, before, p); w.verdict.Failed() && r.afresh(ctx, res.Trial, before, p).verdict.Failed() {
				members[0], members[i] = members[i], members[0]
				return r.shrinkHistory(ctx, &group{witness: w, members: members})
			}
		}
	}
	g, _ := r.newGroup(members[0]) // its calls were built before
	g.members, g.flaky = members, true
	return g
}

func (r *Runner) afresh(ctx context.Context, t *Trial, before []*attn.Problem, p *attn.Problem) witness {
	_ = r.Reset(ctx)
	return r.attempt(ctx, t, before, p)
}

// lookalikes are calls of the same shape with other data, with its options and without.
func lookalikes(res *result, p *attn.Problem) []*attn.Problem {
	if res.MustReject {
		return nil
	}
	other := shrink.Refill(p, 1, recipe.Random.Normal)
	plain := other
	for _, f := range []attn.Feature{attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding, attn.Bias, attn.Scale, attn.Softcap} {
		plain = edit.Without(plain, f)
	}
	return []*attn.Problem{plain, other}
}

// earlierCalls rebuilds what a cache could have kept: the first calls with the same
// key length, and the latest of any shape.
func (r *Runner) earlierCalls(failed *result) (calls []*attn.Problem) {
	const each = 8
	earlier, alike := r.results[:slices.Index(r.results, failed)], 0
	for i, res := range earlier {
		if res.dims.Lk == failed.dims.Lk {
			alike++
		}
		if !res.MustReject && res.DType == failed.DType && (res.dims.Lk == failed.dims.Lk && alike <= each || i >= len(earlier)-each) {
			own, _ := res.Calls()
			calls = append(calls, own...)
		}
	}
	return calls
}

func (r *Runner) shrinkHistory(ctx context.Context, g *group) *group {
	t := g.source().Trial
	for run := len(g.before); run >= 1; run /= 2 {
		for start := 0; start < len(g.before); {
			fewer := slices.Delete(slices.Clone(g.before), start, min(start+run, len(g.before)))
			if w := r.afresh(ctx, t, fewer, g.problem); w.verdict.Failed() {
				g.witness = w
			} else {
				start += run
			}
		}
	}
	if len(g.before) == 0 {
		g.flaky = true // it failed alone just now, and did not before
		return g
	}
	g.Cause, g.Diagnosis = diagnose.StaleState.Name, diagnose.StaleState.Sentence
	return g
}
