package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/internal/atomicfile"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

// gate is what every command that reaches a verdict shares: the suite's options,
// the known failures and the reports.
type gate struct {
	options properties.Options
	output  output
	out     string // the folder for failing cases
	partial bool   // the cases are not the suite's own, so a known failure may match none

	knownPath, writeKnownPath string
	known                     *known.List
}

func (g *gate) bind(cmd *cobra.Command, defaultOut string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Uint64Var(&g.options.Seed, "seed", 0, "the seed of the random cases (default: a fixed one, or for fuzz a fresh one)")
	flags.StringVar(&g.knownPath, "known-failures", "", "a `file` of faults that are expected")
	flags.StringVar(&g.writeKnownPath, "write-known-failures", "", "accept every failure, and record it in this `file`")
	cmd.MarkFlagsMutuallyExclusive("known-failures", "write-known-failures")
	flags.StringVar(&g.out, "out", defaultOut, "the `folder` for failing cases, made only on a failure")
	g.output.bind(cmd)
}

// prepare finds bad usage before any case runs.
func (g *gate) prepare(cmd *cobra.Command) error {
	if err := g.options.Validate(); err != nil {
		return err
	}
	if err := g.output.check(g.knownPath, g.writeKnownPath, g.out); err != nil {
		return err
	}
	if cmd.Flag("out").Changed { // the default must not stop a run in a read-only folder
		if err := atomicfile.CheckDir(g.out); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}
	if g.writeKnownPath != "" {
		if err := checkDestination("write-known-failures", g.writeKnownPath); err != nil {
			return err
		}
	}
	return g.readKnownFailures()
}

func (g *gate) readKnownFailures() error {
	path := cmp.Or(g.knownPath, g.writeKnownPath)
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && g.knownPath != "":
		return fmt.Errorf("%s does not exist; --write-known-failures makes the first list", path)
	case err != nil && !missing:
		return err
	}
	if g.known, err = known.Parse(data); err == nil && g.writeKnownPath != "" {
		err = g.known.Check() // or a wrong path would be overwritten
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	g.options.Known, g.options.Faults, g.options.AcceptFailures = g.known.Has, g.known.Faults(), g.writeKnownPath != ""
	return nil
}

// conclude settles the known failures and publishes the report. saveErr is any
// error from saving its failures.
func (g *gate) conclude(cmd *cobra.Command, r *report.Report, saveErr error) error {
	g.stamp(cmd, r)
	run := known.Run{Report: r, Properties: propertyNames(), Partial: g.partial, ChoseDTypes: len(g.options.Declare.DTypes) > 0}
	switch {
	case g.writeKnownPath != "":
		err := atomicfile.Write(g.writeKnownPath, g.known.Update(run))
		if saveErr = errors.Join(saveErr, err); err == nil {
			r.Warn(fmt.Sprintf("every failure was accepted and written to %s; gate with --known-failures", g.writeKnownPath))
		}
	case g.knownPath != "":
		g.known.Audit(run)
	}
	return g.output.publish(r, saveErr)
}

// abandon replaces the report files of an earlier run, so that CI cannot show them as this one's.
func (g *gate) abandon(cmd *cobra.Command, engine string, cause error) error {
	if cmd.Context().Err() != nil {
		cause = errInterrupted
	}
	r := &report.Report{Engine: report.Engine{Name: engine}, Shard: g.options.Shard, Stopped: cause.Error()}
	g.stamp(cmd, r)
	return errors.Join(cause, g.output.writeFiles(r))
}

// stamp records what only the command line knows.
func (g *gate) stamp(cmd *cobra.Command, r *report.Report) {
	r.Conform, r.Command = version(), cmd.Name()
}

func propertyNames() []string {
	var names []string
	for _, info := range properties.List() {
		names = append(names, info.Name)
	}
	return names
}
