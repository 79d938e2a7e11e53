// Package runner takes trials through an engine to a report: it overlaps the
// engine's work with judging, then groups, shrinks and explains what failed.
package runner

import (
	"context"
	"errors"
	"reflect"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
)

// Trial is one case: a short sequence of calls, each held to the oracle.
//
// Two calls that must agree are thereby within the sum of their budgets of each
// other, and a failure also says which of them is wrong.
type Trial struct {
	Property string
	DType    attn.DType
	Name     string
	Seed     uint64 // that draws it
	Note     string // what a stored case catches
	Work     int    // about what its first call costs, where that is known
	// Calls builds the same problems each time, or says why the engine cannot take them.
	// With both calls and an error, a side of a relation is missing: it can fail, and not pass.
	Calls func() ([]*attn.Problem, error)

	// Stored trials make their earlier calls only to prepare for the last.
	Stored bool
	// Required trials were named by the user.
	Required bool
	// Mistake is the wrong answer that a stored trial was saved with.
	Mistake attn.Outputs
	// Gauged trials show how fine an error the run could see on a long row.
	Gauged bool
	// MustReject marks calls that are invalid on purpose.
	MustReject bool
}

// ID names the trial in reports and known-failures lists.
func (t *Trial) ID() string { return t.Property + "/" + string(t.DType) + "/" + t.Name }

// rebuild gives the calls of a trial that has run.
func (t *Trial) rebuild() []*attn.Problem {
	calls, _ := t.Calls()
	return calls
}

// call makes the calls in order, and stops at one that the engine does not survive.
func (t *Trial) call(ctx context.Context, h *harness.Harness, calls []*attn.Problem) []harness.Reply {
	send := h.Call
	if t.MustReject {
		send = h.Send
	}
	var replies []harness.Reply
	for _, p := range calls {
		reply := send(ctx, p)
		if replies = append(replies, reply); reply.Died() || errors.Is(reply.Err, attn.ErrDefect) {
			break
		}
	}
	return replies
}

// judgeCall gives the verdict on the last of the replies.
func (t *Trial) judgeCall(h *harness.Harness, calls []*attn.Problem, replies []harness.Reply, rules judge.Rules) (judge.Verdict, error) {
	last := len(replies) - 1
	p, reply := calls[last], replies[last]
	if t.MustReject {
		return harness.JudgeRejection(p, reply)
	}
	verdict, err := h.Judge(p, reply, rules)
	repeated := h.Deterministic && last > 0 && !p.Drops() && reflect.DeepEqual(p, calls[last-1]) && reply.Err == nil && replies[last-1].Err == nil
	switch {
	case repeated && !verdict.Failed() && !reflect.DeepEqual(reply, replies[last-1]):
		return judge.Failure(judge.Unrepeatable, "the same call twice gave different bits, and the engine declares itself deterministic"), err
	case verdict.Outcome == report.Inconclusive && err == nil && t.Mistake != nil && judge.CheckShapes(p, t.Mistake) == nil:
		// A regression case has done its job if it would have caught its fault again.
		if saved, err := judge.Answer(p, t.Mistake, rules); err != nil || saved.Failed() {
			verdict.Outcome, verdict.Message = report.Pass, "the stored fault is gone, though "+verdict.Message
			return verdict, err
		}
	}
	return verdict, err
}

// judge sums up the verdicts on the calls, and returns the index of the one that decides.
// dropped says why a side of the relation is not among them.
func (t *Trial) judge(h *harness.Harness, calls []*attn.Problem, dropped error, replies []harness.Reply, rules judge.Rules) (sum judge.Verdict, decisive int, err error) {
	rank := map[report.Outcome]int{report.Pass: 1, report.Inconclusive: 2, report.Unsupported: 3, report.Declined: 3, report.Fail: 4}
	passed := 0
	for i := 0; i < len(replies) && !sum.Failed(); i++ {
		if t.Stored && i < len(replies)-1 && (replies[i].Err == nil || t.MustReject) {
			continue
		}
		verdict, err := t.judgeCall(h, calls, replies[:i+1], rules)
		if err != nil {
			return sum, i, err
		}
		if rules.Audit = false; verdict.Outcome == report.Pass {
			passed++
		}
		previous := sum
		if rank[verdict.Outcome] > rank[sum.Outcome] {
			sum, decisive = verdict, i
		}
		sum.Elements, sum.Vacuous = previous.Elements+verdict.Elements, previous.Vacuous+verdict.Vacuous
		sum.Worst, sum.MostKeys = max(previous.Worst, verdict.Worst), max(previous.MostKeys, verdict.MostKeys)
	}
	switch {
	case dropped != nil && !sum.Failed():
		sum.Outcome, sum.Message = report.Unsupported, "a side of the relation is missing: "+dropped.Error()
	case sum.Outcome == report.Inconclusive && passed >= 2: // two sides make a relation
		sum.Outcome = report.Pass
	}
	return sum, decisive, nil
}

// Check runs one trial alone, without shrinking.
func (t *Trial) Check(ctx context.Context, h *harness.Harness) (judge.Verdict, string, error) {
	calls, dropped := t.Calls()
	if len(calls) == 0 {
		return judge.Verdict{Outcome: report.Unsupported, Message: dropped.Error()}, "", nil
	}
	rules := h.Rules(t.DType)
	rules.Audit = true
	verdict, decisive, err := t.judge(h, calls, dropped, t.call(ctx, h, calls), rules)
	return verdict, Summary(calls[decisive]), err
}
