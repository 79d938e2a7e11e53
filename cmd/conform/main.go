// Conform judges an implementation of attention against an exact oracle.
// Run conform --help, or see docs/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/internal/report"
)

const overview = `conform checks an implementation of attention against an exact oracle, and shows
the smallest case that it gets wrong.

Exit status:
  0  conforms: nothing failed, and all that was asked for was judged
  1  does not: a wrong answer, an error, a crash, a hang, or a stale known failure
  2  no verdict: bad usage, an unreadable file, an engine that would not start,
     an interrupted run, or a dtype, feature, property or case that went unjudged`

func main() { os.Exit(execute()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "conform",
		Long:          overview,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SetOut(os.Stderr)
			return errors.Join(cmd.Help(), exitWith(report.NoVerdict))
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(),
		replayCommand(),
		fuzzCommand(),
		verifyCommand(),
		oracleCommand(),
		mergeCommand(),
		selftestCommand(),
		listCommand(),
		initCommand(),
		exportCommand(),
	)
	return root
}

func execute() int {
	// A run allocates much and keeps little, so by default the collector would never rest.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(640 << 20)

	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// An impatient second Ctrl-C must not cut the clean-up short, but a later one may.
	context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, restoreSignals) })

	err := rootCommand().ExecuteContext(ctx)
	if verdict, ok := errors.AsType[verdictError](err); ok {
		return int(verdict)
	}
	if err != nil {
		complain(err)
		return int(report.NoVerdict)
	}
	return 0
}

// verdictError sets the exit status of a command that has already said why.
type verdictError report.Verdict

func (v verdictError) Error() string { return report.Verdict(v).String() }

// exitWith is what a command returns to end with a verdict's exit status.
func exitWith(verdict report.Verdict) error {
	if verdict == report.Conforms {
		return nil
	}
	return verdictError(verdict)
}

var errInterrupted = errors.New("interrupted")

// unlessInterrupted waits for a computation that cannot be cancelled. On an
// interrupt it abandons it, since the process is about to end.
func unlessInterrupted[T any](ctx context.Context, compute func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = compute()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}

func complain(message any) {
	fmt.Fprintln(os.Stderr, "conform:", report.Harmless(fmt.Sprint(message)))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
