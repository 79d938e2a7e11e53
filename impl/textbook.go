package impl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// SingleHead returns softmax(q·kᵀ/√d)·v for q [n,d], k [m,d] and v [m,dv]. The mask
// is nil or [n,m], and true is visible. A row that sees no key is an error, and so
// is input that is not finite.
func SingleHead[F Float](q, k, v [][]F, mask [][]bool) ([][]F, error) {
	a, err := fromMatrices(q, k, v, 1)
	if err != nil {
		return nil, err
	}
	if mask != nil {
		if a.Mask.Data, err = flatten("mask", mask); err != nil {
			return nil, err
		}
		if len(mask) != len(q) || len(mask[0]) != len(k) {
			return nil, fmt.Errorf("mask is %d×%d, for %d queries and %d keys", len(mask), len(mask[0]), len(q), len(k))
		}
		a.Mask.Shape = [4]int{1, 1, len(q), len(k)}
	}
	return a.toMatrix()
}

// MultiHead returns attention over q, k and v, which are [T,D] and already
// projected. Each head takes a contiguous run of the D columns. Input that is not
// finite is an error.
func MultiHead[F Float](q, k, v [][]F, heads int, causal bool) ([][]F, error) {
	a, err := fromMatrices(q, k, v, heads)
	if err != nil {
		return nil, err
	}
	if len(q) != len(v) || len(q[0]) != len(v[0]) {
		return nil, fmt.Errorf("q is %d×%d, and v must be too, not %d×%d", len(q), len(q[0]), len(v), len(v[0]))
	}
	a.Causal = causal
	return a.toMatrix()
}

func fromMatrices[F Float](q, k, v [][]F, heads int) (*Attention[F], error) {
	flatQ, errQ := flattenFinite("q", q)
	flatK, errK := flattenFinite("k", k)
	flatV, errV := flattenFinite("v", v)
	if err := cmp.Or(errQ, errK, errV); err != nil {
		return nil, err
	}
	if len(q[0]) != len(k[0]) || len(k) != len(v) {
		return nil, fmt.Errorf("k is %d×%d, and must have the width of q, %d, and the length of v, %d", len(k), len(k[0]), len(q[0]), len(v))
	}
	if err := checkHeads(heads, len(q[0])); err != nil {
		return nil, err
	}
	return &Attention[F]{
		Dims:   attn.Dims{B: 1, Hq: heads, Hkv: heads, Lq: len(q), Lk: len(k), D: len(q[0]) / heads, Dv: len(v[0]) / heads},
		Layout: attn.BLD, Q: flatQ, K: flatK, V: flatV, Strict: true,
	}, nil
}

func (a *Attention[F]) toMatrix() ([][]F, error) {
	width := a.Dims.Hq * a.Dims.Dv
	out := make([]F, a.Dims.Lq*width)
	if err := a.Forward(out, nil); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(out, width)), nil
}

func flatten[T any](name string, matrix [][]T) ([]T, error) {
	if len(matrix) == 0 || len(matrix[0]) == 0 {
		return nil, fmt.Errorf("%s is empty: %d×0", name, len(matrix))
	}
	if i := slices.IndexFunc(matrix, func(row []T) bool { return len(row) != len(matrix[0]) }); i >= 0 {
		return nil, fmt.Errorf("row %d of %s has width %d, and row 0 has %d", i, name, len(matrix[i]), len(matrix[0]))
	}
	return slices.Concat(matrix...), nil
}

func flattenFinite[F Float](name string, matrix [][]F) ([]F, error) {
	flat, err := flatten(name, matrix)
	if i := slices.IndexFunc(flat, func(x F) bool { return !isFinite(float64(x)) }); i >= 0 {
		return nil, fmt.Errorf("%s[%d][%d] is %v, and must be finite", name, i/len(matrix[0]), i%len(matrix[0]), flat[i])
	}
	return flat, err
}
