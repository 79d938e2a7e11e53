package runner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

func TestEachTrialIsRecordedInOrderAndEachFailureIsInOneGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batches := 2 + recipe.Below(t, 2)
		declared := attn.Capabilities{Features: []attn.Feature{attn.Causal, attn.Mask, attn.Bias, attn.EitherAlign}}
		engine := attn.Func(declared, func(p *attn.Problem) (*attn.Tensor, error) {
			if p.Dims().B >= batches {
				return nil, fmt.Errorf("%d batches are too many", p.Dims().B)
			}
			outputs, err := impl.Engine().Attend(t.Context(), edit.Without(p, attn.ReturnLSE))
			return outputs[attn.Out], err
		})
		h, err := harness.Open(t.Context(), engine, attn.Capabilities{MaxBatch: 1}, 0)
		if err != nil {
			t.Fatal(err)
		}
		h.Spaces[attn.F32] = recipetest.Space()
		var trials []runner.Trial
		var ids, wrong, recorded, grouped []string
		for n := range 6 {
			p := edit.Without(recipetest.Problem(t), attn.ReturnLSE)
			p = edit.Without(p, attn.Strided)
			trials = append(trials, runner.Trial{Property: "p", DType: attn.F32, Name: fmt.Sprint(n), Calls: func() ([]*attn.Problem, error) { return []*attn.Problem{p}, nil }})
			if ids = append(ids, trials[n].ID()); p.Dims().B >= batches {
				wrong = append(wrong, trials[n].ID())
			}
		}
		r := runner.Runner{Harness: h, Report: &report.Report{Scope: &report.Scope{}}}
		if err := r.Run(t.Context(), trials); err != nil || r.Explain(t.Context()) != nil {
			t.Fatal(err)
		}
		for _, c := range r.Report.Cases {
			recorded = append(recorded, c.ID)
		}
		for _, f := range r.Report.Failures {
			grouped = append(grouped, f.Cases...)
		}
		slices.Sort(grouped)
		if diff := cmp.Diff(ids, recorded) + cmp.Diff(wrong, grouped); diff != "" || len(r.Report.Failures) > 1 {
			t.Fatal(diff, r.Report.Text())
		}
	})
}
