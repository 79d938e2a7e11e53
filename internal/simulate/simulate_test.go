package simulate

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simd"
	"github.com/attnconform/attnconform/oracle"
)

func roundings(precision string, dtype attn.DType) budget.Roundings {
	m, _ := budget.Parse(precision, dtype)
	return m.Roundings()
}

// gathered is the result of a run, for a problem with one KV head.
type gathered struct {
	*screen.Scene
	outputs map[string][]float64
}

func (g gathered) Row(output string, r screen.Row, o Output) { g.Key(output, g.Index(r), o) }
func (g gathered) Key(output string, j int, o Output) {
	copy(g.outputs[output][j*len(o.Values):], o.Values)
}
func (g gathered) Scores(screen.Row, int, Output) {}

func simulate(p *attn.Problem, r budget.Roundings, number int) map[string][]float64 {
	s := screen.New(p)
	h := &Head{Scene: s, Roundings: r, K: s.Cache(p.K, 0, 0), V: s.Cache(p.V, 0, 0), DOut: screen.Flatten(p.DOut)}
	h.PackedK, h.PackedV = packColumns(&simd.Packed{}, h.K), packRows(&simd.Packed{}, h.V)
	for member := range s.Hq {
		h.Q = append(h.Q, screen.Head(p.Q, 0, member))
	}
	if p.Sinks != nil {
		h.Sinks = p.Sinks.Float64s()
	}
	g := gathered{s, map[string][]float64{}}
	for _, spec := range p.Specs() {
		g.outputs[spec.Name] = make([]float64, attn.Zeros(spec.DType, spec.Shape...).Len())
	}
	h.Backward(number, g)
	return g.outputs
}

func build(r recipe.Recipe, dtype attn.DType) *attn.Problem {
	space := &recipe.Space{DType: dtype, Capabilities: attn.Capabilities{Features: attn.AllFeatures(), Align: attn.TopLeft, EmptyRows: attn.EmptyZero}}
	r, _ = space.Fit(r.With(attn.Gradients))
	return recipe.NewMaker(r, space).Build()
}

func TestARunIsAttention(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := recipe.Draw(t).With(recipe.Pick(t, attn.Sinks, attn.KVLen, attn.QOffset, attn.Gradients))
		r.B, r.Hq, r.Hkv, r.Lq, r.Lk, r.D, r.Dv = 1, 2, 1, 1+r.Lq%20, 1+r.Lk%40, 1+r.D%5, 1+r.Dv%11
		p := build(r, attn.F64)
		want, err := oracle.Attend(p, oracle.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for name, got := range simulate(p, roundings("fused", attn.F64), recipe.Below(t, 8)) {
			if distance := floats.Distance(got, want[name].Float64s(), 2); !(distance < 1e-9) {
				t.Fatalf("%s is off by %v in %+v", name, distance, r)
			}
		}
	})
}

func TestRunsRepeatAndErrByAboutOneRounding(t *testing.T) {
	p := build(recipe.Shape(1, 1, 40, 600, 32), attn.BF16)
	exact, fused := simulate(p, roundings("exact", attn.F64), 0), roundings("fused", attn.BF16)
	for number := range 4 {
		again := simulate(p, fused, number)
		for name, got := range simulate(p, fused, number) {
			relative := floats.Distance(got, exact[name], 2) / floats.Norm(got, 2) / fused.IO.Roundoff()
			if relative < 0.5 || relative > 1.5 || !slices.Equal(got, again[name]) {
				t.Errorf("run %d: %s errs by %.2f roundoffs, or does not repeat", number, name, relative)
			}
		}
	}
}

func TestGridsStayWithinHalfAStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &run{Head: &Head{Roundings: roundings("fused", attn.F16)}, number: recipe.Below(t, 2)}
		g, x := r.grid(dice(rapid.Uint64().Draw(t, "dice"))), rapid.Float64Range(0, 1e6).Draw(t, "x")
		both := []float64{x, -x}
		g.roundAll(both)
		if both[0] != g.round(x) || both[1] != -both[0] || math.Abs(both[0]-x) > r.IO.Roundoff()*max(x, 2*r.IO.MinNormal) {
			t.Fatalf("%v rounds to %v", x, both)
		}
	})
}
