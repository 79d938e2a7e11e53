package runner

import (
	"context"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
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

// attempt runs a sequence of calls and judges the last, taking the screen's word.
func (r *Runner) attempt(ctx context.Context, t *Trial, before []*attn.Problem, p *attn.Problem) witness {
	w := witness{before: before, problem: p}
	calls := append(slices.Clone(before), p)
	if ctx.Err() != nil || !t.MustReject && r.Spaces[t.DType].Allows(p) != nil {
		return w
	}
	replies := t.call(ctx, r.Harness, calls)
	if ctx.Err() != nil || len(replies) < len(calls) {
		return w
	}
	rules := t.rules(r.Harness)
	rules.Unconfirmed = true
	if verdict, err := t.judgeCall(r.Harness, calls, replies, rules); err == nil {
		w.got, w.verdict = replies[len(before)].Outputs, verdict
	}
	return w
}

// resembles reports whether a witness fails as the original did, and about as clearly.
func (w witness) resembles(original judge.Verdict) bool {
	return w.verdict.Failed() && w.verdict.Kind == original.Kind &&
		(original.Kind != judge.WrongValue || w.verdict.Worst >= min(clearRatio, (1+original.Worst)/2))
}

// shrink cuts a witness down. run tries a candidate, and is called at most limit times.
func (r *Runner) shrink(ctx context.Context, w witness, limit int, run func(*attn.Problem) witness) witness {
	original, space := w.verdict, r.Spaces[w.problem.DType()]
	shrink.Problem(w.problem, func(p *attn.Problem) bool {
		// A new empty row could swap this fault for another.
		if limit == 0 || ctx.Err() != nil || space.Allows(p) != nil || screen.HasEmptyRow(p) && !screen.HasEmptyRow(w.problem) {
			return false
		}
		limit--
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
func (r *Runner) investigate(parent context.Context, g *group) {
	t := g.source().Trial
	ctx, cancel := context.WithTimeout(parent, timePerShrink)
	defer cancel()
	run := func(p *attn.Problem) witness { return r.attempt(ctx, t, nil, p) }
	g.shrunk = true
	if t.MustReject || g.verdict.Kind == judge.Unrepeatable {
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
	g.witness = r.shrink(ctx, original, callsPerShrink, run)
	if g.got == nil && g.verdict.Kind != judge.Refused && g.verdict.Kind != judge.ModifiedInput {
		return // each further call could cost a restart
	}

	ctx, cancel = context.WithTimeout(parent, timePerShrink)
	defer cancel()
	r.settleShapeNeeds(g, run)
	lab := diagnose.Lab{Space: r.Spaces[t.DType], Rules: t.rules(r.Harness), Run: func(p *attn.Problem) diagnose.Trial {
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
