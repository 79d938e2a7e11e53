package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/atomicfile"
	"github.com/attnconform/attnconform/oracle"
)

// The oracle's limits. Beyond them it would run for many hours, or fill the memory.
const (
	maxOracleWeights  = 1 << 30
	maxOracleElements = 1 << 28
)

func oracleCommand() *cobra.Command {
	var destination string
	cmd := &cobra.Command{
		Use:   "oracle FILE -o FILE",
		Short: "Add the exact answer to a case file",
		Long: `Write the case with expected added: the arbitrary-precision result, rounded to
f64, in the file's own layout. All else in the file is kept as it is.`,
		Example: "  conform oracle case.safetensors -o case.safetensors",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if destination == "" {
				return errors.New("give the file to write, as -o FILE; it may be the input")
			}
			if err := atomicfile.Check(destination); err != nil {
				return err
			}
			data, err := givenCaseOptions(cmd).WithExpected(args[0], func(c *corpus.Case) (attn.Outputs, error) {
				for _, notice := range c.Notices {
					complain(notice)
				}
				return exactAnswer(cmd.Context(), c)
			})
			if err != nil {
				return err
			}
			return writeTo(destination, data)
		},
	}
	cmd.Flags().StringVarP(&destination, "out", "o", "", "the `file` to write")
	bindCaseOptions(cmd)
	return cmd
}

var errNoSingleAnswer = errors.New("the case has no single right answer: it is invalid on purpose, or uses dropout")

func exactAnswer(ctx context.Context, c *corpus.Case) (attn.Outputs, error) {
	if c.MustReject || c.Problem.Drops() {
		return nil, errNoSingleAnswer
	}
	d := c.Problem.Dims()
	rows := float64(d.B * d.Hq * d.Lq)
	if weights, elements := rows*float64(d.Lk), rows*float64(d.Dv); weights > maxOracleWeights || elements > maxOracleElements {
		return nil, fmt.Errorf("the case is too large for the oracle: %.0f weights and %.0f outputs, where the limits are %d and %d; conform verify takes larger ones",
			weights, elements, maxOracleWeights, maxOracleElements)
	}
	return unlessInterrupted(ctx, func() (attn.Outputs, error) { return oracle.Attend(c.Problem, oracle.Options{}) })
}
