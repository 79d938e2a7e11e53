package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
)

// Reply is what came of one call. Its outputs are in BHLD, and the caller's to keep.
type Reply struct {
	Outputs attn.Outputs
	Err     error
}

// Died reports whether the engine crashed or hung.
func (r Reply) Died() bool {
	return errors.Is(r.Err, attn.ErrCrashed) || errors.Is(r.Err, attn.ErrTimeout)
}

// answered reports whether the engine took the problem on, rightly or not.
func (r Reply) answered() bool {
	return r.Err == nil || errors.Is(r.Err, attn.ErrBadOutput) || errors.Is(r.Err, attn.ErrModifiedInput)
}

// raised reports whether the engine gave an error or panicked, without declining.
func (r Reply) raised() bool {
	return errors.Is(r.Err, errPanicked) || !r.answered() && !r.Died() && !r.skipped()
}

func (r Reply) skipped() bool {
	return errors.Is(r.Err, attn.ErrDeclined) || errors.Is(r.Err, errNotCalled) || errors.Is(r.Err, attn.ErrHost)
}

var (
	errPanicked  = fmt.Errorf("%w: panic", attn.ErrCrashed)
	errNotCalled = errors.New("not run")
)

// Call gives the engine a valid problem, and checks the form of its answer.
func (h *Harness) Call(ctx context.Context, p *attn.Problem) Reply {
	reply := h.withinSpeed(ctx, p)
	if reply.Err != nil {
		return reply
	}
	arranged := p.InLayout(h.Layout)
	if err := judge.CheckShapes(arranged, reply.Outputs); err != nil {
		return Reply{Err: fmt.Errorf("%w: %w", attn.ErrBadOutput, err)}
	}
	outputs := attn.Outputs{}
	for _, spec := range p.Specs() {
		outputs[spec.Name] = reply.Outputs[spec.Name].Clone() // the engine may reuse its buffers
	}
	if reply.Outputs, reply.Err = arranged.CanonicalOutputs(outputs); h.canary == nil && reply.Err == nil && !p.Drops() {
		h.canary = &canary{p, reply}
	}
	return reply
}

// Send gives the engine any problem, valid or not, and returns its reply unchecked.
func (h *Harness) Send(ctx context.Context, p *attn.Problem) Reply {
	reply, _ := h.send(ctx, p, h.patience())
	return h.recover(ctx, reply)
}

func (h *Harness) attend(ctx context.Context, p *attn.Problem) (reply Reply) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = Reply{Err: fmt.Errorf("%w: %v", errPanicked, cause)}
			// An index out of range is how textbook code refuses a shape. A nil pointer is not.
			if err, ok := cause.(runtime.Error); ok && strings.Contains(err.Error(), "nil") {
				reply.Err = fmt.Errorf("%w (%w)", reply.Err, attn.ErrDefect)
			}
		}
	}()
	arranged := p.InLayout(h.Layout)
	lent := arranged.Clone()
	if reply.Outputs, reply.Err = h.engine.Attend(ctx, lent); reply.Err != nil {
		return Reply{Err: reply.Err}
	}
	after := maps.Collect(lent.Inputs())
	for name, before := range arranged.Inputs() {
		if !before.Equal(after[name]) {
			return Reply{Err: fmt.Errorf("%w: %s", attn.ErrModifiedInput, name)}
		}
	}
	return reply
}
