package edit_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
)

func TestAnEditKeepsTheAnswersThatItShould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := recipetest.Problem(t)
		d, before, out := p.Dims(), p.Clone(), recipetest.Answer(t, p)
		b, h, i, c := []int{recipe.Below(t, d.B)}, recipe.Below(t, d.Hq), []int{recipe.Below(t, d.Lq)}, []int{recipe.Below(t, d.Dv)}
		for name, test := range map[string]struct {
			edited *attn.Problem
			want   *attn.Tensor
		}{
			"Batches":   {edit.Batches(p, b), out.Take(0, b)},
			"Heads":     {edit.Heads(p, []int{h}, []int{h / (d.Hq / d.Hkv)}), out.Take(1, []int{h})},
			"Rows":      {edit.Rows(edit.AsMask(p), i), out.Take(2, i)},
			"Channels":  {edit.Channels(p, edit.Range(0, d.D), c), out.Take(3, c)},
			"Keys":      {edit.Keys(p, edit.Range(0, d.Lk)), out},
			"RepeatKV":  {edit.RepeatKV(p), out},
			"Unpage":    {edit.Unpage(p), out},
			"UsedPages": {edit.UsedPages(p), out},
		} {
			if diff := cmp.Diff(test.want.Float64s(), recipetest.Answer(t, test.edited).Float64s()); diff != "" {
				t.Fatalf("%s: %s", name, diff)
			}
		}
		if diff := cmp.Diff(before, p); diff != "" {
			t.Fatalf("an edit changed its argument: %s", diff)
		}
	})
}

func TestLoudHiddenKeysLeaveTheirRowAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := edit.RepeatKV(recipetest.Problem(t))
		i := []int{recipe.Below(t, p.Dims().Lq)}
		if diff := cmp.Diff(recipetest.Answer(t, p).Take(2, i), recipetest.Answer(t, edit.Louden(p, i[0], 32)).Take(2, i)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestWithoutLeavesAValidProblemThatLacksTheFeature(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := recipetest.Problem(t)
		for _, f := range p.Features() {
			if less := edit.Without(p, f); less.Validate() != nil || slices.Contains(less.Features(), f) {
				t.Fatalf("without %s: %v, %v", f, less.Validate(), less.Features())
			}
		}
	})
}
