package process

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/attnconform/attnconform/attn"
)

// exitGrace is how long a healthy child has to tidy up once its input ends.
const exitGrace = 2 * time.Second

// child is one run of the engine's command.
type child struct {
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr *stream
	messages       chan []byte   // lines of stdout that hold the marker
	exited         chan struct{} // closed once cmd.ProcessState is set
	kill           func()        // ends the child and its descendants
}

func spawn(command, env []string, dir string) (*child, error) {
	c := &child{messages: make(chan []byte, 1), exited: make(chan struct{})}
	var err error
	if c.stdout, err = newStream(dir, c.messages); err != nil {
		return nil, err
	}
	if c.stderr, err = newStream(dir, nil); err != nil {
		c.stdout.close()
		return nil, err
	}
	c.cmd = exec.Command(command[0], command[1:]...)
	c.cmd.Env = slices.Concat(env, os.Environ())
	c.cmd.Stdout, c.cmd.Stderr = c.stdout.writer, c.stderr.writer
	if c.stdin, err = c.cmd.StdinPipe(); err == nil {
		started := make(chan error)
		go c.run(started)
		err = <-started
	}
	if err != nil {
		c.stdout.close()
		c.stderr.close()
		return nil, err
	}
	return c, nil
}

func (c *child) run(started chan<- error) {
	// Linux kills the child when the thread that started it ends: keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var err error
	c.kill, err = startGroup(c.cmd)
	started <- err
	if err == nil {
		_ = c.cmd.Wait() // await reads ProcessState
		close(c.exited)
	}
}

// send starts a new log and writes a request, without waiting for the child to read it.
func (c *child) send(r *request) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false) // so that a small parser needs no \u escapes
	if err := encoder.Encode(r); err != nil {
		return err
	}
	c.stdout.clear()
	c.stderr.clear()
	go c.stdin.Write(line.Bytes()) //nolint:errcheck // a closed pipe shows as an exit or a timeout
	return nil
}

// await returns the next line that holds the marker.
func (c *child) await(ctx context.Context) ([]byte, error) {
	select {
	case line := <-c.messages:
		return line, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.exited:
	}
	c.stdout.tail() // it may have answered just before it went
	select {
	case line := <-c.messages:
		return line, nil
	default:
		return nil, fmt.Errorf("%w: it ended before replying (%v)", attn.ErrCrashed, c.cmd.ProcessState)
	}
}

// log is the end of what the child has written since the last request. The streams
// are not interleaved, since their order would differ from run to run.
func (c *child) log() string {
	return strings.Join(slices.Concat(c.stdout.tail(), c.stderr.tail()), "\n")
}

func (c *child) stop(grace time.Duration) {
	c.stdin.Close()
	select {
	case <-c.exited:
	case <-time.After(grace):
	}
	c.kill()
	<-c.exited
	c.stdout.close()
	c.stderr.close()
}
