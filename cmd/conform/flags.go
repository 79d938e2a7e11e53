package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

// choice is the value of a flag that takes one of a few words.
type choice[S ~string] struct {
	value   *S
	allowed []S
}

func (c choice[S]) String() string { return string(*c.value) }
func (c choice[S]) Type() string   { return "string" }

func (c choice[S]) Set(text string) error {
	word := S(strings.ReplaceAll(strings.ToLower(text), "_", "-"))
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("it must be one of %s", strings.Join(words(c.allowed), ", "))
	}
	*c.value = word
	return nil
}

func choiceFlag[S ~string](cmd *cobra.Command, value *S, name, usage string, allowed ...S) {
	cmd.Flags().Var(choice[S]{value, allowed}, name, strings.Replace(usage, "%s", strings.Join(words(allowed), ", "), 1))
	complete(cmd, name, words(allowed)...)
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func words[S ~string](values []S) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = string(value)
	}
	return list
}

// dtypeList is the value of --dtype.
type dtypeList []attn.DType

var dtypeSpelling = strings.NewReplacer("float", "f", "fp", "f", " ", "")

func (l *dtypeList) String() string { return strings.Join(words(*l), ",") }
func (l *dtypeList) Type() string   { return "list" }

func (l *dtypeList) Set(text string) error {
	for word := range strings.SplitSeq(dtypeSpelling.Replace(strings.ToLower(text)), ",") {
		var dtype attn.DType
		if err := (choice[attn.DType]{&dtype, attn.FloatTypes()}).Set(word); err != nil {
			return err
		}
		if !slices.Contains(*l, dtype) {
			*l = append(*l, dtype)
		}
	}
	return nil
}

// shardValue is the value of --shard.
type shardValue struct{ shard *report.Shard }

func (shardValue) String() string { return "" }
func (shardValue) Type() string   { return "i/n" }

func (v shardValue) Set(text string) (err error) {
	*v.shard, err = report.ParseShard(text)
	return err
}

func dtypeFlag(cmd *cobra.Command, declared *attn.Capabilities, usage string) {
	cmd.Flags().Var((*dtypeList)(&declared.DTypes), "dtype", usage)
	complete(cmd, "dtype", words(attn.FloatTypes())...)
}

// judgingFlags say what counts as a right answer, with or without an engine to run.
func judgingFlags(cmd *cobra.Command, declared *attn.Capabilities) {
	choiceFlag(cmd, &declared.Level, "level", "%s (default: declared, else attention)", attn.AttentionLevel, attn.LayerLevel)
	choiceFlag(cmd, &declared.EmptyRows, "empty-rows", "what a row that sees no key gives: %s (default: declared, else probed)",
		attn.EmptyZero, attn.EmptyNaN, attn.EmptyError, attn.EmptyUndefined)
	cmd.Flags().StringVar(&declared.Precision, "precision", "", "auto, fused, exact, flash or eager, with modifiers such as flash,acc=f16 (default: declared, else auto)")
	complete(cmd, "precision", "auto", "fused", "exact", "flash", "eager")
}

// givenFlags returns, as arguments, those of the named flags that the user gave.
func givenFlags(cmd *cobra.Command, names ...string) []string {
	var args []string
	for _, name := range names {
		switch flag := cmd.Flag(name); {
		case !flag.Changed:
		case flag.NoOptDefVal != "":
			args = append(args, "--"+name+"="+flag.Value.String())
		default:
			args = append(args, "--"+name, flag.Value.String())
		}
	}
	return args
}
