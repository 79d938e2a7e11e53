package mutants

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/oracle"
)

// farOff is how many times the unavoidable error counts as a wrong answer here.
const farOff = 3

func attend(t *testing.T, engine attn.Engine, p *attn.Problem) attn.Outputs {
	t.Helper()
	outputs, err := engine.Attend(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range p.Specs() {
		got := outputs[spec.Name]
		if diff := cmp.Diff(spec, attn.Spec{Name: spec.Name, DType: got.DType, Shape: got.Shape}); diff != "" {
			t.Fatalf("output (-want +got):\n%s", diff)
		}
	}
	return outputs
}

func distance(got, want float64) float64 {
	if got == want || math.IsNaN(got) && math.IsNaN(want) {
		return 0
	}
	if d := math.Abs(got - want); !math.IsNaN(d) {
		return d
	}
	return math.Inf(1)
}

// A miss is an element that is far off.
type miss struct {
	output       string
	index        int
	got, allowed float64
}

// findMiss measures by the error of the fair answers, plus a rounding of the
// largest element or of floor.
func findMiss(p *attn.Problem, got, want attn.Outputs, floor float64, fair ...attn.Outputs) *miss {
	for _, spec := range p.Specs() {
		wanted, unavoidable, largest := want[spec.Name].Float64s(), 0.0, floor
		for _, answer := range fair {
			for n, x := range answer[spec.Name].Float64s() {
				if unavoidable = max(unavoidable, distance(x, wanted[n])); math.Abs(wanted[n]) < math.Inf(1) {
					largest = max(largest, math.Abs(wanted[n]))
				}
			}
		}
		allowed := farOff * (unavoidable + largest*p.DType().Format().Roundoff())
		for n, x := range got[spec.Name].Float64s() {
			if distance(x, wanted[n]) > allowed {
				return &miss{spec.Name, n, x, allowed}
			}
		}
	}
	return nil
}

func eachEngine(t *testing.T, chosen func(Mutant) bool, test func(t *testing.T, m Mutant, dtype attn.DType)) {
	t.Helper()
	for _, m := range All() {
		for _, dtype := range m.DTypes {
			if chosen(m) {
				t.Run(m.Name+"/"+string(dtype), func(t *testing.T) { test(t, m, dtype) })
			}
		}
	}
}

func TestSubtleFaultsSpareAPlainProblem(t *testing.T) {
	subtle := func(m Mutant) bool {
		return m.Faulty && !slices.Contains([]string{"textbook slip", "precision cheat", "layer"}, m.Kind)
	}
	eachEngine(t, subtle, func(t *testing.T, m Mutant, dtype attn.DType) {
		engine := m.New()
		assertRight(t, engine, newDrawer(engine, dtype).plain(dims(1, 1, 1, 9, 9, 16, 16)))
	})
}

func TestCorrectEnginesAgreeWithTheOracle(t *testing.T) {
	eachEngine(t, func(m Mutant) bool { return !m.Faulty }, func(t *testing.T, m Mutant, dtype attn.DType) {
		engine := m.New()
		g, sizes := newDrawer(engine, dtype), []attn.Dims{dims(2, 4, 2, 3, 6, 4, 5), dims(2, 2, 2, 5, 5, 18, 18), dims(1, 1, 1, 2, 300, 3, 3)}
		if g.SquareOnly {
			sizes = []attn.Dims{dims(1, 1, 1, 16, 16, 64, 64)}
		}
		for _, d := range slices.Repeat(sizes, 8) {
			assertRight(t, engine, g.ordinary(d))
		}
		if dropsWrongly(t, engine, dtype) {
			t.Error("its dropout is wrong")
		}
	})
}

// assertRight passes over a problem with an empty row, on which engines may differ.
func assertRight(t *testing.T, engine attn.Engine, p *attn.Problem) {
	t.Helper()
	want, err := oracle.Attend(p, oracle.Options{Strict: true})
	if errors.Is(err, oracle.ErrEmptyRow) {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	if m := findMiss(p, attend(t, engine, p.Clone()), want, 4, attend(t, impl.Engine(), p)); m != nil {
		t.Errorf("%v %v: %+v, want %v", p.Dims(), p.Features(), *m, want[m.output].Float64s()[m.index])
	}
}

func TestCorrectEnginesHaveAnEmptyRowPolicy(t *testing.T) {
	policies := map[string]attn.EmptyRows{"empty-rows-nan": attn.EmptyNaN, "empty-rows-error": attn.EmptyError}
	takesPadding := func(m Mutant) bool {
		return !m.Faulty && slices.Contains(m.New().Capabilities().Features, attn.KeyPadding)
	}
	eachEngine(t, takesPadding, func(t *testing.T, m Mutant, dtype attn.DType) {
		p := newDrawer(m.New(), dtype).plain(dims(1, 1, 1, 200, 200, 1, 1))
		p.KeyPadding = inverted(attn.Zeros(attn.Bool, 1, 200))
		var got attn.EmptyRows // stays empty for zeros
		if outputs, err := m.New().Attend(t.Context(), p); err != nil {
			got = attn.EmptyError
		} else if x := outputs[attn.Out].Float32s()[0]; isNaN(x) {
			got = attn.EmptyNaN
		} else if x != 0 {
			got = attn.EmptyUndefined
		}
		if got != policies[m.Name] {
			t.Errorf("the policy is %q, want %q", got, policies[m.Name])
		}
	})
}

func TestResetForgetsEarlierCalls(t *testing.T) {
	stateful := func(m Mutant) bool { return m.Cause == "stale-state" }
	eachEngine(t, stateful, func(t *testing.T, m Mutant, dtype attn.DType) {
		engine := m.New()
		g := newDrawer(engine, dtype)
		for _, d := range slices.Repeat(shapes[2:4], 4) {
			attend(t, engine, g.ordinary(shapes[2]))
			if err := engine.(attn.Resetter).Reset(t.Context()); err != nil {
				t.Fatal(err)
			}
			assertRight(t, engine, g.ordinary(d))
		}
	})
}

func TestCatalogueIsComplete(t *testing.T) {
	seen := map[string]bool{}
	for _, m := range All() {
		if seen[m.Name] || m.Name == "" || m.Note == "" || m.Faulty == (m.Cause == "") {
			t.Errorf("entry is repeated or incomplete: %+v", m)
		}
		seen[m.Name] = true
		if err := m.New().Capabilities().Validate(); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
	}
}
