package oracle_test

import (
	"fmt"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/oracle"
)

// Scores of 1e310 and 1e310+1 are beyond float64, and their softmax is not.
func ExampleAttend() {
	outputs, err := oracle.Attend(&attn.Problem{
		Q:       attn.FromFloats(attn.F64, []float64{1e155, 1}, 1, 1, 1, 2),
		K:       attn.FromFloats(attn.F64, []float64{1e155, 0, 1e155, 1}, 1, 1, 2, 2),
		V:       attn.FromFloats(attn.F64, []float64{1, 0, 0, 1}, 1, 1, 2, 2),
		Options: attn.Options{Scale: new(1.0)},
	}, oracle.Options{})
	fmt.Println(outputs[attn.Out].Float64s(), err)
	// Output: [0.2689414213699951 0.7310585786300049] <nil>
}

func ExampleSingleHead() {
	q, k, v := [][]float64{{1}}, [][]float64{{2}, {1}}, [][]float64{{1, 0}, {0, 1}}
	fmt.Println(oracle.SingleHead(q, k, v, nil))
	fmt.Println(oracle.SingleHead(q, k, v, [][]bool{{true, false}}))
	// Output:
	// [[0.7310585786300049 0.2689414213699951]] <nil>
	// [[1 0]] <nil>
}

func ExampleMultiHead() {
	zeros, v := [][]float64{{0, 0, 0, 0}, {0, 0, 0, 0}}, [][]float64{{1, 2, 3, 4}, {5, 6, 7, 8}}
	fmt.Println(oracle.MultiHead(zeros, zeros, v, 2, true))
	// Output: [[1 2 3 4] [3 4 5 6]] <nil>
}
