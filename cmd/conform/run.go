package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

func runCommand() *cobra.Command {
	var s session
	cmd := &cobra.Command{
		Use:   "run [ENGINE]",
		Short: "Replay the built-in corpus, then check every property",
		Long:  "Replay the built-in corpus, then check every property.\n\n" + engineHelp,
		Example: `  conform run my.py:attention --arrays torch --dtype f32,bf16
  conform run --junit report.xml -- node engine.mjs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, command := splitAtDash(cmd, args)
			return s.run(cmd, targets, command, func(engine attn.Engine) (*report.Report, error) {
				return properties.Run(cmd.Context(), engine, s.options)
			})
		},
	}
	selectionFlags(cmd, &s.options)
	s.bind(cmd)
	return cmd
}

func fuzzCommand() *cobra.Command {
	s := session{gate: gate{partial: true}}
	var duration time.Duration
	cmd := &cobra.Command{
		Use:     "fuzz [ENGINE]",
		Short:   "Search with fresh seeds until the time is up",
		Long:    "Search with fresh seeds until the time is up. For ENGINE, see conform run --help.",
		Example: "  conform fuzz my.py:attention --time 10m",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case duration <= 0:
				return fmt.Errorf("--time is %v, and must be positive", duration)
			case s.writeKnownPath != "":
				return errors.New("fuzz draws new cases each time; use conform run to write known failures")
			}
			targets, command := splitAtDash(cmd, args)
			return s.run(cmd, targets, command, func(engine attn.Engine) (*report.Report, error) {
				return properties.Fuzz(cmd.Context(), engine, duration, s.options)
			})
		},
	}
	cmd.Flags().DurationVar(&duration, "time", time.Minute, "how long to search")
	selectionFlags(cmd, &s.options)
	s.bind(cmd)
	return cmd
}

func selectionFlags(cmd *cobra.Command, o *properties.Options) {
	choiceFlag(cmd, &o.Effort, "effort", "trades time for depth: %s", "quick", "core", "default", "thorough")
	cmd.Flags().StringSliceVar(&o.Select, "property", nil, "check only these `names`; see conform list properties")
	complete(cmd, "property", propertyNames()...)
}
