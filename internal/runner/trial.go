// Package runner takes trials through an engine to a report: it overlaps the
// engine's work with judging, then groups, shrinks and explains what failed.
package runner

import (
	"context"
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
	Note     string // what a stored case catches
	Work     int    // about what its first call costs, where that is known
	// Calls builds the same problems each time, or says why the engine cannot take them.
	Calls func() ([]*attn.Problem, error)

	// Stored trials are judged on every row of their last call, and on no other call.
	Stored bool
	// EmptyRows has empty rows judged. Most trials leave them to their own property.
	EmptyRows bool
	// MustReject marks calls that are invalid on purpose.
	MustReject bool
}

// ID names the trial in reports and known-failures lists.
func (t *Trial) ID() string { return t.Property + "/" + string(t.DType) + "/" + t.Name }

func (t *Trial) rules(h *harness.Harness) judge.Rules {
	rules := h.Rules(t.DType)
	if !t.EmptyRows {
		rules.EmptyRows = attn.EmptyUndefined
	}
	return rules
}

// call makes the calls in order, and stops at one that the engine does not survive.
func (t *Trial) call(ctx context.Context, h *harness.Harness, calls []*attn.Problem) []harness.Reply {
	send := h.Call
	if t.MustReject {
		send = h.Send
	}
	var replies []harness.Reply
	for _, p := range calls {
		if replies = append(replies, send(ctx, p)); replies[len(replies)-1].Died() {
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
		return harness.JudgeRejection(p, reply), nil
	}
	verdict, err := h.Judge(p, reply, rules)
	repeated := h.Deterministic && last > 0 && !p.Drops() && reflect.DeepEqual(p, calls[last-1])
	if repeated && !verdict.Failed() && !reflect.DeepEqual(reply, replies[last-1]) {
		return judge.Failure(judge.Unrepeatable, "the same call twice gave different bits, and the engine declares itself deterministic"), err
	}
	return verdict, err
}

// judge sums up the verdicts on the calls, and returns the index of the one that decides.
func (t *Trial) judge(h *harness.Harness, calls []*attn.Problem, replies []harness.Reply, rules judge.Rules) (sum judge.Verdict, decisive int, err error) {
	// A relation with one side missing was not checked; one with a vacuous side was, in part.
	rank := map[report.Outcome]int{report.Inconclusive: 1, report.Pass: 2, report.Unsupported: 3, report.Declined: 3, report.Fail: 4}
	first := 0
	if t.Stored {
		first = len(replies) - 1
	}
	for i := first; i < len(replies) && !sum.Failed(); i++ {
		verdict, err := t.judgeCall(h, calls, replies[:i+1], rules)
		if err != nil {
			return sum, i, err
		}
		rules.Audit = false
		elements, vacuous, worst := sum.Elements+verdict.Elements, sum.Vacuous+verdict.Vacuous, max(sum.Worst, verdict.Worst)
		if rank[verdict.Outcome] > rank[sum.Outcome] {
			sum, decisive = verdict, i
		}
		sum.Elements, sum.Vacuous, sum.Worst = elements, vacuous, worst
	}
	return sum, decisive, nil
}

// Check runs one trial alone, without shrinking.
func (t *Trial) Check(ctx context.Context, h *harness.Harness) (judge.Verdict, string, error) {
	calls, err := t.Calls()
	if err != nil {
		return judge.Verdict{Outcome: report.Unsupported, Message: err.Error()}, "", nil //nolint:nilerr // that is the verdict
	}
	rules := t.rules(h)
	rules.Audit = true
	verdict, decisive, err := t.judge(h, calls, t.call(ctx, h, calls), rules)
	return verdict, Summary(calls[decisive]), err
}
