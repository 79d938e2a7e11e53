package properties

import (
	"cmp"
	"context"
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

// Verify judges every element of the answers stored in cases. No engine runs. Unless
// a policy is declared, a case's empty rows may be all zero or all NaN.
func Verify(ctx context.Context, cases []*corpus.Case, o Options) (*Report, error) {
	if err := cmp.Or(o.Validate(), checkCases(cases)); err != nil {
		return nil, err
	}
	r := &Report{Schema: report.SchemaVersion, Shard: o.Shard, Scope: &report.Scope{}, Engine: report.Engine{
		Name: "stored answers", Level: attn.AttentionLevel, Layout: cmp.Or(o.Declare.Layout, attn.BHLD),
		EmptyRows: report.Setting{Value: string(o.Declare.EmptyRows)}, Precision: map[attn.DType]string{},
	}}
	for i, trial := range storedTrials(cases) {
		if ctx.Err() != nil {
			r.Stopped = "interrupted"
			break
		}
		if !o.Shard.Has(trial.ID()) {
			continue
		}
		if err := verify(r, &trial, cases[i], o); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(cases[i].Path, cases[i].Name), err)
		}
	}
	runner.WarnIfVacuous(r)
	return r, nil
}

func verify(r *Report, trial *runner.Trial, c *corpus.Case, o Options) error {
	trial.Required = true
	got, err := c.Answer()
	if err != nil {
		return err
	}
	if c.Problem.IsLayer() {
		r.Engine.Level = attn.LayerLevel
	}
	classes, err := budget.Classes(o.Declare.Precision, trial.DType)
	if err != nil {
		return err
	}
	p := edit.UsedPages(c.Problem) // a server's table is sized for its longest request
	rules := judge.Rules{EmptyRows: o.Declare.EmptyRows, Audit: true, Gauge: true}
	verdict, fits, err := judge.Tightest(p, got, rules, classes)
	if err != nil {
		return err
	}
	rules.Model = cmp.Or(fits, classes[len(classes)-1])
	r.Add(&Report{Engine: report.Engine{Precision: map[attn.DType]string{trial.DType: cmp.Or(fits, classes[0]).Name}, Measured: len(classes) > 1}})
	if verdict.Failed() && o.expectations().Lists(trial, verdict.Kind) {
		verdict.Outcome = report.Known
	}
	runner.Record(r, trial, []*attn.Problem{c.Problem}, runner.Summary(c.Problem), verdict)
	if verdict.Failed() {
		cause := diagnose.Lab{Rules: rules}.Diagnose(diagnose.Trial{Problem: p, Got: got, Verdict: verdict})
		r.Failures = append(r.Failures, report.Failure{
			Property: trial.Property, DType: trial.DType, Kind: verdict.Kind, Test: verdict.Test, Cases: []string{trial.ID()},
			Summary: runner.Summary(c.Problem), Message: verdict.Message, Element: verdict.Element,
			Cause: cause.Name, Diagnosis: cause.Sentence, Case: c, File: c.Path,
		})
	}
	return nil
}
