package runner

import (
	"context"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/shrink"
)

// confirm checks that each witness fails on a fresh engine, as it must to be replayed.
// Those that do not need earlier calls or are flaky, and become one group for each dtype.
func (r *Runner) confirm(ctx context.Context, groups []*group) (steady []*group) {
	unsteady, limit := map[attn.DType][]*result{}, r.spent+2*callsPerShrink
	for i, g := range groups {
		// A restart takes seconds, so one serves until the engine shows that it has state.
		if i == 0 || len(unsteady) > 0 && r.spent < limit {
			r.restart(ctx)
		}
		if g.verdict.Kind == judge.TimedOut || r.repeats(ctx, g) {
			steady = append(steady, g)
		} else {
			unsteady[g.source().DType] = append(unsteady[g.source().DType], g.members...)
		}
	}
	for _, dtype := range r.DTypes {
		if members := unsteady[dtype]; members != nil {
			steady = append(steady, r.traceHistory(ctx, members))
		}
	}
	return steady
}

func (r *Runner) restart(ctx context.Context) {
	r.Reset(ctx)
	r.spent += restartCost
}

// repeats is false only if the engine answers the witness and does not fail.
func (r *Runner) repeats(ctx context.Context, g *group) bool {
	for range 3 {
		before := r.spent
		w := r.attempt(ctx, g.source(), g.before, g.problem)
		if !w.verdict.Failed() {
			return w.verdict.Outcome != report.Pass && w.verdict.Outcome != report.Inconclusive
		}
		if g.got, g.verdict = w.got, w.verdict; len(g.before) > 0 || r.spent-before >= restartCost {
			break
		}
	}
	return true
}

// traceHistory looks for the earlier calls that make one of the trials fail.
func (r *Runner) traceHistory(ctx context.Context, members []*result) *group {
	// A trial that failed on a later call most likely holds its own history.
	slices.SortStableFunc(members, func(a, b *result) int { return min(b.decisive, 1) - min(a.decisive, 1) })
	for i, res := range members[:min(len(members), 4)] {
		calls := res.rebuild()
		own, p := calls[:res.decisive], calls[res.decisive]
		for _, before := range [][]*attn.Problem{own, lookalikes(res, p), append(r.earlierCalls(res), own...)} {
			if w := r.afresh(ctx, res, before, p); w.verdict.Failed() && r.afresh(ctx, res, before, p).verdict.Failed() {
				members[0], members[i] = members[i], members[0]
				return r.shrinkHistory(ctx, &group{witness: w, members: members})
			}
		}
	}
	g := newGroup(members[0])
	g.members = members
	return g.asFlaky()
}

func (g *group) asFlaky() *group {
	g.flaky, g.Cause, g.Diagnosis = true, diagnose.Flaky.Name, diagnose.Flaky.Sentence
	return g
}

func (r *Runner) afresh(ctx context.Context, res *result, before []*attn.Problem, p *attn.Problem) witness {
	r.restart(ctx)
	return r.attempt(ctx, res, before, p)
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
			calls = append(calls, res.rebuild()...)
		}
	}
	return calls
}

func (r *Runner) shrinkHistory(ctx context.Context, g *group) *group {
	limit := r.spent + 2*callsPerShrink
	for run := len(g.before); run >= 1; run /= 2 {
		for start := 0; start < len(g.before) && r.spent < limit; {
			fewer := slices.Delete(slices.Clone(g.before), start, min(start+run, len(g.before)))
			if w := r.afresh(ctx, g.source(), fewer, g.problem); w.verdict.Failed() {
				g.witness = w
			} else {
				start += run
			}
		}
	}
	if len(g.before) == 0 {
		return g.asFlaky() // it failed alone just now, and did not before
	}
	g.needsHistory, g.Cause, g.Diagnosis = true, diagnose.StaleState.Name, diagnose.StaleState.Sentence
	return g
}
