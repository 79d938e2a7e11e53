package screen_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/recipe/recipetest"
	"github.com/attnconform/attnconform/internal/screen"
)

// With equal scores and one key's value set to 1, the oracle's output shows who sees that key.
func TestARowSeesTheKeysThatTheOracleWeighs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := recipetest.Problem(t)
		s := screen.New(p)
		key := recipe.Below(t, s.Lk)
		flat := edit.OneHot(p, key)
		flat.Q = attn.Zeros(attn.F32, p.Q.Shape...)
		out := screen.Flatten(recipetest.Answer(t, flat))
		for r := range s.Rows {
			sees := false
			for j := range s.Keys(r) {
				sees = sees || j == key
			}
			if weight := out.Row(s.Index(r))[0]; sees != (weight > 0) || sees && s.IsEmpty(r) {
				t.Fatalf("row %+v gives key %d the weight %v", r, key, weight)
			}
		}
	})
}

func TestCacheReadsPagesAsPlainKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := recipetest.Problem(t)
		s := screen.New(p)
		b, h := recipe.Below(t, s.B), recipe.Below(t, s.Hkv)
		if diff := cmp.Diff(screen.Head(edit.Unpage(p).V, b, h).Val[:s.Length(b)*s.Dv], append([]float64{}, s.Cache(p.V, b, h).Val...)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestIsFiniteReadsEveryType(t *testing.T) {
	for _, dtype := range attn.FloatTypes() {
		for _, x := range []float64{0, -1, dtype.Format().Max, math.Inf(-1), math.NaN()} {
			if screen.IsFinite(attn.FromFloats(dtype, []float64{1, x}, 2)) != screen.Finite(x) {
				t.Errorf("%v in %s", x, dtype)
			}
		}
	}
}
