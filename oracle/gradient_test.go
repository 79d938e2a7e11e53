package oracle

import (
	"fmt"
	"math"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

const lossBits precision = 256

// loss returns Σ dOut·out from the forward pass, before any rounding to float64.
func loss(t *testing.T, p *attn.Problem, o Options) ball {
	t.Helper()
	a, err := prepare(p, o)
	if err != nil {
		t.Fatal(err)
	}
	var out []ball
	for _, row := range a.everyRow() {
		if p.IsLayer() {
			out = append(out, a.layerOutput(lossBits, row)...)
		} else {
			out = append(out, a.output(lossBits, row, a.softmax(lossBits, row))...)
		}
	}
	return dot(vectorOf(out), vectorOfFloats(p.DOut.Float64s()))
}

func centralDifference(t *testing.T, p *attn.Problem, o Options, x *float64) float64 {
	t.Helper()
	const step = 0x1p-48
	at := *x
	*x = at + step
	above := loss(t, p, o)
	*x = at - step
	below := loss(t, p, o)
	*x = at
	slope, _ := lossBits.quo(lossBits.sub(above, below), exactly(2*step)).mid.Float64()
	return slope
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for seed := range uint64(80) {
		r := seeded(seed)
		p, o := anyProblem(r)
		p.DOut, p.BiasGradient = coarse(r, p.Specs()[0].Shape...), p.Bias != nil
		inputs := map[string]*attn.Tensor{
			attn.DQ: p.Q, attn.DK: p.K, attn.DV: p.V, attn.DBias: p.Bias, attn.DX: p.X, attn.DWQKV: p.WQKV, attn.DWOut: p.WOut,
		}
		for name, gradient := range mustAttend(t, p, o) {
			if inputs[name] == nil {
				continue
			}
			for i, got := range gradient.Float64s() {
				want := centralDifference(t, p, o, &inputs[name].Float64s()[i])
				if !(math.Abs(got-want) <= 0x1p-52*math.Abs(want)+1e-24) {
					t.Errorf("seed %d: %s[%d] = %v, and the difference quotient is %v", seed, name, i, got, want)
				}
			}
		}
	}
}

// Any input must come back, however many bits its gradients need.
func TestExtremeGradientsAreNumbers(t *testing.T) {
	for seed := range uint64(60) {
		r := seeded(seed)
		p, o := anyProblem(r)
		p.DOut, p.BiasGradient = coarse(r, p.Specs()[0].Shape...), p.Bias != nil
		spread(r, p, 1020)
		for name, output := range mustAttend(t, p, o) {
			for i, x := range output.Float64s() {
				if math.IsNaN(x) {
					t.Errorf("seed %d: %s[%d] is NaN", seed, name, i)
				}
			}
		}
	}
}

func TestGradientClosedForms(t *testing.T) {
	biased := oneRow([]float64{3, 3}, []float64{1, 5})
	biased.Bias = attn.FromFloats(attn.F64, []float64{-1e9}, 1, 1, 1, 1)
	hidden := oneRow([]float64{0, nan, 2}, []float64{7, inf, 7})
	hidden.Bias = attn.FromFloats(attn.F64, []float64{2, -inf, 0}, 1, 1, 1, 3)

	for p, want := range map[*attn.Problem]map[string][]float64{
		biased: {attn.DQ: {0}, attn.DK: {-1, 1}, attn.DV: {0.5, 0.5}, attn.DBias: {0}},
		hidden: {attn.DQ: {0}, attn.DK: {0, 0, 0}, attn.DV: {0.5, 0, 0.5}, attn.DBias: {0, 0, 0}},
	} {
		p.DOut, p.BiasGradient = attn.FromFloats(attn.F64, []float64{1}, 1, 1, 1, 1), true
		outputs := mustAttend(t, p, Options{})
		for name := range want {
			assertClose(t, fmt.Sprint(name, " with bias ", p.Bias.Float64s()), want[name], outputs[name].Float64s())
		}
	}
}
