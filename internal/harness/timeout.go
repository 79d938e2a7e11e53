package harness

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Patience is how long any one call, or a start-up, may take under a timeout. The extra
// is for a compilation or a busy machine, which can come on any call.
func Patience(timeout time.Duration) time.Duration { return 2*timeout + time.Minute }

func (h *Harness) patience() time.Duration { return Patience(h.Timeout) }

// Work below this takes a pure-Python engine a second or so, so only a hang outlasts our patience.
const heavyWork = 1 << 24

// slowness is the least work, and the least length, of the cases that an engine is too slow for.
type slowness struct{ work, length int }

var errTooSlow = fmt.Errorf("%w: the engine is too slow for a case this large", errNotCalled)

// TooSlow says what to declare for an engine that was too slow for a case, or returns "".
func (h *Harness) TooSlow() string {
	if h.slow == nil {
		return ""
	}
	return fmt.Sprintf("the engine takes longer than the timeout of %v on the larger cases: declare max_length %d, or raise --timeout",
		h.Timeout, 1<<max(0, bits.Len(uint(h.slow.length-1))-1))
}

// withinSpeed makes a call, unless the engine has been too slow for one as large. One late
// answer means nothing; the engine is slow only if it is late again when it is warm.
func (h *Harness) withinSpeed(ctx context.Context, p *attn.Problem) Reply {
	d, limit := p.Dims(), h.patience()
	size := slowness{recipe.Work(d), max(d.Lq, d.Lk)}
	if h.slow != nil && size.work >= h.slow.work {
		h.noteSlow(size)
		return Reply{Err: errTooSlow}
	}
	if h.ExpectsHang && size.work < heavyWork {
		limit = h.Timeout
	}
	reply, late := h.send(ctx, p, limit)
	if late && reply.Err == nil {
		reply, late = h.send(ctx, p, limit)
	}
	switch reply = h.recover(ctx, reply); {
	case late && reply.Err == nil:
		h.noteSlow(size)
	case errors.Is(reply.Err, attn.ErrTimeout) && size.work >= heavyWork:
		h.noteSlow(slowness{heavyWork, size.length})
		reply.Err = errTooSlow
	}
	return reply
}

func (h *Harness) noteSlow(size slowness) {
	if h.slow != nil {
		size = slowness{min(size.work, h.slow.work), min(size.length, h.slow.length)}
	}
	h.slow = &size
}

// A call that is cancelled has this long to return.
const cancelGrace = 5 * time.Second

// send makes one call, and reports whether it outlasted the timeout. It never starts one
// while another is under way.
func (h *Harness) send(ctx context.Context, p *attn.Problem, limit time.Duration) (reply Reply, late bool) {
	if h.Lost != "" || h.Err != nil || ctx.Err() != nil {
		return Reply{Err: errNotCalled}, false
	}
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: no reply within the timeout of %v", attn.ErrTimeout, h.Timeout))
	defer cancel()
	start, done := time.Now(), make(chan Reply, 1)
	go func() { done <- h.attend(limited, p) }()
	select {
	case reply = <-done:
	case <-limited.Done():
		select {
		case reply = <-done:
		case <-time.After(cancelGrace):
			h.Lost = "the engine hung, and did not return when its context was cancelled"
		}
	}
	switch {
	case ctx.Err() != nil:
		reply = Reply{Err: errNotCalled}
	case limited.Err() != nil && !errors.Is(reply.Err, attn.ErrTimeout):
		reply = Reply{Err: context.Cause(limited)}
	case errors.Is(reply.Err, attn.ErrHost):
		h.Err = reply.Err
	}
	return reply, time.Since(start) > h.Timeout
}
