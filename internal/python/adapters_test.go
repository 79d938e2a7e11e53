package python_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/python"
)

func TestAdaptersDescribeThemselves(t *testing.T) {
	var untested []string
	for _, adapter := range python.Adapters() {
		if adapter.Summary == "" {
			t.Errorf("%s has no summary", adapter.Name)
		}
		if adapter.Untested {
			untested = append(untested, adapter.Name)
		}
	}
	if diff := cmp.Diff([]string{"torch-cuda-cudnn", "torch-cuda-efficient", "torch-cuda-flash"}, untested); diff != "" {
		t.Error(diff)
	}
}

// An ordinary problem must come back right in each dtype, and a reproducer must reach
// the same answer, which shows that both sides convert arrays alike.
func TestAdaptersAnswerOrdinaryProblems(t *testing.T) {
	for _, adapter := range python.Adapters() {
		if adapter.Untested {
			continue
		}
		t.Run(adapter.Name, func(t *testing.T) {
			module, _, _ := strings.Cut(adapter.Name, "-")
			engine := mustStart(t, python.Config{Target: adapter.Name}, module)
			c := engine.Capabilities()
			var p *attn.Problem
			for _, dtype := range c.DTypes {
				p = demanding(c, dtype)
				expectOracle(t, engine, p)
			}
			expectReproducerAgrees(t, engine, p)
		})
	}
}

// demanding uses strides and gradients where the engine has them.
func demanding(c attn.Capabilities, dtype attn.DType) *attn.Problem {
	p := problem(dtype, attn.Options{Causal: true})
	if c.Level == attn.LayerLevel {
		p = &attn.Problem{X: wave(dtype, 1, 2, 3, 4), WQKV: wave(dtype, 2, 12, 4), WOut: wave(dtype, 3, 4, 4), Options: attn.Options{Heads: 2, Causal: true}}
	}
	has := func(f attn.Feature) bool { return slices.Contains(c.Probe, f) && !slices.Contains(c.Unsupported, f) }
	if has(attn.Strided) {
		p.Strides = attn.Sliced
	}
	if has(attn.Gradients) {
		withGradients(p)
	}
	return p
}
