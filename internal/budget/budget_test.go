package budget

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
)

func weigh(m *Model, scale float64, q []float64, keys [][]float64, biases []float64) *Row {
	r := &Row{Model: m, Scale: scale, D: len(q)}
	for j, k := range keys {
		key := Key{Index: j, Products: len(q), Bias: biases[j], Gain: 1}
		for c := range q {
			key.Dot, key.AbsDot, key.Norms = key.Dot+q[c]*k[c], key.AbsDot+math.Abs(q[c]*k[c]), key.Norms+math.Abs(q[c])+math.Abs(k[c])
		}
		r.Keys = append(r.Keys, key)
	}
	r.Weigh()
	return r
}

func (r *Row) output(v []float64) (o, mass, maxV float64) {
	for j, x := range v {
		o, mass, maxV = o+r.Keys[j].Weight*x, mass+r.Keys[j].Weight*math.Abs(x), max(maxV, math.Abs(x))
	}
	return o, mass, maxV
}

// The figures come from an independent implementation of the formulas.
func TestWorkedExample(t *testing.T) {
	for _, c := range []struct {
		precision string
		dtype     attn.DType
		want      float64
	}{{"exact", attn.F32, 1.677e-6}, {"flash", attn.BF16, 4.8516e-3}, {"eager", attn.F16, 1.7759e-3}} {
		m, err := Parse(c.precision, c.dtype)
		if err != nil {
			t.Fatal(err)
		}
		v := []float64{1, -2, 0.5}
		r := weigh(m, 0.5, []float64{1, 2}, [][]float64{{3, 1}, {-1, 0.5}, {2, 2}}, make([]float64, 3))
		o, _, _ := r.output(v)
		if got := r.Element(o, v, nil); math.Abs(o-0.607948889) > 1e-9 || math.Abs(got/c.want-1) > 5e-4 {
			t.Errorf("%s %s: output %v and budget %v, want 0.607948889 and %v", c.precision, c.dtype, o, got, c.want)
		}
	}
}

func TestCheapBoundsEncloseTheBudget(t *testing.T) {
	precisions := rapid.SampledFrom([]string{"fused", "exact", "flash", "eager", Eager, "flash,acc=f16", "auto,acc=f32", "tf32", "ftz", "prescale"})
	rapid.Check(t, func(t *rapid.T) {
		m, err := Parse(precisions.Draw(t, "precision"), rapid.SampledFrom(attn.FloatTypes()).Draw(t, "dtype"))
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			n := rapid.IntRange(1, 40).Draw(t, "keys")
			vector := func(n int, limit float64) *rapid.Generator[[]float64] {
				return rapid.SliceOfN(rapid.Float64Range(-limit, limit), n, n)
			}
			r := weigh(m, 0.5, vector(3, 8).Draw(t, "q"), rapid.SliceOfN(vector(3, 8), n, n).Draw(t, "k"),
				rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0, 0, 1, -30, -1e4, -1e9}), n, n).Draw(t, "bias"))
			v := vector(n, 100).Draw(t, "v")
			o, mass, maxV := r.output(v)
			low, full, high := r.AtLeast(o, mass), r.Element(o, v, nil), r.AtMost(o, mass, maxV)
			floor, zeros := r.floor, 0.0
			for j, x := range v {
				if x == 0 {
					zeros += r.Keys[j].Weight
				}
			}
			if _, lse := r.LSE(); floor.LSE() > lse*(1+1e-6) {
				t.Fatalf("the log-sum-exp's budget %v is below its floor %v", lse, floor.LSE())
			}
			if low = max(low, floor.Element(o, mass, zeros)); low > full*(1+1e-6) || high < full*(1-1e-6) {
				t.Fatalf("the budget %v is not between %v and %v", full, low, high)
			}
		}
	})
}

func TestMinimumBiasLeavesAVerdict(t *testing.T) {
	for _, dtype := range attn.FloatTypes() {
		m, _ := Parse("auto", dtype)
		r := weigh(m, 1, []float64{1}, [][]float64{{1}, {2}, {3}}, []float64{0, 0, -dtype.Format().Max})
		v := []float64{1, 2, 1000}
		if o, mass, _ := r.output(v); m.Vacuous(r.Element(o, v, nil), mass, 3) {
			t.Errorf("%s: masking with the type's minimum made the budget vacuous", dtype)
		}
	}
}

func TestParseNamesWhatItCannotRead(t *testing.T) {
	for _, word := range []string{"1e-3", "acc=f8", "np=99", "exact"} {
		if _, err := Parse("flash,"+word, attn.F32); err == nil || !strings.Contains(err.Error(), `"`+word+`" is not understood`) {
			t.Errorf("%s: got %v", word, err)
		}
	}
}

func TestAutoStandsForOrderedClassesAndNoNarrowSum(t *testing.T) {
	for _, c := range []struct {
		spec  string
		dtype attn.DType
		want  string
	}{
		{"auto", attn.BF16, "fused fused,prescale eager,mixed"},
		{"ftz", attn.F16, "fused,ftz fused,prescale,ftz eager,mixed,ftz"},
		{"auto,prescale", attn.F16, "fused,prescale eager,mixed"},
		{"", attn.F32, "fused"},
		{"fused", attn.BF16, "fused"},
	} {
		classes, _ := Classes(c.spec, c.dtype)
		var names []string
		for i, m := range classes {
			if names = append(names, m.Name); m.Acc != attn.F32 || m.tf32 || i > 0 && (!m.Allows(classes[i-1]) || classes[i-1].Allows(m)) {
				t.Errorf("%s is out of order, or too coarse", m.Name)
			}
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%q: got %s, want %s", c.spec, got, c.want)
		}
	}
}
