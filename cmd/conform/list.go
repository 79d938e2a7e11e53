package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/properties"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "list [properties|engines|cases]...",
		Short:     "Show the properties, the shipped engines and the built-in cases",
		ValidArgs: []string{"properties", "engines", "cases"},
		Args:      cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			cases, err := corpus.Builtin()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				args = cmd.ValidArgs
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			for i, name := range slices.Compact(args) {
				if i > 0 {
					fmt.Fprintln(table)
				}
				fmt.Fprintf(table, "%s:\n", name)
				switch name {
				case "properties":
					listProperties(table)
				case "engines":
					listEngines(table)
				case "cases":
					listCases(table, cases)
				}
			}
			return table.Flush()
		},
	}
}

func listProperties(table io.Writer) {
	for _, info := range properties.List() {
		fmt.Fprintf(table, "  %s\t%s\n", info.Name, info.Statement)
	}
}

func listEngines(table io.Writer) {
	fmt.Fprintf(table, "  %s\t%s\n", implName, "the built-in Go engine")
	for _, adapter := range python.Adapters() {
		if adapter.Untested {
			adapter.Summary += " (untested)"
		}
		fmt.Fprintf(table, "  %s\t%s\n", adapter.Name, adapter.Summary)
	}
}

func listCases(table io.Writer, cases []*corpus.Case) {
	for _, c := range cases {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", c.Name, c.Problem.DType(), c.Note)
	}
}
