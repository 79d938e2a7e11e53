// Package process runs an engine, written in any language, as one long-lived child
// that speaks the protocol of docs/protocol.md.
//
// Whatever the child does, a call returns when its context ends, and in bounded
// memory. A child that dies, hangs or garbles a reply is replaced at the next call.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
)

// ProgramDir is an argument in [Config.Command] that stands for the copy of [Config.Program].
const ProgramDir = "\x00program"

const programFolder = "program"

// Config says how to start an engine.
type Config struct {
	Command  []string
	Patience time.Duration // how long to wait for a greeting; 0 is three minutes
	Env      []string      // defaults, as NAME=value, which the user's environment overrides
	Program  fs.FS         // optional files for the command, removed with the engine

	// Options, if set, gives what a request carries in place of the problem's options.
	Options func(*attn.Problem) any
}

// Engine is a child process seen as an [attn.Engine]. Close it after use.
type Engine struct {
	config   Config
	dir      string // private folder for tensors
	greeting Greeting
	child    *child // nil until the next call starts one
	calls    int    // made on this child
}

// Start runs the command and waits for its greeting.
func Start(ctx context.Context, config Config) (*Engine, error) {
	if len(config.Command) == 0 {
		return nil, errors.New("no command was given for the engine")
	}
	config.Patience = cmp.Or(config.Patience, 3*time.Minute)
	parent, err := filepath.Abs(os.TempDir()) // the child may change its folder
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "conform-")
	if err != nil {
		return nil, err
	}
	e := &Engine{config: config, dir: dir}
	if err = e.unpack(); err == nil {
		e.greeting, err = e.launch(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the engine did not start: %w", err), e.Close())
	}
	return e, nil
}

// Capabilities are those of the greeting. The name defaults to the command's.
func (e *Engine) Capabilities() attn.Capabilities {
	c := e.greeting.Capabilities
	c.Name = cmp.Or(c.Name, filepath.Base(e.config.Command[0]))
	return c
}

// Notes are what the engine's greeting asked to have shown in the report.
func (e *Engine) Notes() []string { return e.greeting.Notes }

// Detail is the part of the greeting that is meant for whoever wrote [Config.Program].
func (e *Engine) Detail() []byte { return e.greeting.Detail }

// Attend sends p to the child without validating it, and reads the answer.
func (e *Engine) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	if err := e.revive(ctx); err != nil {
		return nil, err
	}
	e.calls++
	request := newRequest(e.calls, e.dir, p)
	if e.config.Options != nil {
		request.Options = e.config.Options(p)
	}
	if err := request.stage(p); err != nil {
		return nil, e.blameHost(err)
	}
	outputs, err := e.answer(ctx, request, p)
	// Whatever an engine says when the disk is full, it is not to blame.
	if err != nil && ctx.Err() == nil {
		if full := request.checkRoom(); full != nil {
			return nil, e.blameHost(full)
		}
	}
	return outputs, err
}

func (e *Engine) answer(ctx context.Context, r *request, p *attn.Problem) (attn.Outputs, error) {
	reply, err := e.exchange(ctx, r)
	if err != nil {
		return nil, e.abandon(err)
	}
	outputs, err := r.collect(p, reply)
	if err != nil && !errors.Is(err, attn.ErrDeclined) {
		return nil, e.explain(err)
	}
	return outputs, err
}

func (e *Engine) blameHost(err error) error {
	return fmt.Errorf("%w: %w; make room in %s, or set TMPDIR to another folder", attn.ErrHost, err, filepath.Dir(e.dir))
}

// Reset starts a new child, unless this one has had no call.
func (e *Engine) Reset(ctx context.Context) error {
	if e.calls > 0 {
		e.stop(exitGrace)
	}
	return e.revive(ctx)
}

// Close ends the child and all that it started, and removes the private folder.
func (e *Engine) Close() error {
	e.stop(exitGrace)
	return os.RemoveAll(e.dir)
}

func (e *Engine) unpack() error {
	if e.config.Program == nil {
		return nil
	}
	dir := filepath.Join(e.dir, programFolder)
	e.config.Command = slices.Clone(e.config.Command)
	for i, arg := range e.config.Command {
		if arg == ProgramDir {
			e.config.Command[i] = dir
		}
	}
	return os.CopyFS(dir, e.config.Program)
}

func (e *Engine) launch(ctx context.Context) (Greeting, error) {
	var err error
	if e.child, err = spawn(e.config.Command, e.config.Env, e.dir); err != nil {
		return Greeting{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.config.Patience, attn.ErrTimeout)
	defer cancel()
	line, err := e.child.await(ctx)
	if err != nil {
		return Greeting{}, e.abandon(fmt.Errorf("no %s greeting came: %w", marker, err))
	}
	greeting, err := ParseGreeting(line)
	if err != nil {
		return Greeting{}, e.abandon(err)
	}
	return greeting, nil
}

func (e *Engine) revive(ctx context.Context) error {
	if e.child != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if _, err := e.launch(ctx); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w, and did not start again: %w", attn.ErrCrashed, err))
	}
	return nil
}

// exchange returns an error only if the child can no longer be trusted to answer.
func (e *Engine) exchange(ctx context.Context, r *request) (Reply, error) {
	if err := e.child.send(r); err != nil {
		return Reply{}, err
	}
	line, err := e.child.await(ctx)
	if err != nil {
		return Reply{}, err
	}
	reply, err := ParseReply(line)
	if err == nil && reply.ID != r.ID {
		err = fmt.Errorf("%w: a reply does not carry the id of its request", attn.ErrBadOutput)
	}
	return reply, err
}

// abandon kills the child, and explains err with its last words.
func (e *Engine) abandon(err error) error {
	e.child.kill()
	err = e.explain(err)
	e.stop(0)
	return err
}

func (e *Engine) explain(err error) error {
	text := reproducible(err.Error(), e.dir)
	if log := e.child.log(); log != "" {
		text += "\nthe engine's log ends:\n" + log
	}
	return &explainedError{text, err}
}

func (e *Engine) stop(grace time.Duration) {
	if e.child != nil {
		e.child.stop(grace)
	}
	e.child, e.calls = nil, 0
}

// explainedError replaces the text of an error, and keeps its identity.
type explainedError struct {
	text  string
	cause error
}

func (e *explainedError) Error() string { return e.text }
func (e *explainedError) Unwrap() error { return e.cause }
