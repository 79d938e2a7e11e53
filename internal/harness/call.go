package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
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

var (
	errPanicked = fmt.Errorf("%w: panic", attn.ErrCrashed)
	errTooSlow  = errors.New("too large for this engine's speed; a longer --timeout would let it run")
)

// Work below this takes a pure-Python engine a second or so, so a timeout is a hang.
const heavyWork = 1 << 24

// Call gives the engine a valid problem. An engine that is slow is not thereby
// wrong: once a heavy problem takes it too long, it is spared others as large.
func (h *Harness) Call(ctx context.Context, p *attn.Problem) Reply {
	work := recipe.Work(p.Dims())
	if h.workCeiling > 0 && work >= h.workCeiling {
		return Reply{Err: errTooSlow}
	}
	start := time.Now()
	reply := h.Send(ctx, p)
	switch timedOut := errors.Is(reply.Err, attn.ErrTimeout); {
	case work < heavyWork:
	case timedOut && h.isMerelySlow(ctx, p):
		h.workCeiling, reply.Err = max(heavyWork, work/4), errTooSlow
	case !timedOut && time.Since(start) > max(h.timeout/8, 5*time.Second):
		h.workCeiling = work
	}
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
	reply.Outputs, reply.Err = arranged.CanonicalOutputs(outputs)
	return reply
}

// isMerelySlow times a sixteenth of the work, to tell slowness from a hang.
func (h *Harness) isMerelySlow(ctx context.Context, p *attn.Problem) bool {
	d, step := p.Dims(), max(1, h.LengthMultiple)
	first := func(n int) []int { return edit.Range(0, max(step, n/step*step)) }
	var part *attn.Problem
	switch {
	case d.Lq == d.Lk:
		part = edit.Tokens(p, first(d.Lq/4))
	case d.Lq > d.Lk:
		part = edit.Rows(p, first(d.Lq/16))
	default:
		part = edit.Keys(p, first(d.Lk/16))
	}
	_ = h.Reset(ctx) // so that the restart is not timed
	start := time.Now()
	return !h.Send(ctx, part).Died() && 16*time.Since(start) > h.timeout/2
}

// Send gives the engine any problem, valid or not, and returns its reply unchecked.
func (h *Harness) Send(ctx context.Context, p *attn.Problem) Reply {
	arranged := p.InLayout(h.Layout)
	lent := arranged.Clone()
	reply := h.await(ctx, lent)
	if reply.Err != nil {
		return reply
	}
	after := maps.Collect(lent.Inputs())
	for name, before := range arranged.Inputs() {
		if !before.Equal(after[name]) {
			return Reply{Err: fmt.Errorf("%w: %s", attn.ErrModifiedInput, name)}
		}
	}
	return reply
}

func (h *Harness) await(ctx context.Context, p *attn.Problem) Reply {
	if _, selfTimed := h.engine.(attn.SelfTimed); selfTimed {
		return h.attend(ctx, p)
	}
	limit := h.timeout
	if !h.called {
		limit, h.called = 5*limit, true // the first call may compile
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", attn.ErrTimeout, limit))
	defer cancel()
	done := make(chan Reply, 1)
	go func() { done <- h.attend(ctx, p) }()
	select {
	case reply := <-done:
		if reply.Err == nil || ctx.Err() == nil {
			return reply
		}
	case <-ctx.Done():
	}
	return Reply{Err: context.Cause(ctx)}
}

func (h *Harness) attend(ctx context.Context, p *attn.Problem) (reply Reply) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = Reply{Err: fmt.Errorf("%w: %v", errPanicked, cause)}
		}
	}()
	reply.Outputs, reply.Err = h.engine.Attend(ctx, p)
	return reply
}
