package harness

import (
	"errors"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// Rules returns what answers in a dtype are held to.
func (h *Harness) Rules(dtype attn.DType) judge.Rules {
	return judge.Rules{Model: h.models[dtype], EmptyRows: attn.EmptyRows(h.emptyRows.Value), HiddenNaNSafe: h.HiddenNaNSafe}
}

// Judge gives the verdict on the reply to a valid problem. An error is the suite's own.
func (h *Harness) Judge(p *attn.Problem, reply Reply, rules judge.Rules) (judge.Verdict, error) {
	declined := func(why string) (judge.Verdict, error) {
		return judge.Verdict{Outcome: report.Declined, Message: why}, nil
	}
	switch err := reply.Err; {
	case err == nil:
		return judge.Answer(p, reply.Outputs, rules)
	case reply.skipped():
		return judgeSkipped(reply)
	case failureKind(err) != judge.Refused, errors.Is(err, attn.ErrDefect):
	case screen.HasEmptyRow(p) && h.Spaces[p.DType()].EmptyRows == attn.EmptyError:
		return judge.Verdict{Outcome: report.Pass}, nil
	case screen.HasEmptyRow(p) && h.Spaces[p.DType()].EmptyRows == attn.EmptyUndefined:
		return declined("refused an empty row, for which it has no policy")
	case !screen.IsFinite(p.Q) || !screen.IsFinite(p.K) || !screen.IsFinite(p.V) || !screen.IsFinite(p.X):
		return declined("refused non-finite input, as it may")
	// Asking for contiguous inputs is a limit, which a small probe can easily miss.
	case p.Strides != "" && !slices.Contains(h.Features, attn.Strided):
		return declined("refused non-contiguous inputs: " + err.Error())
	}
	return judge.Failure(failureKind(reply.Err), "%v", reply.Err), nil
}

func judgeSkipped(reply Reply) (judge.Verdict, error) {
	switch {
	case errors.Is(reply.Err, attn.ErrHost):
		return judge.Verdict{}, reply.Err
	case errors.Is(reply.Err, attn.ErrDeclined):
		return judge.Verdict{Outcome: report.Declined, Message: reply.Err.Error()}, nil
	}
	return judge.Verdict{Outcome: report.Unsupported, Message: reply.Err.Error()}, nil
}

// JudgeRejection gives the verdict on the reply to a problem that is invalid on purpose.
func JudgeRejection(p *attn.Problem, reply Reply) (judge.Verdict, error) {
	switch {
	case reply.Died(), errors.Is(reply.Err, attn.ErrDefect):
		return judge.Failure(failureKind(reply.Err), "%v", reply.Err), nil
	case reply.answered():
		return judge.Failure(judge.Accepted, "the engine answered an invalid problem: %v", p.Validate()), nil
	case reply.skipped() && !errors.Is(reply.Err, attn.ErrDeclined):
		return judgeSkipped(reply)
	}
	return judge.Verdict{Outcome: report.Pass}, nil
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
