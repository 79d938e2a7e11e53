package properties_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/internal/mutants"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/oracle"
	"github.com/attnconform/attnconform/properties"
)

var asLayer = attn.Capabilities{Level: attn.LayerLevel}

func TestImpl(t *testing.T) { properties.Test(t, impl.Engine()) }

func TestImplAsALayer(t *testing.T) {
	properties.Test(t, impl.Engine(), properties.Options{Declare: asLayer, Effort: properties.Quick})
}

func TestImplUnderRapid(t *testing.T) {
	for _, info := range properties.List() {
		options := properties.Options{Select: []string{info.Name}, Declare: attn.Capabilities{Precision: "exact,lse"}}
		switch info.Name {
		case "corpus", "strides", "hidden-nan": // not drawn, and not offered by impl
			continue
		case "projections":
			options.Declare = asLayer
		}
		t.Run(info.Name, func(t *testing.T) { rapid.Check(t, properties.Check(t, impl.Engine(), options)) })
	}
}

// wrapping is impl, behind a declaration and a function that may interfere.
func wrapping(c attn.Capabilities, before func(*attn.Problem) error) attn.Engine {
	return attn.Func(c, func(p *attn.Problem) (*attn.Tensor, error) {
		if p.Align == "" || c.Align == "" {
			p.Align = attn.BottomRight
		}
		if err := before(p); err != nil {
			return nil, err
		}
		outputs, err := impl.Engine().Attend(context.Background(), p)
		return outputs[attn.Out], err
	})
}

func run(t *testing.T, engine attn.Engine, o properties.Options) *properties.Report {
	t.Helper()
	r, err := properties.Run(t.Context(), engine, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var quick = properties.Options{Effort: properties.Quick}

func mutant(name string) attn.Engine {
	return mutants.All()[slices.IndexFunc(mutants.All(), func(m mutants.Mutant) bool { return m.Name == name })].New()
}

func TestProbesSettleWhatIsNotDeclared(t *testing.T) {
	engine := wrapping(attn.Capabilities{Features: []attn.Feature{attn.Causal, attn.Mask, attn.Bias}}, func(p *attn.Problem) error {
		if d := p.Dims(); d.Hq != d.Hkv {
			panic("index out of range")
		}
		if p.Mask != nil && p.Bias != nil {
			return fmt.Errorf("%w: mask or bias, not both", attn.ErrDeclined)
		}
		return nil
	})
	r := run(t, engine, quick)
	want := report.Engine{
		Name: "engine", Level: attn.AttentionLevel, Layout: attn.BHLD, Precision: map[attn.DType]string{attn.F32: "fused"},
		Align: report.Setting{Value: "bottom-right", Probed: true}, EmptyRows: report.Setting{Value: "zero", Probed: true},
		Features: []attn.Feature{attn.CrossLength, attn.ValueSize, attn.Causal, attn.Mask, attn.Bias},
	}
	if diff := cmp.Diff(want, r.Engine); diff != "" || r.Verdict() != properties.Conforms {
		t.Errorf("(-want +got):\n%s\n%s", diff, r.Text())
	}
	if !slices.Contains(r.Unchecked, "mask with bias: unsupported (declined: mask or bias, not both)") {
		t.Errorf("the refused pair is not listed in %q", r.Unchecked)
	}
}

func TestAnInterruptedRunIsNoPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := properties.Run(ctx, impl.Engine(), properties.Options{Progress: func(done, _ int) {
		if done == 20 {
			cancel()
		}
	}})
	if cancel(); err != nil || r.Verdict() != properties.NoVerdict || r.Count(report.Pass) == 0 {
		t.Fatal(err, r.Text())
	}
}

func TestOneSeedGivesOneReportOnAnyNumberOfCores(t *testing.T) {
	options := properties.Options{Effort: properties.Quick, Seed: 7, Declare: attn.Capabilities{DTypes: []attn.DType{attn.BF16}}}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := run(t, mutant("mask-the-weights"), options)
	runtime.GOMAXPROCS(8)
	if diff := cmp.Diff(one.Text(), run(t, mutant("mask-the-weights"), options).Text()); diff != "" || len(one.Failures) != 1 {
		t.Errorf("(-one core +eight):\n%s\n%s", diff, one.Text())
	}
}

func TestASavedFailureFailsAgainAndPassesOnImpl(t *testing.T) {
	for _, name := range []string{"no-scale", "naive-softmax", "plan-keeps-scale", "layer-pads-queries", "group-overwrites-dv"} {
		r := run(t, mutant(name), properties.Options{FailFast: true})
		if err := r.SaveFailures(t.TempDir(), nil); err != nil {
			t.Fatal(err)
		}
		cases, err := corpus.Load(r.Failures[0].File)
		if err != nil {
			t.Fatal(err)
		}
		if d := cases[0].Problem.Dims(); d.B*d.Hq*d.Lq*d.Lk*d.D > 64 {
			t.Errorf("%s: the case is not small: %+v", name, d)
		}
		level := attn.Capabilities{Level: r.Engine.Level}
		for want, engine := range map[report.Verdict]attn.Engine{properties.Fails: mutant(name), properties.Conforms: impl.Engine()} {
			if replayed, err := properties.Replay(t.Context(), engine, cases, properties.Options{Declare: level}); err != nil || replayed.Verdict() != want {
				t.Errorf("%s: want %v, got %v\n%s", name, want, err, replayed.Text())
			}
		}
	}
}

func TestReplayRestatesTheOtherAlignment(t *testing.T) {
	x := func(n int) *attn.Tensor { return attn.FromFloats(attn.F32, []float64{1, 2, 3}[:n], 1, 1, n, 1) }
	topLeft := attn.Options{Causal: true, Align: attn.TopLeft}
	cases := []*corpus.Case{
		{Name: "wide", Problem: &attn.Problem{Q: x(2), K: x(3), V: x(3), Options: topLeft}},
		{Name: "tall", Problem: &attn.Problem{Q: x(3), K: x(2), V: x(2), Options: topLeft}},
	}
	for passes, features := range map[int][]attn.Feature{1: {attn.Causal}, 2: {attn.Causal, attn.Mask}} {
		r, err := properties.Replay(t.Context(), wrapping(attn.Capabilities{Features: features}, func(*attn.Problem) error { return nil }), cases, quick)
		if err != nil || r.Count(report.Pass) != passes || r.Count(report.Unsupported) != 2-passes {
			t.Errorf("%v: %v\n%s", features, err, r.Text())
		}
	}
}

func TestFuzzFindsAFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := properties.Fuzz(ctx, mutant("no-scale"), time.Hour, properties.Options{Select: []string{"oracle"}, FailFast: true})
	if err != nil || r.Seed == 0 || r.Failures[0].Cause != "scale-missing" {
		t.Fatal(err, r.Text())
	}
}

func TestBuiltinCasesHoldTheOraclesAnswerAndAWrongOne(t *testing.T) {
	cases, err := corpus.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if c.MustReject || c.Problem.Drops() {
			continue
		}
		want, err := oracle.Attend(c.Problem, oracle.Options{})
		if diff := cmp.Diff(want, c.Expected); err != nil || c.Expected != nil && diff != "" {
			t.Errorf("%s: %v (-oracle +stored):\n%s", c.Name, err, diff)
		}
		// These faults are not in the answer alone.
		if c.Got == nil || strings.Contains(c.Name, "nondeterministic") || strings.Contains(c.Name, "hidden-nan") {
			continue
		}
		r, err := properties.Verify(t.Context(), []*corpus.Case{c}, properties.Options{Declare: attn.Capabilities{EmptyRows: attn.EmptyZero, Precision: "fused"}})
		if err != nil || r.Verdict() != properties.Fails {
			t.Errorf("%s: its stored answer is not found wrong: %v", c.Name, err)
		}
	}
}

func TestTheManualStatesEachProperty(t *testing.T) {
	page, err := os.ReadFile("../docs/properties.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range properties.List() {
		if row := fmt.Sprintf("| `%s` | %s |", info.Name, info.Statement); !strings.Contains(string(page), row) {
			t.Errorf("docs/properties.md lacks the row\n%s", row)
		}
	}
}

func TestDeclareOverridesEveryField(t *testing.T) {
	declared := attn.Capabilities{Features: []attn.Feature{attn.Causal}, Unsupported: []attn.Feature{attn.GQA}, MaxLength: 16}
	r := run(t, impl.Engine(), properties.Options{Declare: declared, Effort: properties.Quick})
	if diff := cmp.Diff([]attn.Feature{attn.CrossLength, attn.ValueSize, attn.Causal}, r.Engine.Features); diff != "" || r.Scope.Largest.Lk != 16 {
		t.Error(diff, r.Text())
	}
}

func TestASubtestDoesOnlyItsOwnWork(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^TestImpl$/^row-sums$").CombinedOutput()
	if err != nil || !regexp.MustCompile(`not judged +oracle causal(?s:.*)PASS: \d{1,3} passed`).Match(output) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestVerifyReadsOnlyThePagesInUse(t *testing.T) {
	pool := attn.Zeros(attn.F32, 1, 1, 256, 128)
	p := &attn.Problem{Q: attn.Zeros(attn.F32, 1, 1, 1, 128), K: pool, V: pool, KVLen: attn.FromInt32s([]int32{20}, 1), BlockTable: attn.Zeros(attn.I32, 1, 1<<15)}
	for x, want := range map[float64]report.Verdict{0: properties.Conforms, 1: properties.Fails} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := attn.Outputs{attn.Out: attn.FromFloats(attn.F32, slices.Repeat([]float64{x}, 128), 1, 1, 1, 128)}
		r, err := properties.Verify(t.Context(), []*corpus.Case{{Problem: p, Got: got}}, quick)
		if runtime.ReadMemStats(&after); err != nil || r.Verdict() != want || after.TotalAlloc-before.TotalAlloc > 1<<30 {
			t.Errorf("%v, after allocating %d bytes:\n%s", err, after.TotalAlloc-before.TotalAlloc, r.Text())
		}
	}
}
