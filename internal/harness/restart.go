package harness

import (
	"context"
	"errors"
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
)

// canary is the first call that the engine answered. Made again, it shows whether an
// error has left the engine unable to go on, as an illegal access does on a GPU.
type canary struct {
	problem *attn.Problem
	reply   Reply
}

// With no canary, so many errors are followed by a restart before we believe them.
const blindRestarts = 4

// Reset makes the engine forget its earlier calls, if it can.
func (h *Harness) Reset(ctx context.Context) {
	if resetter, ok := h.engine.(attn.Resetter); ok && h.Lost == "" {
		h.Restarts++
		_ = resetter.Reset(ctx) // an engine that cannot restart fails its next call
	}
}

// recover starts the engine afresh if a reply may have spoilt it for the calls to come.
func (h *Harness) recover(ctx context.Context, reply Reply) Reply {
	switch raised := reply.raised(); {
	case raised && h.canary != nil:
		if !h.isPoisoned(ctx) {
			break
		}
		reply.Err = fmt.Errorf("%w\n(%w: it spoilt the calls after it)", reply.Err, attn.ErrDefect)
		if _, canRestart := h.engine.(attn.Resetter); !canRestart {
			h.Lost = "after an error the engine no longer answers, and it has no Reset"
		}
		fallthrough
	case reply.Died(), raised && h.Restarts < blindRestarts:
		h.Reset(ctx)
	case errors.Is(reply.Err, attn.ErrDeclined) && h.canary != nil && h.isPoisoned(ctx): // a wrapper may turn any error into a decline
		h.Reset(ctx)
	}
	return reply
}

func (h *Harness) isPoisoned(ctx context.Context) bool {
	p, first := h.canary.problem, h.canary.reply.Outputs
	reply, _ := h.send(ctx, p, h.patience())
	if reply.Err != nil {
		return !errors.Is(reply.Err, errNotCalled)
	}
	again, err := p.InLayout(h.Layout).CanonicalOutputs(reply.Outputs)
	if err != nil || again[attn.Out].Equal(first[attn.Out]) {
		return err != nil
	}
	fails := func(outputs attn.Outputs) bool {
		verdict, _ := judge.Answer(p, outputs, judge.Rules{Model: h.models[p.DType()], Unconfirmed: true}) // only the oracle errs
		return verdict.Failed()
	}
	return fails(again) && !fails(first)
}
