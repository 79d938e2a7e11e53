package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/atomicfile"
	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/internal/report"
)

// session is the life of one engine under run, replay or fuzz.
type session struct {
	gate
	engine engineSpec
}

func (s *session) bind(cmd *cobra.Command) {
	s.engine.bind(cmd, &s.options)
	cmd.Flags().Var(shardValue{&s.options.Shard}, "shard", "run only part i of n; conform merge joins the JSON reports")
	s.gate.bind(cmd, "conform-failures")
}

// run starts the engine, puts it through check, and publishes the report.
func (s *session) run(cmd *cobra.Command, targets, command []string, check func(attn.Engine) (*report.Report, error)) error {
	if err := s.engine.choose(targets, command); err != nil {
		return err
	}
	if s.options.Timeout <= 0 {
		return fmt.Errorf("--timeout is %v, and must be positive", s.options.Timeout)
	}
	if err := s.prepare(cmd); err != nil {
		return err
	}
	s.output.source = s.engine.sourceFile()

	engine, r, err := s.exercise(cmd, check)
	if err != nil {
		return s.abandon(cmd, s.engine.name(), err)
	}
	err = r.SaveFailures(s.out, nil)
	for i := range r.Failures {
		if f := &r.Failures[i]; f.File != "" {
			f.Replay = s.engine.replayCommand(cmd, r.Engine, f)
		}
	}
	if engine, ok := engine.(*python.Engine); ok {
		err = errors.Join(err, saveReproducers(engine, r))
	}
	return s.conclude(cmd, r, err)
}

// exercise leaves the engine closed and the terminal clean, whatever happens.
func (s *session) exercise(cmd *cobra.Command, check func(attn.Engine) (*report.Report, error)) (attn.Engine, *report.Report, error) {
	progress := newProgress()
	defer progress.clear()
	progress.say("starting the engine")
	s.options.Progress = progress.update

	engine, err := s.engine.start(cmd.Context(), s.options)
	if err != nil {
		return nil, nil, err
	}
	if closer, ok := engine.(io.Closer); ok {
		defer closer.Close()
	}
	r, err := check(engine)
	return engine, r, err
}

func saveReproducers(engine *python.Engine, r *report.Report) error {
	var errs []error
	for i := range r.Failures {
		f := &r.Failures[i]
		if f.File == "" {
			continue
		}
		script, err := engine.Reproducer(f, r.Engine.Layout)
		if err == nil {
			f.Script, err = atomicfile.Add(strings.TrimSuffix(f.File, filepath.Ext(f.File))+".py", []byte(script))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("no script reproduces %s: %w", f.File, err))
		}
	}
	return errors.Join(errs...)
}
