package python_test

import (
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/testenv"
)

func reproduce(t *testing.T, engine *python.Engine, f *report.Failure, layout attn.Layout) (string, error) {
	t.Helper()
	script, err := engine.Reproducer(f, layout)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(files{"repro.py": script}.write(t), "repro.py")
	output, err := exec.CommandContext(t.Context(), testenv.Python(t), path).CombinedOutput()
	return string(output), err
}

func refusal(p *attn.Problem) *report.Failure {
	return &report.Failure{Kind: judge.Refused, Case: &corpus.Case{Problem: p}}
}

// wrongValue claims that an element of the output should be exactly want.
func wrongValue(p *attn.Problem, output string, want float64, index ...int) *report.Failure {
	element := &report.Element{Output: output, Index: index, Want: report.Number(want)}
	return &report.Failure{Kind: judge.WrongValue, Case: &corpus.Case{Problem: p}, Element: element}
}

func expectReproducerAgrees(t *testing.T, engine *python.Engine, p *attn.Problem) {
	t.Helper()
	layout := engine.Capabilities().Layout
	got, err := engine.Attend(t.Context(), p.InLayout(layout))
	if err != nil {
		t.Fatal(err)
	}
	spec := p.Specs()[len(p.Specs())-1]
	var last []int
	for _, size := range spec.Shape {
		last = append(last, size-1)
	}
	values := got[spec.Name].Float64s()
	if output, err := reproduce(t, engine, wrongValue(p, spec.Name, values[len(values)-1], last...), layout); err != nil {
		t.Errorf("the reproducer gets another answer: %v\n%s", err, output)
	}
}

func TestReproducerFailsUntilTheFaultIsFixed(t *testing.T) {
	p := problem(attn.F32, attn.Options{})
	ofKind := func(kind string) *report.Failure {
		return &report.Failure{Kind: kind, Case: &corpus.Case{Problem: p, Got: attn.Outputs{attn.Out: p.Q}}}
	}
	stateful := wrongValue(p, attn.Out, p.V.Float64s()[0], 0, 0, 0, 0)
	stateful.Case.Before = []*attn.Problem{problem(attn.F64, attn.Options{})}
	lostNaN := wrongValue(p, attn.Out, math.NaN(), 0, 0, 0, 0)
	lostNaN.Kind = judge.LostNaN
	inflated := wrongValue(withGradients(problem(attn.F32, attn.Options{})), attn.DV, 0, 0, 1, 0, 2)
	inflated.Kind, inflated.Case.Got, inflated.Case.Expected = judge.Unnormalised, attn.Outputs{attn.DV: p.Q}, attn.Outputs{attn.DV: p.V}
	for _, test := range []struct {
		failure       *report.Failure
		faulty, fixed string
		says          string
	}{
		{stateful, "return calls[0]", "return v", "it should be"},
		{lostNaN, "return v", "v[..., -1] = float('nan'); return v", "should be nan"},
		{inflated, "return dict(dv=q)", "return dict(dv=v[:, :, ::-1])", "dv[0, 1, :, 2].sum()"},
		{ofKind(judge.Refused), "raise ValueError('no')", "return v", "ValueError"},
		{ofKind(judge.Crashed), "os._exit(0)", "return v", "with status 0"},
		{ofKind(judge.TimedOut), "time.sleep(60)", "return v", "Timeout"},
		{ofKind(judge.BadOutput), "return v[0]", "return v", "should be float32 (1, 2, 3, 8,)"},
		{ofKind(judge.ModifiedInput), "k += 1; return v", "return v", "changed k"},
		{ofKind(judge.Unrepeatable), "return v + len(calls)", "return v", "different answers"},
		{ofKind(judge.Accepted), "return v", "raise ValueError('no')", "should have refused"},
		{ofKind(judge.DropoutRate), "return q", "return v", "judged wrong"},
	} {
		t.Run(test.failure.Kind, func(t *testing.T) {
			for body, shows := range map[string]bool{test.faulty: true, test.fixed: false} {
				source := "import os, time\ncalls = []\ndef attention(q, k, v, d_out=None):\n    calls.append(v)\n    " + body
				engine := mustStart(t, python.Config{Target: inFile(t, source), Patience: time.Second})
				output, err := reproduce(t, engine, test.failure, attn.BHLD)
				if (err != nil) != shows || shows && !strings.Contains(output, test.says) {
					t.Errorf("with %q: %v\n%s", body, err, output)
				}
			}
		})
	}
}

func TestReproducerFindsTheElementInEachLayout(t *testing.T) {
	x := wave(attn.BF16, 1, 2, 3, 40, 8) // too large to be written as numbers
	p := &attn.Problem{Q: x, K: x, V: x}
	for _, layout := range []attn.Layout{attn.BHLD, attn.BLHD, attn.BLD} {
		engine := mustStart(t, python.Config{Target: inFile(t, "def attention(q, k, v, heads=1): return v"), Layout: layout}, "ml_dtypes")
		failure := wrongValue(p, attn.Out, x.Float64s()[((1*3+2)*40+5)*8+7], 1, 2, 5, 7)
		if output, err := reproduce(t, engine, failure, layout); err != nil {
			t.Errorf("%s: %v\n%s", layout, err, output)
		}
	}
}

func TestReproducerKeepsAnEnginesTextInComments(t *testing.T) {
	engine := mustStart(t, python.Config{Target: inFile(t, returnsV)})
	failure := refusal(problem(attn.F32, attn.Options{}))
	failure.Message = "coding: nonsense\nexit(3)\rexit(4)\x00\"\"\"\xff\u2028exit(5)\\"
	if output, err := reproduce(t, engine, failure, attn.BHLD); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
