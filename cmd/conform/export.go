package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/corpus"
)

func exportCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "export [DIR]",
		Short: "Write the built-in corpus out, with expected values",
		Long: `Write each built-in case as a safetensors file, with the oracle's expected
values, for use without the runner. No file is replaced.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if cmd.Flag("out").Changed {
					return errors.New("give the folder once, as DIR or as --out")
				}
				dir = args[0]
			}
			cases, err := corpus.Builtin()
			if err != nil {
				return err
			}
			for _, c := range cases {
				if c.Expected, err = exactAnswer(cmd.Context(), c); err != nil && !errors.Is(err, errNoSingleAnswer) {
					return fmt.Errorf("%s: %w", c.Name, err)
				}
				if _, err := corpus.Save(dir, c); err != nil {
					return err
				}
			}
			fmt.Printf("wrote %d cases to %s\n", len(cases), dir)
			return nil
		},
	}
	cmd.Flags().StringVarP(&dir, "out", "o", "conform-corpus", "the `folder` to write, the same as DIR")
	return cmd
}
