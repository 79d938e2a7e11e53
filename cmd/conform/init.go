package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/internal/scaffold"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "init " + strings.Join(scaffold.Languages(), "|") + " [DIR]",
		Short:     "Write a working engine to start from",
		ValidArgs: scaffold.Languages(),
		Args:      cobra.MaximumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("give a language: %s", strings.Join(scaffold.Languages(), ", "))
			}
			dir := "."
			if len(args) == 2 {
				dir = args[1]
			}
			files, next, err := scaffold.Write(args[0], dir)
			if err != nil {
				return err
			}
			for _, file := range files {
				fmt.Println("wrote", file)
			}
			fmt.Println("next:", next)
			return nil
		},
	}
}
