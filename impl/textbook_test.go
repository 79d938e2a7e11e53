package impl_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/oracle"
)

func (s source) matrix(rows, columns int) [][]float64 {
	return slices.Collect(slices.Chunk(s.normal(attn.F64, rows, columns).Float64s(), columns))
}

func TestTextbookFormsMatchOracle(t *testing.T) {
	s := seeded(0)
	q, k, v, mask := s.matrix(2, 4), s.matrix(3, 4), s.matrix(3, 5), [][]bool{{true, false, true}, {false, true, false}}
	wantSingle, err1 := oracle.SingleHead(q, k, v, mask)
	gotSingle, err2 := impl.SingleHead(q, k, v, mask)
	q, k, v = s.matrix(20, 6), s.matrix(20, 6), s.matrix(20, 6)
	wantMulti, err3 := oracle.MultiHead(q, k, v, 3, true)
	gotMulti, err4 := impl.MultiHead(q, k, v, 3, true)
	must(t, errors.Join(err1, err2, err3, err4))
	if diff := cmp.Diff(slices.Concat(wantSingle, wantMulti), slices.Concat(gotSingle, gotMulti), cmpopts.EquateApprox(0, 1e-14)); diff != "" {
		t.Error(diff)
	}
}

func TestTextbookFormsRefuseBadInput(t *testing.T) {
	s := seeded(0)
	m, errorOf := s.matrix(2, 4), func(_ [][]float64, err error) error { return err }
	for want, err := range map[string]error{
		"q is empty":                    errorOf(impl.SingleHead(nil, m, m, nil)),
		"row 1 of k has width 1":        errorOf(impl.SingleHead(m, [][]float64{m[0], {1}}, m, nil)),
		"k is 2×3":                      errorOf(impl.SingleHead(m, s.matrix(2, 3), m, nil)),
		"v[1][0] is +Inf":               errorOf(impl.SingleHead(m, m, [][]float64{{1}, {math.Inf(1)}}, nil)),
		"mask is 1×2":                   errorOf(impl.SingleHead(m, m, m, [][]bool{{true, true}})),
		"row 1 of head 0":               errorOf(impl.SingleHead(m, m, m, [][]bool{{true, true}, {false, false}})),
		"3 heads do not divide width 4": errorOf(impl.MultiHead(m, m, m, 3, false)),
		"0 heads":                       errorOf(impl.MultiHead(m, m, m, 0, false)),
		"v must be too, not 2×6":        errorOf(impl.MultiHead(m, m, s.matrix(2, 6), 2, false)),
	} {
		wantError(t, err, want)
	}
}

func TestLayerRefusesBadInput(t *testing.T) {
	x := make([]float32, 6)
	l := impl.Layer[float32]{Width: 2, Heads: 1, WQKV: make([]float32, 12), WOut: make([]float32, 4)}
	wantError(t, l.Forward(x, x, 2, nil), "do not make 2 sequences of width 2")
	wantError(t, l.Forward(x, x, 1, []bool{true}), "KeyPadding has 1 elements")
	wantError(t, l.Backward(impl.LayerGradients[float32]{}, x), "no forward pass")
	must(t, l.Forward(make([]float32, 6), x, 1, nil))
	wantError(t, l.Backward(impl.LayerGradients[float32]{}, x), "the gradient of x has 0 elements")
}

func TestOneHeadOfManyIsTheSingleHead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tokens, width := rapid.IntRange(1, 9).Draw(t, "tokens"), rapid.IntRange(1, 6).Draw(t, "width")
		matrix := rapid.SliceOfN(rapid.SliceOfN(rapid.Float64Range(-4, 4), width, width), tokens, tokens)
		q, k, v, causal := matrix.Draw(t, "q"), matrix.Draw(t, "k"), matrix.Draw(t, "v"), rapid.Bool().Draw(t, "causal")
		mask := make([][]bool, tokens)
		for i := range mask {
			for j := range tokens {
				mask[i] = append(mask[i], !causal || j <= i)
			}
		}
		wantSingle, err1 := oracle.SingleHead(q, k, v, mask)
		wantMulti, err2 := oracle.MultiHead(q, k, v, 1, causal)
		gotSingle, err3 := impl.SingleHead(q, k, v, mask)
		gotMulti, err4 := impl.MultiHead(q, k, v, 1, causal)
		diff := cmp.Diff(wantSingle, wantMulti) + cmp.Diff(gotSingle, gotMulti, cmpopts.EquateApprox(0, 1e-14))
		if err := errors.Join(err1, err2, err3, err4); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}
