package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

// caseOptions are the flags that stand in for a file's metadata.
var caseOptions = []struct{ name, usage string }{
	{"scale", "the factor on the scores, a `number` (default: 1/√D)"},
	{"causal", ""},
	{"window", "how far a row sees, as `left,right`; -1 is unbounded"},
	{"align", "the diagonal when Lq ≠ Lk: top-left, bottom-right"},
	{"softcap", "the cap on the scores, a `number`"},
	{"layout", "the order of axes in the file: bhld, blhd, bld (default: bhld)"},
	{"heads", "the `number` of heads, for layout bld or a layer"},
	{"kv-heads", "the `number` of KV heads, for layout bld (default: from k's width)"},
}

func bindCaseOptions(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	for _, option := range caseOptions {
		if option.name == "causal" {
			cmd.Flags().Bool(option.name, false, "a row sees no later key")
		} else {
			cmd.Flags().String(option.name, "", option.usage)
		}
	}
	complete(cmd, "align", string(attn.TopLeft), string(attn.BottomRight))
	complete(cmd, "layout", string(attn.BHLD), string(attn.BLHD), string(attn.BLD))
}

func givenCaseOptions(cmd *cobra.Command) corpus.Flags {
	given := corpus.Flags{}
	for _, option := range caseOptions {
		if flag := cmd.Flag(option.name); flag.Changed {
			given[option.name] = flag.Value.String()
		}
	}
	return given
}

type verifier struct {
	gate
	report  *report.Report
	saveErr error
}

func verifyCommand() *cobra.Command {
	v := verifier{gate: gate{partial: true}}
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Judge the outputs stored in case files",
		Long: `Judge the out tensor in case files, or in folders of them. No engine runs.
Any framework can write such a file:

  save_file({"q": q, "k": k, "v": v, "out": out}, path, metadata={"causal": "true"})

Options that the metadata lacks can be given as flags.`,
		Example: "  conform verify dump.safetensors --causal --layout blhd",
		Args:    cobra.MinimumNArgs(1),
		RunE:    v.run,
	}
	bindCaseOptions(cmd)
	dtypeFlag(cmd, &v.options.Declare, "the type that the engine ran in, if the tensors were widened for saving")
	judgingFlags(cmd, &v.options.Declare)
	cmd.Flag("level").Usage = "attention, layer (default: from the tensors' names)"
	cmd.Flag("empty-rows").Usage = "what a row that sees no key gives: zero, nan, error, undefined (default: zero or nan)"
	v.bind(cmd, "")
	return cmd
}

// run judges each file before it reads the next, so memory follows the largest.
func (v *verifier) run(cmd *cobra.Command, paths []string) error {
	if err := cmp.Or(v.prepare(cmd), v.output.check(paths...)); err != nil {
		return err
	}
	var errs []error
	for c, err := range givenCaseOptions(cmd).Cases(paths...) {
		if err == nil {
			err = v.judge(cmd, c)
		}
		if err != nil {
			errs = append(errs, err)
		}
		if cmd.Context().Err() != nil {
			break
		}
	}
	if v.report == nil {
		return v.abandon(cmd, "stored answers", errors.Join(errs...))
	}
	if cmd.Context().Err() != nil {
		v.report.Stopped = errInterrupted.Error()
	} else if len(errs) > 0 {
		v.report.Stopped = fmt.Sprintf("%d of the files could not be judged", len(errs))
	}
	return v.conclude(cmd, v.report, errors.Join(append(errs, v.saveErr)...))
}

// reconcile holds a case to --level and --dtype.
func reconcile(c *corpus.Case, declared attn.Capabilities) error {
	switch {
	case declared.Level != "" && (declared.Level == attn.LayerLevel) != c.Problem.IsLayer():
		return fmt.Errorf("the case is not at --level %s", declared.Level)
	case len(declared.DTypes) == 0 || slices.Contains(declared.DTypes, c.Problem.DType()):
		return nil
	case len(declared.DTypes) > 1:
		return fmt.Errorf("the case is %s: give --dtype one type to restate it in", c.Problem.DType())
	}
	return c.Cast(declared.DTypes[0])
}

func (v *verifier) judge(cmd *cobra.Command, c *corpus.Case) error {
	if err := reconcile(c, v.options.Declare); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	r, err := unlessInterrupted(cmd.Context(), func() (*report.Report, error) {
		return properties.Verify(cmd.Context(), []*corpus.Case{c}, v.options)
	})
	if err != nil {
		return err
	}
	r.Warn(c.Notices...)
	if len(r.Failures) > 0 {
		v.showFailure(cmd, r, c)
	}
	if v.report == nil {
		v.report = r
	} else {
		v.report.Add(r)
	}
	return nil
}

// smallCase is the most work for which a failure keeps its tensors, to be printed.
const smallCase = 1 << 16

// showFailure completes the report of one case that failed.
func (v *verifier) showFailure(cmd *cobra.Command, r *report.Report, c *corpus.Case) {
	failure := &r.Failures[0]
	small := recipe.Work(c.Problem.Dims()) <= smallCase
	c.Expected = nil // what the file says may be stale
	if small {
		c.Expected, _ = exactAnswer(cmd.Context(), c) // under dropout there is none
	}
	if v.out != "" {
		v.saveErr = errors.Join(v.saveErr, r.SaveFailures(v.out, nil))
	}
	if !small {
		failure.Case = nil
	}
	args := append([]string{c.Path}, givenFlags(cmd, "dtype", "empty-rows", "precision")...)
	for _, option := range caseOptions {
		args = append(args, givenFlags(cmd, option.name)...)
	}
	failure.Replay = commandLine("verify", args)
}
