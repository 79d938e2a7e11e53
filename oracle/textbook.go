package oracle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// SingleHead returns softmax(q·kᵀ/√d)·v for q [n,d], k [m,d] and v [m,dv]. In the
// optional mask [n,m], true is visible. An empty row or a non-finite input is an error.
func SingleHead(q, k, v [][]float64, mask [][]bool) ([][]float64, error) {
	p, err := textbookProblem(q, k, v, 1)
	if err != nil {
		return nil, err
	}
	if mask != nil {
		if err := checkRectangle("mask", mask); err != nil {
			return nil, err
		}
		if len(mask) != len(q) || len(mask[0]) != len(k) {
			return nil, fmt.Errorf("mask is %d×%d, and must be %d×%d", len(mask), len(mask[0]), len(q), len(k))
		}
		p.Mask = attn.FromBools(slices.Concat(mask...), 1, 1, len(q), len(k))
	}
	return solveTextbook(p)
}

// MultiHead returns attention over q, k and v, each [T,D] and already projected,
// with D split into contiguous heads. A non-finite input is an error.
func MultiHead(q, k, v [][]float64, heads int, causal bool) ([][]float64, error) {
	p, err := textbookProblem(q, k, v, heads)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(p.Q.Shape, p.V.Shape) {
		return nil, fmt.Errorf("q is %d×%d and v is %d×%d, and they must be alike", len(q), len(q[0]), len(v), len(v[0]))
	}
	p.Causal = causal
	return solveTextbook(p)
}

func textbookProblem(q, k, v [][]float64, heads int) (*attn.Problem, error) {
	qs, errQ := splitHeads("q", q, heads)
	ks, errK := splitHeads("k", k, heads)
	vs, errV := splitHeads("v", v, heads)
	switch err := cmp.Or(errQ, errK, errV); {
	case err != nil:
		return nil, err
	case len(q[0]) != len(k[0]):
		return nil, fmt.Errorf("q has width %d and k has width %d", len(q[0]), len(k[0]))
	case len(k) != len(v):
		return nil, fmt.Errorf("k has %d rows and v has %d", len(k), len(v))
	}
	return &attn.Problem{Q: qs, K: ks, V: vs}, nil
}

func splitHeads(name string, rows [][]float64, heads int) (*attn.Tensor, error) {
	if err := checkRectangle(name, rows); err != nil {
		return nil, err
	}
	for i, row := range rows {
		if j := slices.IndexFunc(row, func(x float64) bool { return !isFinite(x) }); j >= 0 {
			return nil, fmt.Errorf("%s[%d][%d] is %v, and must be finite", name, i, j, row[j])
		}
	}
	return attn.BLD.Canonical(attn.FromFloats(attn.F64, slices.Concat(rows...), 1, len(rows), len(rows[0])), heads)
}

func checkRectangle[T any](name string, rows [][]T) error {
	if len(rows) == 0 || len(rows[0]) == 0 {
		return fmt.Errorf("%s is empty: %d rows of width 0", name, len(rows))
	}
	for i, row := range rows {
		if len(row) != len(rows[0]) {
			return fmt.Errorf("%s has width %d in row 0 and %d in row %d", name, len(rows[0]), len(row), i)
		}
	}
	return nil
}

func solveTextbook(p *attn.Problem) ([][]float64, error) {
	outputs, err := Attend(p, Options{Strict: true})
	if err != nil {
		return nil, err
	}
	merged := attn.BLD.Arrange(outputs[attn.Out])
	return slices.Collect(slices.Chunk(merged.Float64s(), merged.Shape[2])), nil
}
