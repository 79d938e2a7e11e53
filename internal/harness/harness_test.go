package harness_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
	"github.com/attnconform/attnconform/internal/report"
)

func TestAnAnswerComesBackAlikeInEveryLayout(t *testing.T) {
	var harnesses []*harness.Harness
	for _, layout := range []attn.Layout{attn.BHLD, attn.BLHD, attn.BLD} {
		h, err := harness.Open(t.Context(), impl.Engine(), attn.Capabilities{Layout: layout, DTypes: []attn.DType{attn.F32}}, 0)
		if err != nil {
			t.Fatal(err)
		}
		harnesses = append(harnesses, h)
	}
	rapid.Check(t, func(t *rapid.T) {
		p, h := recipetest.Problem(t), recipe.Pick(t, harnesses...)
		reply := h.Call(t.Context(), p)
		verdict, err := h.Judge(p, reply, h.Rules(attn.F32))
		if diff := cmp.Diff(harnesses[0].Call(t.Context(), p), reply); diff != "" || err != nil || verdict.Outcome == report.Fail {
			t.Fatal(diff, err, verdict.Message)
		}
	})
}

func TestAnErrorIsARefusalOnlyForWhatIsNotDeclared(t *testing.T) {
	features := []attn.Feature{attn.GQA, attn.ValueSize, attn.Causal, attn.Mask, attn.Softcap, attn.Sinks}
	rapid.Check(t, func(t *rapid.T) {
		pair := rapid.SliceOfNDistinct(rapid.SampledFrom(features), 2, 2, rapid.ID).Draw(t, "pair")
		declared := rapid.SliceOfDistinct(rapid.SampledFrom(features), rapid.ID).Draw(t, "declared")
		both := func(in []attn.Feature) bool { return slices.Contains(in, pair[0]) && slices.Contains(in, pair[1]) }
		engine := attn.Func(attn.Capabilities{Features: declared, Probe: features}, func(p *attn.Problem) (*attn.Tensor, error) {
			if both(p.Features()) {
				return nil, errors.New("not both")
			}
			return attn.Zeros(attn.F32, p.Specs()[0].Shape...), nil
		})
		h, err := harness.Open(t.Context(), engine, attn.Capabilities{}, 0)
		if err != nil {
			t.Fatal(err)
		}
		if s := h.Spaces[attn.F32]; !s.Supports(pair[0]) || s.Supports(pair...) != both(declared) || len(h.Incidents) > 0 != both(declared) {
			t.Fatalf("it takes %v less %v, with %d incidents", s.Features, s.Exclusive, len(h.Incidents))
		}
	})
}
