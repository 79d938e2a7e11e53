package recipe_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
)

func TestAFittedRecipeBuildsWhatTheEngineTakes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := recipetest.Space()
		s.DType, s.Align = recipe.Pick(t, attn.FloatTypes()...), recipe.Pick(t, attn.TopLeft, attn.BottomRight)
		s.Features = rapid.SliceOfDistinct(rapid.SampledFrom(attn.AllFeatures()), rapid.ID).Draw(t, "features")
		s.HeadSizes, s.LengthMultiple = recipe.Pick(t, nil, []int{8, 16}), recipe.Pick(t, 0, 4)
		s.MaxLength, s.MaxHeads, s.MaxBatch = recipe.Pick(t, 24, 64), recipe.Pick(t, 0, 3), recipe.Pick(t, 0, 1)
		r, ok := s.Fit(recipe.Draw(t).With(recipe.Pick(t, attn.AllFeatures()...)))
		if !ok {
			t.Skip("no such recipe fits")
		}
		build := func() *attn.Problem {
			maker := recipe.NewMaker(r, s)
			return maker.Finish(maker.Build())
		}
		p := build()
		if err := p.Validate(); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(r.Features(), p.Features()) + cmp.Diff(p, build()); diff != "" {
			t.Fatal(diff)
		}
		if again, _ := s.Fit(r); s.Allows(p) != nil && again.Hash() == r.Hash() {
			t.Fatal(s.Allows(p))
		}
	})
}

func TestWithAddsAFeatureAndWithoutRemovesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, f := recipe.Draw(t), recipe.Pick(t, attn.AllFeatures()...)
		if f != attn.EitherAlign && !r.With(f).Uses(f) || r.With(f).Without(f).Uses(f) {
			t.Fatalf("%s in %+v", f, r)
		}
	})
}
