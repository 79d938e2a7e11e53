package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/process"
	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

const implName = "impl"

const engineHelp = `ENGINE is one of:
  impl                the built-in Go engine, which is the default
  torch, jax, ...     a shipped adapter; see conform list engines
  file.py:function    a Python function
  -- COMMAND ARGS...  a process in any language; see conform init

An engine computes, over the keys that every rule leaves visible,

  out = softmax(softcap(scale · q kᵀ) + bias) · v

from q [B,Hq,Lq,D], k [B,Hkv,Lk,D] and v [B,Hkv,Lk,Dv]. A Python function is
tested on the keywords that it names, and raises NotImplementedError to decline:

  def attention(q, k, v, *, causal=False, mask=None): ...

  scale        absent means 1/√D
  causal       row i sees key j ≤ i + offset; --align sets the offset
  window       (left, right) around i + offset; -1 is unbounded
  mask         bool [B,Hq,Lq,Lk], any axis may be 1; true is visible
  key_padding  bool [B,Lk]; true is padding
  bias         shaped as mask; added after softcap
  softcap      cap · tanh(x / cap)

A process greets with one line, "@@conform {...}", then answers each JSON line on
its stdin with another such line. Tensors pass as raw files (docs/protocol.md).`

// engineSpec is what the command line says of the engine.
type engineSpec struct {
	target  string   // a name, or file.py:function
	command []string // or else a process
	python  python.Config
}

func (s *engineSpec) bind(cmd *cobra.Command, o *properties.Options) {
	dtypeFlag(cmd, &o.Declare, "comma list of f64, f32, f16, bf16 (default: declared, else f32)")
	choiceFlag(cmd, &o.Declare.Align, "align", "the diagonal when Lq ≠ Lk: %s (default: declared, else probed)", attn.TopLeft, attn.BottomRight)
	choiceFlag(cmd, &o.Declare.Layout, "layout", "the order of axes: %s (default: declared, else bhld)", attn.BHLD, attn.BLHD, attn.BLD)
	judgingFlags(cmd, &o.Declare)
	choiceFlag(cmd, &s.python.Arrays, "arrays", "what a Python function takes: %s (default: declared, else numpy)", "numpy", "torch", "jax", "mlx")
	cmd.Flags().StringVar(&s.python.Device, "device", "", "where those arrays live, such as cuda")
	cmd.Flags().StringVar(&s.python.Interpreter, "python", "", "the interpreter (default: python3 on PATH)")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", time.Minute, "how long a case may take once the engine is warm")
	cmd.ValidArgsFunction = cobra.FixedCompletions(engineNames(), cobra.ShellCompDirectiveDefault)
}

func engineNames() []string {
	names := []string{implName}
	for _, adapter := range python.Adapters() {
		names = append(names, adapter.Name)
	}
	return names
}

// splitAtDash parts a command's own arguments from those after "--".
func splitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], append([]string{}, args[dash:]...)
	}
	return args, nil
}

func (s *engineSpec) choose(targets, command []string) error {
	switch {
	case command != nil && len(command) == 0:
		return errors.New("no command follows --")
	case command != nil && len(targets) > 0:
		return fmt.Errorf("give either the engine %q or a command after --, not both", targets[0])
	case len(targets) > 1:
		return fmt.Errorf("give one engine, not %q; a command goes after --", targets)
	case len(targets) == 1 && targets[0] == "": // an unset shell variable must not pass as impl
		return errors.New("the engine's name is empty")
	case len(targets) == 1:
		s.target = targets[0]
	case command == nil:
		s.target = implName
	}
	s.command = command
	return nil
}

func (s *engineSpec) start(ctx context.Context, o properties.Options) (attn.Engine, error) {
	switch {
	case s.command != nil:
		return process.Start(ctx, process.Config{Command: s.command, Patience: harness.Patience(o.Timeout)})
	case s.target == implName:
		return impl.Engine(), nil
	}
	config := s.python
	config.Target, config.Level, config.Layout, config.Patience = s.target, o.Declare.Level, o.Declare.Layout, harness.Patience(o.Timeout)
	return python.Start(ctx, config)
}

func (s *engineSpec) name() string { return s.target + strings.Join(s.command, " ") }

// sourceFile is the file of a Python function, or empty.
func (s *engineSpec) sourceFile() string {
	return s.target[:max(strings.LastIndex(s.target, ":"), 0)]
}

// replayCommand carries what was probed as flags, so that the case is judged by the
// same conventions even after the engine is edited.
func (s *engineSpec) replayCommand(cmd *cobra.Command, held report.Engine, f *report.Failure) string {
	flags := givenFlags(cmd, "dtype", "level", "layout", "align", "empty-rows", "arrays", "device", "python", "timeout", "out")
	if held.Align.Probed && held.Align.Value != "" {
		flags = append(flags, "--align", held.Align.Value)
	}
	if held.EmptyRows.Probed || held.EmptyRows.Assumed {
		flags = append(flags, "--empty-rows", held.EmptyRows.Value)
	}
	if held.Measured || cmd.Flag("precision").Changed {
		flags = append(flags, "--precision", held.Precision[f.DType])
	}
	flags = append(flags, "--corpus", f.File)
	if s.command != nil {
		return commandLine("replay", slices.Concat(flags, []string{"--"}, s.command))
	}
	return commandLine("replay", slices.Concat([]string{s.target}, flags))
}
