package python_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/python"
	"github.com/attnconform/attnconform/internal/testenv"
	"github.com/attnconform/attnconform/oracle"
)

// files maps paths to their text.
type files map[string]string

// write returns a new folder, with an awkward name, that holds the files.
func (f files) write(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's a földer")
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// inFile makes a target of the function attention in source.
func inFile(t *testing.T, source string) string {
	t.Helper()
	return filepath.Join(files{"my.py": source}.write(t), "my.py:attention")
}

func start(t *testing.T, config python.Config, modules ...string) (*python.Engine, error) {
	t.Helper()
	config.Interpreter = testenv.Python(t, append(modules, "numpy")...)
	engine, err := python.Start(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { engine.Close() })
	}
	return engine, err
}

func mustStart(t *testing.T, config python.Config, modules ...string) *python.Engine {
	t.Helper()
	engine, err := start(t, config, modules...)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func wave(dtype attn.DType, phase float64, shape ...int) *attn.Tensor {
	values := make([]float64, attn.Zeros(dtype, shape...).Len())
	for i := range values {
		values[i] = math.Sin(phase + float64(i*i))
	}
	return attn.FromFloats(dtype, values, shape...)
}

// problem has 2 heads of 3 positions and size 8.
func problem(dtype attn.DType, options attn.Options) *attn.Problem {
	return &attn.Problem{Q: wave(dtype, 1, 1, 2, 3, 8), K: wave(dtype, 2, 1, 2, 3, 8), V: wave(dtype, 3, 1, 2, 3, 8), Options: options}
}

func withGradients(p *attn.Problem) *attn.Problem {
	p.DOut = wave(p.DType(), 4, p.Specs()[0].Shape...)
	return p
}

// expectOracle checks that values arrive and return intact. The suite judges rounding.
func expectOracle(t *testing.T, engine *python.Engine, p *attn.Problem) {
	t.Helper()
	want, err := oracle.Attend(p, oracle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	sent := p.InLayout(engine.Capabilities().Layout)
	got, err := engine.Attend(t.Context(), sent)
	if err == nil {
		got, err = sent.CanonicalOutputs(got)
	}
	if err != nil {
		t.Fatalf("%s %v: %v", p.DType(), p.Features(), err)
	}
	near := cmpopts.EquateApprox(0, 16*max(p.DType().Format().Roundoff(), 0x1p-22))
	for name := range want {
		if diff := cmp.Diff(want[name].Float64s(), got[name].Float64s(), near); diff != "" {
			t.Errorf("%s %v: %s: %s", p.DType(), p.Features(), name, diff)
		}
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}
