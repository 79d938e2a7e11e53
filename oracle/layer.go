package oracle

import "github.com/attnconform/attnconform/attn"

// project sets q, k and v to the three thirds of x·WQKVᵀ, split into heads.
func (a *attention) project() {
	d := a.dims
	x, weights := matrixOf(a.X), matrixOf(a.WQKV)
	third := func(n int) *matrix {
		return newMatrix(d.B*d.Hq*d.Lq, func(index int) *vector {
			row := a.rowAt(index, d.Hq)
			return vectorOf(weights.times(x.row(row.B*d.Lq+row.I), (n*d.Hq+row.H)*d.D, d.D))
		})
	}
	a.q, a.k, a.v, a.wOut = third(0), third(1), third(2), matrixOf(a.WOut)
}

// times returns the products of x with count rows of m, from row first on.
func (m *matrix) times(x *vector, first, count int) []ball {
	products := make([]ball, count)
	for i := range products {
		products[i] = dot(m.row(first+i), x)
	}
	return products
}

// weigh returns Σ weightᵣ·(row r of m), which is weights·m.
func (m *matrix) weigh(weights []ball, width int) []ball {
	weighted := newCombination(width)
	for r, weight := range weights {
		weighted.add(weight, m.row(r))
	}
	return totals(weighted)
}

// layerOutput merges one token's heads and multiplies them by WOutᵀ.
func (a *attention) layerOutput(p precision, token Row) []ball {
	var merged []ball
	for token.H = range a.dims.Hq {
		merged = append(merged, a.output(p, token, a.softmax(p, token))...)
	}
	return a.wOut.times(vectorOf(merged), 0, len(merged))
}

// layerGradients applies the chain rule on either side of [attention.backward]:
//
//	dMerged = dOut·WOut      dWOut = dOutᵀ·merged
//	dX      = dQKV·WQKV      dWQKV = dQKVᵀ·X
func (a *attention) layerGradients(p precision) map[string][]ball {
	d := a.dims
	tokens, width := d.B*d.Lq, d.Hq*d.D
	g, dWOut := a.newGradients(), newCombinations(width, width)
	inParallel(tokens, func(index int) {
		var dOut, merged []ball
		for _, x := range rowOf(a.DOut, index).Float64s() {
			dOut = append(dOut, exactly(x))
		}
		dMerged, row := a.wOut.weigh(dOut, width), a.rowAt(index, 1)
		for row.H = range d.Hq {
			s := a.softmax(p, row)
			merged = append(merged, a.output(p, row, s)...)
			a.backward(p, row, s, vectorOf(dMerged[row.H*d.D:][:d.D]), g)
		}
		addOuterProduct(dWOut, dOut, vectorOf(merged))
	})

	x, weights := matrixOf(a.X), matrixOf(a.WQKV)
	dX, dWQKV := make([]ball, tokens*width), newCombinations(3*width, width)
	inParallel(tokens, func(index int) {
		var dQKV []ball
		row := a.rowAt(index, 1)
		for _, third := range [][]*combination{g.dq, g.dk, g.dv} {
			for row.H = range d.Hq {
				dQKV = append(dQKV, totals(third[a.queryIndex(row)])...)
			}
		}
		copy(dX[index*width:], weights.weigh(dQKV, width))
		addOuterProduct(dWQKV, dQKV, x.row(index))
	})
	return map[string][]ball{attn.DX: dX, attn.DWQKV: totals(dWQKV...), attn.DWOut: totals(dWOut...)}
}

func addOuterProduct(rows []*combination, left []ball, right *vector) {
	for r, weight := range left {
		rows[r].add(weight, right)
	}
}
