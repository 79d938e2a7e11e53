package judge_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
)

func answer(t *testing.T, p *attn.Problem) attn.Outputs {
	t.Helper()
	got, err := impl.Engine().Attend(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// stretched multiplies the last row of one output.
func stretched(got attn.Outputs, output string, by float64) attn.Outputs {
	changed, t := maps.Clone(got), got[output]
	changed[output] = edit.Map(t, func(at int, x float64) float64 {
		if at >= t.Len()-t.Shape[len(t.Shape)-1] {
			return by * x
		}
		return x
	})
	return changed
}

func TestASmallErrorInALongRowFails(t *testing.T) {
	for dtype, fractions := range map[attn.DType][2]float64{attn.BF16: {0.04, 0.1}, attn.F16: {0.015, 0.05}, attn.F32: {0.015, 0.05}} {
		for i, keys := range []int{32768, 131072} {
			t.Run(fmt.Sprint(dtype, "/", keys), func(t *testing.T) {
				t.Parallel()
				r := recipe.Shape(1, 1, 1, keys, 4)
				r.Dv = 64
				p := build(r, attn.AttentionLevel, dtype)
				model, _ := budget.Parse(budget.Fused, dtype)
				got, rules := answer(t, p), judge.Rules{Model: model, Gauge: true, Unconfirmed: true}
				right, _ := judge.Answer(p, got, rules)
				if right.Outcome != report.Pass || right.Resolution <= 0 || right.Resolution > fractions[i] {
					t.Errorf("the right answer: %+v", right)
				}
				if wrong, _ := judge.Answer(p, stretched(got, attn.Out, 1+fractions[i]), rules); wrong.Test != judge.Simulation {
					t.Errorf("the wrong answer: %+v", wrong)
				}
			})
		}
	}
}

func TestEveryOutputHasTheSecondTestWithEveryOption(t *testing.T) {
	for _, f := range []attn.Feature{attn.Scale, attn.Mask, attn.Windowed, attn.BiasGradient, attn.Softcap, attn.Sinks, attn.GQA, attn.KeyPadding, ""} {
		r, level := recipe.Shape(1, 1, 150, 150, 16).With(attn.Gradients, f), attn.AttentionLevel
		if r.Padding.Kind != "" {
			r.Padding.Kind = recipe.Leading
		}
		if f == "" {
			r.Weights, level = recipe.Dense, attn.LayerLevel
		}
		t.Run(fmt.Sprint(level, "/", f), func(t *testing.T) {
			t.Parallel()
			p := build(r, level, attn.BF16)
			got := answer(t, p)
			if v := verdictOn(t, p, got, ""); v.Outcome != report.Pass {
				t.Errorf("the right answer: %+v", v)
			}
			for _, spec := range p.Specs() {
				if v := verdictOn(t, p, stretched(got, spec.Name, 1.1), ""); !v.Failed() || v.Element.Output != spec.Name {
					t.Errorf("a row of %s that is 10%% off: %+v", spec.Name, v)
				}
			}
		})
	}
}

func TestStoredAnswersTakeTheTightestClassThatFits(t *testing.T) {
	r := recipe.Shape(1, 2, 30, 30, 24)
	r.Scores, r.Values = recipe.Scores{Level: 2.5}, recipe.Folded
	p := build(r, attn.AttentionLevel, attn.BF16)
	prescaled := edit.With(p, func(p *attn.Problem) {
		p.Q, p.Scale = edit.Map(p.Q, func(_ int, x float64) float64 { return x * 0.2041241452319315 }), new(1.0)
	})
	classes, _ := budget.Classes("auto", attn.BF16)
	for want, got := range map[*budget.Model]attn.Outputs{
		classes[0]: answer(t, p), classes[1]: answer(t, prescaled), nil: stretched(answer(t, p), attn.Out, 0),
	} {
		if v, fits, err := judge.Tightest(p, got, judge.Rules{}, classes); err != nil || fits != want || v.Failed() != (want == nil) {
			t.Errorf("got %v, want %v: %+v %v", fits, want, v, err)
		}
	}
}

// A weight just under half of f16's least value is lost whole, and one just over is doubled.
// Both meet the budget's bound for underflow, and no arithmetic can pass it.
func TestUnderflowMeetsItsBound(t *testing.T) {
	half := func(values ...float64) *attn.Tensor { return attn.FromFloats(attn.F16, values, 1, 1, len(values), 1) }
	for score, got := range map[float64]float64{-17.34375: 0, -17.328125: 0x1p-14} {
		p := &attn.Problem{Q: half(1), K: half(0, score), V: half(0, 1024)}
		if v := verdictOn(t, p, attn.Outputs{attn.Out: half(got)}, ""); v.Failed() || v.Worst < 0.98 {
			t.Errorf("a score of %v: %+v", score, v)
		}
	}
}
