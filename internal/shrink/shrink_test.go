package shrink_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
	"github.com/attnconform/attnconform/internal/shrink"
)

func TestShrinkingKeepsTheFailureAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := recipetest.Problem(t)
		feature, batches := recipe.Pick(t, start.Features()...), 1+recipe.Below(t, start.Dims().B)
		fails := func(p *attn.Problem) bool {
			if err := p.Validate(); err != nil {
				t.Fatalf("an invalid problem was tried: %v", err)
			}
			return slices.Contains(p.Features(), feature) && p.Dims().B >= batches
		}
		small := shrink.Problem(start, fails)
		d, others := small.Dims(), slices.DeleteFunc(small.Features(), func(f attn.Feature) bool {
			return f == feature || feature == attn.BlockTable && (f == attn.KVLen || f == attn.CrossLength)
		})
		if !fails(small) || d.B != batches || len(others) > 0 || d.Hq*d.Lq*d.D*d.Dv > 2 {
			t.Fatalf("%s and B = %d shrink to %+v with %v", feature, batches, d, small.Features())
		}
	})
}
