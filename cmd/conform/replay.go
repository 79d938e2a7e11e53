package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

func replayCommand() *cobra.Command {
	var s session
	var paths []string
	cmd := &cobra.Command{
		Use:   "replay [ENGINE] [--corpus PATH]...",
		Short: "Replay stored cases only",
		Long: `Replay the built-in corpus, or the given case files and folders. Their stored
outputs are ignored. For ENGINE, see conform run --help.`,
		Example: "  conform replay my.py:attention --corpus conform-failures",
		RunE: func(cmd *cobra.Command, args []string) error {
			own, command := splitAtDash(cmd, args)
			var targets []string
			for _, arg := range own {
				if isCasePath(arg) { // as when the shell expands --corpus dir/*
					paths = append(paths, arg)
				} else {
					targets = append(targets, arg)
				}
			}
			cases, err := loadCases(paths)
			if err != nil {
				return err
			}
			s.partial = len(paths) > 0
			return s.run(cmd, targets, command, func(engine attn.Engine) (*report.Report, error) {
				r, err := properties.Replay(cmd.Context(), engine, cases, s.options)
				if err != nil {
					return nil, err
				}
				for _, c := range cases {
					r.Warn(c.Notices...)
				}
				return r, nil
			})
		},
	}
	cmd.Flags().StringArrayVar(&paths, "corpus", nil, "a case file, or a folder of them; repeat it for more than one `path`")
	s.bind(cmd)
	return cmd
}

func isCasePath(arg string) bool {
	info, err := os.Stat(arg)
	return strings.HasSuffix(arg, ".safetensors") || err == nil && info.IsDir() && !slices.Contains(engineNames(), arg)
}

func loadCases(paths []string) ([]*corpus.Case, error) {
	if len(paths) == 0 {
		return corpus.Builtin()
	}
	return corpus.Load(paths...)
}
