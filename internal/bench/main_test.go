package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attnconform/attnconform/internal/bench/workload"
	"github.com/attnconform/attnconform/internal/testenv"
)

func TestTableComparesWithTheFasterPeer(t *testing.T) {
	shapes, err := workload.Parse(" 1,1,1,1000,1000,250,0 ; 1,1,1,1000,1000,500,0;")
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	err = table{"Forward", shapes, false, []string{"a", "b"}}.print(&text, func(s workload.Shape, _ int) (timings, error) {
		best := timings{"impl": {9}, "a": {1, 9}, "b": {2}}
		best.keepLower(timings{"impl": {0.25 * float64(s.D*s.D) / 250 / 250}, "a": {9, 0.5}, "b": {9}})
		return best, nil
	})
	want := []string{
		"| B,Hq,Hkv,Lq,Lk,D,causal | Threads | impl | a | b | Ratio | a, best | b, best | Ratio, best |",
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|",
		"| 1,1,1,1000,1000,250,0 | 1 | 4.0 | 1.0 | 0.5 | 4.00 | 2.0 | 0.5 | 2.00 |",
		"| 1,1,1,1000,1000,500,0 | 1 | 2.0 | 2.0 | 1.0 | 1.00 | 4.0 | 1.0 | 0.50 |",
		"| **Geometric mean** | 1 |  |  |  | **2.00** |  |  | **1.00** |",
	}
	if diff := cmp.Diff(want, strings.Split(text.String(), "\n")[3:8]); err != nil || diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestBadShapesAreNamed(t *testing.T) {
	for _, shape := range []string{"1,1,1", "1,3,2,1,1,1,0", "1,1,0,1,1,1,0", "1,1,1,1,1,1,2"} {
		if err := run(nil, config{shapes: shape}); err == nil || !strings.Contains(err.Error(), shape) {
			t.Errorf("%s gave error %v", shape, err)
		}
	}
}

func TestEveryCallOfThePeersRuns(t *testing.T) {
	python := testenv.Python(t, "torch", "onnx", "onnxruntime")
	var text strings.Builder
	err := run(&text, config{python: python, shapes: "1,4,2,8,8,16,1;1,4,2,1,9,5,0", trainingShapes: "1,2,1,4,4,8,1"})
	if rows := strings.Count(text.String(), "\n| 1,"); err != nil || rows != 6 {
		t.Errorf("error %v, and %d rows in:\n%s", err, rows, &text)
	}
}
