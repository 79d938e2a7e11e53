package harness

import (
	"errors"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// Rules returns what answers in a dtype are held to.
func (h *Harness) Rules(dtype attn.DType) judge.Rules {
	return judge.Rules{Model: h.models[dtype], EmptyRows: h.Spaces[dtype].EmptyRows, HiddenNaNSafe: h.HiddenNaNSafe}
}

// Judge gives the verdict on the reply to a valid problem. An error is the suite's own.
func (h *Harness) Judge(p *attn.Problem, reply Reply, rules judge.Rules) (judge.Verdict, error) {
	switch err := reply.Err; {
	case err == nil:
		return judge.Answer(p, reply.Outputs, rules)
	case errors.Is(err, errTooSlow):
		return judge.Verdict{Outcome: report.Unsupported, Message: err.Error()}, nil
	case errors.Is(err, attn.ErrDeclined):
		return judge.Verdict{Outcome: report.Declined, Message: err.Error()}, nil
	case failureKind(err) != judge.Refused:
	case screen.HasEmptyRow(p) && rules.EmptyRows == attn.EmptyError:
		return judge.Verdict{Outcome: report.Pass}, nil
	case screen.HasEmptyRow(p) && h.Spaces[p.DType()].EmptyRows == attn.EmptyUndefined:
		return judge.Verdict{Outcome: report.Declined, Message: "refused an empty row, for which it has no policy"}, nil
	case !screen.IsFinite(p.Q) || !screen.IsFinite(p.K) || !screen.IsFinite(p.V) || !screen.IsFinite(p.X):
		return judge.Verdict{Outcome: report.Declined, Message: "refused non-finite input, as it may"}, nil
	}
	return judge.Failure(failureKind(reply.Err), "%v", reply.Err), nil
}

// JudgeRejection gives the verdict on the reply to a problem that is invalid on purpose.
func JudgeRejection(p *attn.Problem, reply Reply) judge.Verdict {
	switch {
	case reply.Died():
		return judge.Failure(failureKind(reply.Err), "%v", reply.Err)
	case reply.answered():
		return judge.Failure(judge.Accepted, "the engine answered an invalid problem: %v", p.Validate())
	}
	return judge.Verdict{Outcome: report.Pass}
}

func failureKind(err error) string {
	switch {
	case errors.Is(err, attn.ErrTimeout):
		return judge.TimedOut
	case errors.Is(err, attn.ErrCrashed):
		return judge.Crashed
	case errors.Is(err, attn.ErrBadOutput):
		return judge.BadOutput
	case errors.Is(err, attn.ErrModifiedInput):
		return judge.ModifiedInput
	}
	return judge.Refused
}
