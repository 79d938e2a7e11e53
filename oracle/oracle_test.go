package oracle

import (
	"errors"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
)

// oneRow is a problem with one query, the given scores, and values of one channel.
func oneRow(scores, values []float64) *attn.Problem {
	return &attn.Problem{
		Q:       attn.FromFloats(attn.F64, []float64{1}, 1, 1, 1, 1),
		K:       attn.FromFloats(attn.F64, scores, 1, 1, len(scores), 1),
		V:       attn.FromFloats(attn.F64, values, 1, 1, len(values), 1),
		Options: attn.Options{ReturnLSE: true},
	}
}

func TestClosedForms(t *testing.T) {
	const e, huge = math.E, math.MaxFloat64
	type row = []float64
	bias := func(values ...float64) func(*attn.Problem) {
		return func(p *attn.Problem) { p.Bias = attn.FromFloats(attn.F64, values, 1, 1, 1, len(values)) }
	}
	sink := func(logit float64, length int32) func(*attn.Problem) {
		return func(p *attn.Problem) {
			p.Sinks, p.KVLen = attn.FromFloats(attn.F64, row{logit}, 1), attn.FromInt32s([]int32{length}, 1)
		}
	}
	scale := func(s, softcap float64) func(*attn.Problem) {
		return func(p *attn.Problem) { p.Scale, p.Softcap = &s, softcap }
	}
	const ln1PlusE = 1.31326168751822283404899549
	for name, c := range map[string]struct {
		scores, values row
		change         func(*attn.Problem)
		out, lse       float64
	}{
		"logistic":               {row{1, 0}, row{1, 0}, nil, e / (e + 1), ln1PlusE},
		"common bias":            {row{1, 0}, row{1, 0}, bias(-1e9), e / (e + 1), ln1PlusE - 1e9},
		"bias as a mask":         {row{0, 0}, row{3, huge}, bias(0, -1e9), 3, 0},
		"tiny weight":            {row{0, -700}, row{0, 1}, nil, 9.85967654375977085670537e-305, 9.85967654375977085670537e-305},
		"least weight":           {row{0, -1400}, row{0, 1e300}, nil, 9.72132215475666206374e-309, 0},
		"cancellation":           {row{5, 5, 5}, row{1e300, 3, -1e300}, scale(0, 0), 1, 1.09861228866810969139524},
		"exact zero":             {row{0, 1, 0, 1}, row{1, 7, -1, -7}, nil, 0, ln1PlusE + math.Ln2},
		"largest values":         {row{1, 0}, row{huge, huge}, nil, huge, ln1PlusE},
		"scores beyond float64":  {row{huge, -huge}, row{2, 9}, scale(huge, 0), 2, inf},
		"negative scale":         {row{-1, 0}, row{1, 0}, scale(-1, 0), e / (e + 1), ln1PlusE},
		"saturated softcap":      {row{huge, 0}, row{1, 0}, scale(huge, 1), e / (e + 1), ln1PlusE},
		"distant softcap":        {row{1, 0}, row{1, 0}, scale(1, 1e300), e / (e + 1), ln1PlusE},
		"sink":                   {row{1}, row{1}, sink(0, 1), e / (e + 1), ln1PlusE},
		"no sink":                {row{1}, row{4}, sink(-inf, 1), 4, 1},
		"sink of an empty row":   {row{nan}, row{nan}, sink(2, 0), 0, 2},
		"empty row":              {row{1}, row{1}, bias(-inf), 0, -inf},
		"hidden NaN":             {row{2, nan}, row{3, nan}, bias(0, -inf), 3, 2},
		"visible NaN key":        {row{2, nan}, row{0, 0}, nil, nan, nan},
		"only a NaN key":         {row{nan}, row{1}, scale(0, 1), nan, nan},
		"infinite bias":          {row{2, 1}, row{1, 1}, bias(0, inf), nan, nan},
		"Inf under a tiny share": {row{0, -1e9}, row{1, inf}, nil, nan, 0},
	} {
		p := oneRow(c.scores, c.values)
		if c.change != nil {
			c.change(p)
		}
		outputs := mustAttend(t, p, Options{})
		assertClose(t, name, row{c.out, c.lse}, slices.Concat(outputs[attn.Out].Float64s(), outputs[attn.LSE].Float64s()))
	}
}

func TestNaNReachesOnlyItsChannelAndRows(t *testing.T) {
	p := plainProblem(seeded(1), attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 3, Lk: 3, D: 2, Dv: 2})
	p.Causal = true
	want := mustAttend(t, p, Options{})[attn.Out].Float64s()
	p.V.Float64s()[2], p.K.Float64s()[5] = nan, inf
	want[2], want[4], want[5] = nan, nan, nan
	assertClose(t, "out", want, mustAttend(t, p, Options{})[attn.Out].Float64s())
}

func TestRowsMatchAttend(t *testing.T) {
	for seed := range uint64(40) {
		p, o := anyProblem(seeded(seed))
		d, outputs := p.Dims(), mustAttend(t, p, o)
		values, err := Rows(p, o, []Row{{d.B - 1, d.Hq - 1, d.Lq - 1}})
		if err != nil {
			t.Fatal(err)
		}
		out := outputs[attn.Out].Float64s()
		assertClose(t, "last row", out[len(out)-len(values[0].Out):], values[0].Out)
		if lse := outputs[attn.LSE]; lse != nil {
			assertClose(t, "last lse", lse.Float64s()[lse.Len()-1:], []float64{values[0].LSE})
		}
	}
}

func TestStrictRefusesOnlyEmptyRows(t *testing.T) {
	p := plainProblem(seeded(1), attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 2, Lk: 1, D: 1, Dv: 1})
	p.Causal, p.Align = true, attn.BottomRight
	if _, err := Attend(p, Options{Strict: true}); !errors.Is(err, ErrEmptyRow) {
		t.Errorf("row 0 is empty, and the error is %v", err)
	}
	if _, err := Rows(p, Options{Strict: true}, []Row{{I: 1}}); err != nil {
		t.Errorf("row 1 sees a key, and the error is %v", err)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	type rows = [][]float64
	pair, dropping := rows{{1, 2}}, oneRow([]float64{1}, []float64{1})
	dropping.Dropout, dropping.Training = 0.5, true
	for want, err := range map[string]error{
		"q is empty":                     errorOf(SingleHead(nil, pair, pair, nil)),
		"v is empty":                     errorOf(MultiHead(pair, pair, rows{{}}, 1, false)),
		"width 2 in row 0 and 1 in row":  errorOf(SingleHead(pair, rows{{1, 2}, {3}}, pair, nil)),
		"q has width 2 and k has width":  errorOf(SingleHead(pair, rows{{1}}, pair, nil)),
		"k has 1 rows and v has 2":       errorOf(SingleHead(pair, pair, rows{{1}, {2}}, nil)),
		"v[0][1] is NaN":                 errorOf(SingleHead(pair, pair, rows{{1, nan}}, nil)),
		"mask is 1×2, and must be 1×1":   errorOf(SingleHead(pair, pair, pair, [][]bool{{true, true}})),
		"mask is empty":                  errorOf(SingleHead(pair, pair, pair, [][]bool{})),
		"row 0: no key is visible":       errorOf(SingleHead(pair, pair, pair, [][]bool{{false}})),
		"3 heads do not divide":          errorOf(MultiHead(pair, pair, pair, 3, false)),
		"0 heads do not divide":          errorOf(MultiHead(pair, pair, pair, 0, false)),
		"q is 1×2 and v is 1×1":          errorOf(MultiHead(pair, pair, rows{{1}}, 1, false)),
		"needs either q, k and v":        errorOf(Attend(&attn.Problem{}, Options{})),
		"kept weights as bool[1 1 1 1]":  errorOf(Attend(dropping, Options{})),
		"row {B:0 H:0 I:1} is outside B": errorOf(Rows(oneRow([]float64{1}, []float64{1}), Options{}, []Row{{I: 1}})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestSharesOnlyAttnWithImpl(t *testing.T) {
	imports := func(folder string) []string {
		listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", folder).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(listing))
	}
	impl := imports("../impl")
	shared := slices.DeleteFunc(imports("."), func(path string) bool { return !slices.Contains(impl, path) })
	if diff := cmp.Diff(imports("../attn"), shared); diff != "" {
		t.Errorf("packages under both oracle and impl (-want +got):\n%s", diff)
	}
}
