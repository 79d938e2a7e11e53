package attn

import (
	"context"
	"errors"
)

// Engine computes attention. The suite never starts a call before the last has returned,
// so an engine that hangs, and does not return when ctx ends, is not called again.
type Engine interface {
	Capabilities() Capabilities
	// Attend returns each output that p.Specs lists, and leaves p unchanged.
	Attend(ctx context.Context, p *Problem) (Outputs, error)
}

// Resetter is an [Engine] that can forget its earlier calls. The suite uses it to
// learn which of them a failure needs, and after an error that spoils later calls.
type Resetter interface {
	Reset(ctx context.Context) error
}

// Errors with a meaning to the suite. Any other error from Attend is the engine
// refusing a problem, which fails unless the problem permits a refusal.
var (
	// ErrDeclined skips a problem. It is counted, and is never a pass.
	ErrDeclined = errors.New("declined")
	// ErrDefect marks an error that cannot be a refusal, such as an undefined name. It
	// fails even where the problem permits one.
	ErrDefect = errors.New("a defect in the engine")
	// ErrHost is a fault of the machine and not of the engine, such as a full disk.
	// It ends the run with no verdict.
	ErrHost = errors.New("this machine cannot run the case")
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
