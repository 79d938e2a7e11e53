package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// witness is a failing call, the calls it needs before it, and what came of it.
type witness struct {
	before  []*attn.Problem
	problem *attn.Problem
	got     attn.Outputs
	verdict judge.Verdict

	needsOneRow, needsCrossLength, needsValueSize bool
}

// A failure this many times over its budget is plain to see. Shrinking keeps it so.
const clearRatio = 16

// What a call is charged, in plain calls, for what it costs beyond them.
const (
	compileCost       = 6
	restartCost       = 30
	hangCostPerSecond = 10 // of the timeout that was asked for
)

// sizeCost is what a call is charged for its size. Gradients and layers take far longer to judge.
func sizeCost(p *attn.Problem) int {
	if p.DOut != nil || p.IsLayer() {
		return judge.OracleWork(p) >> 21
	}
	return recipe.Work(p.Dims()) >> 24
}

// attempt runs a sequence of calls and judges the last, taking the screen's word.
// Its verdict has no outcome if that call was not made.
func (r *Runner) attempt(ctx context.Context, res *result, before []*attn.Problem, p *attn.Problem) witness {
	w := witness{before: before, problem: p}
	calls := append(slices.Clone(before), p)
	if ctx.Err() != nil || !res.MustReject && r.Spaces[res.DType].Allows(p) != nil {
		return w
	}
	restarts := r.Restarts
	r.ExpectsHang = res.verdict.Kind == judge.TimedOut
	replies := res.call(ctx, r.Harness, calls)
	r.ExpectsHang = false
	r.spent += restartCost * (r.Restarts - restarts)
	for i, reply := range replies {
		r.charge(res, calls[i], reply)
	}
	if ctx.Err() != nil || len(replies) < len(calls) {
		return w
	}
	rules := r.Rules(res.DType)
	rules.Unconfirmed = true
	if verdict, err := res.judgeCall(r.Harness, calls, replies, rules); err == nil {
		w.got, w.verdict = replies[len(before)].Outputs, verdict
	}
	if w.verdict.Kind == judge.WrongEmptyRow && res.verdict.Kind != judge.WrongEmptyRow {
		w.verdict = judge.Verdict{Outcome: report.Pass} // that is another fault, and must not get in this one's way
	}
	return w
}

func (r *Runner) charge(res *result, p *attn.Problem, reply harness.Reply) {
	if r.spent++; res.MustReject {
		return
	}
	r.spent += sizeCost(p)
	if errors.Is(reply.Err, attn.ErrTimeout) {
		r.spent += int(hangCostPerSecond * r.Timeout.Seconds())
	}
	if shape := fmt.Sprint(p.Dims(), p.Features()); r.FewShapes && !r.compiled[shape] {
		r.spent, r.compiled[shape] = r.spent+compileCost, true
	}
}

// resembles reports whether a witness fails as the original did, and about as clearly.
func (w witness) resembles(original judge.Verdict) bool {
	return w.verdict.Failed() && w.verdict.Kind == original.Kind &&
		(original.Kind != judge.WrongValue || w.verdict.Worst >= min(clearRatio, (1+original.Worst)/2))
}

// shrink cuts a witness down, within the limit on calls.
func (r *Runner) shrink(ctx context.Context, w witness, run func(*attn.Problem) witness) witness {
	original, space, limit := w.verdict, r.Spaces[w.problem.DType()], r.spent+callsPerShrink
	// A large case is allowed the calls that halve it.
	limit += 32 * sizeCost(w.problem)
	shrink.Problem(w.problem, func(p *attn.Problem) bool {
		// A new empty row could swap this fault for another.
		if r.spent >= limit || ctx.Err() != nil || space.Allows(p) != nil || screen.HasEmptyRow(p) && !screen.HasEmptyRow(w.problem) {
			return false
		}
		candidate := run(p)
		if !candidate.resembles(original) {
			return false
		}
		w = candidate
		return true
	})
	return w
}

// investigate shrinks a group's witness, and looks for its cause.
func (r *Runner) investigate(ctx context.Context, g *group) {
	source := g.source()
	run := func(p *attn.Problem) witness { return r.attempt(ctx, source, nil, p) }
	if r.compiled = map[string]bool{}; r.Lost != "" {
		return
	}
	g.shrunk = true
	if source.MustReject || g.verdict.Kind == judge.Unrepeatable {
		cause := diagnose.Lab{}.Diagnose(g.forDiagnosis())
		g.Cause, g.Diagnosis = cause.Name, cause.Sentence
		return
	}
	original := g.witness
	if g.verdict.Kind != judge.TimedOut {
		if original = run(g.problem); !original.verdict.Failed() {
			return // it needs earlier calls, or luck
		}
		original.verdict.Worst = min(original.verdict.Worst, g.verdict.Worst)
	}
	restarts := r.Restarts
	if g.witness = r.shrink(ctx, original, run); g.got == nil && r.Restarts > restarts {
		return // each further call could cost a restart
	}
	r.settleShapeNeeds(g, run)
	lab := diagnose.Lab{Space: r.Spaces[source.DType], Rules: r.Rules(source.DType), Run: func(p *attn.Problem) diagnose.Trial {
		return run(p).forDiagnosis()
	}}
	if cause := lab.Diagnose(g.forDiagnosis(), original.forDiagnosis()); ctx.Err() == nil {
		g.Cause, g.Diagnosis = cause.Name, cause.Sentence
	}
	g.Weights = lab.ReadWeights(g.forDiagnosis())
}

func (w witness) forDiagnosis() diagnose.Trial {
	return diagnose.Trial{Problem: w.problem, Got: w.got, Verdict: w.verdict}
}

// settleShapeNeeds finds whether a lone row or unequal sizes matter, by growing the shorter to match.
func (r *Runner) settleShapeNeeds(g *group, run func(*attn.Problem) witness) {
	p, d := g.problem, g.problem.Dims()
	g.needsOneRow = d.Lq == 1 && !p.IsLayer() && !p.NeedsAlign() && run(edit.Rows(p, edit.Cycle(1, 2))).verdict.Outcome == report.Pass
	if side := max(d.Lq, d.Lk); d.Lq != d.Lk && side <= 1100 && !g.needsOneRow {
		square := edit.Rows(p, edit.Cycle(d.Lq, side))
		if d.Lk < side {
			square = edit.Keys(square, edit.Cycle(d.Lk, side))
		}
		g.needsCrossLength = !run(square).verdict.Failed() && (p.Causal || p.Window != nil)
	}
	if width := max(d.D, d.Dv); d.D != d.Dv {
		g.needsValueSize = !run(edit.Channels(p, edit.Cycle(d.D, width), edit.Cycle(d.Dv, width))).verdict.Failed() && min(d.D, d.Dv) > 1
	}
}
