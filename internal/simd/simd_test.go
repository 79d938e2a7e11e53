package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// Small whole numbers make every sum exact, in any order.
func TestAddProductMatchesGonum(t *testing.T) {
	chosen := addTiles
	defer func() { addTiles = chosen }()
	rapid.Check(t, func(t *rapid.T) {
		size := func(name string, limit int) int { return 1 + rapid.IntRange(0, 1<<20).Draw(t, name)*7919%limit }
		m, depth, width := size("rows", 9), size("depth", 600), size("width", 150)
		left, right := mat.NewDense(m, depth, nil), mat.NewDense(depth, width, nil)
		left.Apply(func(i, j int, _ float64) float64 { return float64((3*i+j*j)%11 - 5) }, left)
		right.Apply(func(i, j int, _ float64) float64 { return float64((i*i+5*j)%13 - 6) }, right)
		rows, cols := Range{size("first row", depth) - 1, depth}, Range{(size("first column", width) - 1) / TileCols * TileCols, width}
		var want mat.Dense
		want.Mul(left.Slice(0, m, 0, depth-rows.First), right.Slice(rows.First, depth, cols.First, width))

		var a, c Rows
		var b Packed
		a.Reset(m, depth)
		b.Reset(depth, width)
		for i := range m {
			copy(a.Row(i), left.RawRowView(i))
		}
		for i := range depth {
			b.SetRow(i, 0, right.RawRowView(i)[:width-1])
		}
		b.SetColumn(width-1, mat.Col(nil, width-1, right))
		for _, addTiles = range []func([]float64, int, []float64, int, []float64, int, int, int){chosen, addTilesPortable} {
			c.Reset(m, width-cols.First)
			AddProduct(c, a, &b, rows, cols)
			for i := range m {
				if diff := cmp.Diff(want.RawRowView(i), c.Row(i)[:width-cols.First]); diff != "" {
					t.Fatal(diff)
				}
			}
		}
	})
}

func TestExpAndMaxMatchTheStandardLibrary(t *testing.T) {
	value := rapid.OneOf(rapid.Float64Range(-700, 10), rapid.Float64Range(-2, 2), rapid.Just(math.Inf(-1)))
	rapid.Check(t, func(t *rapid.T) {
		n := TileCols * rapid.IntRange(1, 8).Draw(t, "tiles")
		got := rapid.SliceOfN(value, n, n).Draw(t, "x")
		if Max(got) != slices.Max(got) {
			t.Fatalf("the maximum is %v", Max(got))
		}
		want, shift := slices.Clone(got), rapid.Float64Range(-10, 10).Draw(t, "shift")
		sum, wantSum := Exp(got, shift), exponentialsPortable(want, shift)
		for i := range got {
			if math.Abs(got[i]-want[i]) > 0x1p-51*want[i] {
				t.Fatalf("element %d is %v, want %v", i, got[i], want[i])
			}
		}
		if math.Abs(sum-wantSum) > float64(n)*0x1p-52*wantSum {
			t.Fatalf("the sum is %v, want %v", sum, wantSum)
		}
	})
}
