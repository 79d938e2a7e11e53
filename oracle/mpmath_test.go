package oracle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/testenv"
)

// spread scales some elements of the float inputs by up to 2^±orders.
func spread(r *rand.Rand, p *attn.Problem, orders int) {
	for _, t := range p.Inputs() {
		if t.DType != attn.F64 || r.IntN(3) == 0 {
			continue
		}
		for i, x := range t.Float64s() {
			if r.IntN(2) == 0 {
				t.Float64s()[i] = math.Ldexp(x*(1+r.Float64()), r.IntN(2*orders+1)-orders)
			}
		}
	}
}

func forPython(p *attn.Problem, o Options) map[string]any {
	tensors := map[string]any{}
	add := func(name string, t *attn.Tensor) {
		var values []string // JSON has no infinity
		for _, x := range t.Float64s() {
			values = append(values, fmt.Sprint(x))
		}
		tensors[name] = map[string]any{"shape": t.Shape, "values": values}
	}
	for name, t := range p.Inputs() {
		add(name, t)
	}
	if o.Keep != nil {
		add("keep", o.Keep)
	}
	return map[string]any{"options": p.Options, "tensors": tensors}
}

func solveInMpmath(t *testing.T, problems []map[string]any) (answers []map[string][]string) {
	t.Helper()
	request, err := json.Marshal(problems)
	if err != nil {
		t.Fatal(err)
	}
	python := exec.CommandContext(t.Context(), testenv.Python(t, "mpmath", "numpy"), "testdata/reference.py")
	python.Stdin, python.Stderr = bytes.NewReader(request), os.Stderr
	reply, err := python.Output()
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(reply, &answers); err != nil || len(answers) != len(problems) {
		t.Fatalf("%d answers to %d problems: %v", len(answers), len(problems), err)
	}
	return answers
}

func TestAgreesWithMpmath(t *testing.T) {
	var problems []map[string]any
	var outputs []attn.Outputs
	for seed := range uint64(400) {
		r := seeded(seed)
		p, o := anyProblem(r)
		spread(r, p, []int{0, 8, 60, 1020}[seed%4])
		problems, outputs = append(problems, forPython(p, o)), append(outputs, mustAttend(t, p, o))
	}
	for seed, answer := range solveInMpmath(t, problems) {
		for name, got := range outputs[seed] {
			var want []float64
			for _, text := range answer[name] {
				x, err := strconv.ParseFloat(text, 64)
				if err != nil && !math.IsInf(x, 0) {
					t.Fatal(err)
				}
				want = append(want, x)
			}
			assertClose(t, fmt.Sprintf("seed %d: %s", seed, name), want, got.Float64s())
		}
	}
}
