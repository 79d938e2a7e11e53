package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/mutants"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/selftest"
	"github.com/attnconform/attnconform/properties"
)

func selftestCommand() *cobra.Command {
	var (
		options     properties.Options
		full, shown bool
	)
	cmd := &cobra.Command{
		Use:   "selftest [NAME|KIND]...",
		Short: "Score the suite against its own catalogue of faulty and correct engines",
		Long: `Score the suite against its own catalogue of faulty and correct engines.

Each argument keeps the engines whose name or kind contains it, such as "window" or
"correct". The exit status is 1 if a fault is missed or a correct engine fails.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var score selftest.Score
			options.FailFast = !full
			for _, m := range mutants.All() {
				for _, dtype := range chosenDTypes(m, args, options.Declare.DTypes) {
					result, err := selftest.Run(cmd.Context(), m, dtype, options)
					if err != nil || cmd.Context().Err() != nil {
						return cmp.Or(err, errInterrupted)
					}
					fmt.Println(result)
					for i := 0; shown && i < len(result.Report.Failures); i++ {
						fmt.Println(result.Report.Failures[i].Text())
					}
					score.Add(result)
				}
			}
			if score.Faults+score.Correct == 0 {
				return errors.New("no engine of the catalogue matches")
			}
			if fmt.Printf("\n%s\n", &score); !score.Perfect() {
				return exitWith(report.Fails)
			}
			return nil
		},
	}
	dtypeFlag(cmd, &options.Declare, "dtypes to run each engine in (default: f32, where the fault shows in it)")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 0, "seed of the random cases")
	cmd.Flags().BoolVar(&full, "full", false, "run every case, to show each property that catches a fault, not only the first")
	cmd.Flags().BoolVar(&shown, "show", false, "print each failure")
	choiceFlag(cmd, &options.Effort, "effort", "%s", properties.Quick, properties.Core, properties.Default, properties.Thorough)
	return cmd
}

// chosenDTypes lists the dtypes in which to run an engine: none, if no word matches it.
// By default that is f32 or, for a fault that f32 cannot show, its first.
func chosenDTypes(m mutants.Mutant, words []string, wanted []attn.DType) []attn.DType {
	switch {
	case len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(m.Name+" "+m.Kind, word) }):
		return nil
	case len(wanted) == 0:
		return m.DTypes[:1]
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(d attn.DType) bool { return !slices.Contains(m.DTypes, d) })
}
