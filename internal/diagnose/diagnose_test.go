package diagnose

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
	"github.com/attnconform/attnconform/internal/screen"
)

func TestTheModelWithNoSlipIsAttention(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := recipetest.Problem(t)
		m, want := newModel(p, variant{}), screen.Flatten(recipetest.Answer(t, p))
		for r := range m.Rows {
			predicted := m.predict(m.Index(r))
			for c, x := range want.Row(m.Index(r)) {
				if miss := predicted.out[c] - x; !(max(miss, -miss) <= predicted.noise[c]) {
					t.Fatalf("row %+v is %v, want %v", r, predicted.out, want.Row(m.Index(r)))
				}
			}
		}
	})
}

func TestAnIgnoredOptionIsNamed(t *testing.T) {
	model, _ := budget.Parse(budget.Fused, attn.F32)
	rapid.Check(t, func(t *rapid.T) {
		feature := recipe.Pick(t, attn.Causal, attn.Softcap, attn.Sinks, attn.Bias)
		lab := Lab{Rules: judge.Rules{Model: model, Unconfirmed: true}, Space: recipetest.Space()}
		lab.Space.Align = attn.TopLeft
		lab.Run = func(p *attn.Problem) Trial {
			out := recipetest.Answer(t, edit.Without(p, feature))
			got := attn.Outputs{attn.Out: attn.FromFloats(attn.F32, out.Float64s(), out.Shape...)}
			verdict, _ := judge.Answer(p, got, lab.Rules) // only the oracle errs
			return Trial{p, got, verdict}
		}
		r := recipe.Shape(1, 1, 3, 3, 2).With(feature)
		r.Variant = recipe.Below(t, 1<<16)
		if cause := lab.Diagnose(lab.Run(recipe.NewMaker(r, lab.Space).Build())); cause.Name != string(feature)+"-ignored" {
			t.Fatalf("without %s: %+v", feature, cause)
		}
	})
}
