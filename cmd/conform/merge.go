package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/internal/report"
)

func mergeCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "merge REPORT.json...",
		Short: "Join the JSON reports of a sharded run",
		Long: `Join the JSON reports of a run that was split with --shard, and exit with its
verdict. A shard that is missing, repeated or of another run is refused.`,
		Example: "  conform merge shard-*.json --json report.json --html report.html",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			if err := out.check(paths...); err != nil {
				return err
			}
			shards := make([]*report.Report, len(paths))
			for i, path := range paths {
				data, err := os.ReadFile(path)
				if err != nil {
					return err
				}
				if shards[i], err = report.ParseJSON(data); err != nil {
					return fmt.Errorf("%s: %w", path, err)
				}
			}
			whole, err := report.Merge(shards)
			if err != nil {
				return err
			}
			return out.publish(whole, nil)
		},
	}
	out.bind(cmd)
	return cmd
}
