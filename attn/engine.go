package attn

import (
	"context"
	"errors"
)

// Engine computes attention. The suite calls it from one goroutine at a time.
type Engine interface {
	Capabilities() Capabilities
	// Attend returns each output that p.Specs lists, and leaves p unchanged.
	Attend(ctx context.Context, p *Problem) (Outputs, error)
}

// Resetter is an [Engine] that can forget its earlier calls. The suite uses it to
// learn which of them a failure needs.
type Resetter interface {
	Reset(ctx context.Context) error
}

// SelfTimed is an [Engine] that enforces the time limit itself and reports
// [ErrTimeout], because some of its calls include a start-up.
type SelfTimed interface {
	EnforcesTimeout()
}

// Errors with a meaning to the suite. Any other error from Attend is the engine
// refusing a problem, which fails unless the problem permits a refusal.
var (
	// ErrDeclined skips a problem. It is counted, and is never a pass.
	ErrDeclined = errors.New("declined")
	// ErrCrashed is a panic, or a process that died.
	ErrCrashed = errors.New("the engine crashed")
	// ErrTimeout is a call that outlasted its time limit.
	ErrTimeout = errors.New("the engine timed out")
	// ErrBadOutput is a reply that is garbled, or of the wrong shape or type.
	ErrBadOutput = errors.New("bad output")
	// ErrModifiedInput is a call that wrote to its inputs.
	ErrModifiedInput = errors.New("the engine changed its input")
)

// Func makes an engine from a function that returns the output alone.
func Func(c Capabilities, attend func(*Problem) (*Tensor, error)) Engine {
	return funcEngine{c, attend}
}

type funcEngine struct {
	capabilities Capabilities
	attend       func(*Problem) (*Tensor, error)
}

func (e funcEngine) Capabilities() Capabilities { return e.capabilities }

func (e funcEngine) Attend(_ context.Context, p *Problem) (Outputs, error) {
	out, err := e.attend(p)
	return Outputs{Out: out}, err
}
