package mutants

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// module makes a layer of an attention solver, as a framework's module does: each
// step gives a tensor of the layer's dtype.
func module(attention solver) solver {
	return func(c *call) (attn.Outputs, error) {
		width := c.Hq * c.D
		split := func(t *attn.Tensor) *attn.Tensor { return swapAxes(t.Reshape(c.B, c.Lq, c.Hq, c.D)) }
		qkv := matmul(c.X, c.WQKV).Reshape(c.B*c.Lq, 3, width)
		third := func(n int) *attn.Tensor { return split(qkv.Take(1, []int{n})) }

		inner := attn.Problem{Q: third(0), K: third(1), V: third(2), KeyPadding: c.KeyPadding, Options: c.Options}
		if hasDOut(c) {
			inner.DOut = split(matmul(c.DOut, transposed(c.WOut)))
		}
		heads, err := attention(newCall(inner))
		if err != nil {
			return nil, err
		}
		merged := attn.BLD.Arrange(heads[attn.Out])
		outputs := attn.Outputs{attn.Out: matmul(merged, c.WOut).Reshape(c.X.Shape...)}
		if !hasDOut(c) {
			return outputs, nil
		}

		var thirds []float32
		for _, name := range []string{attn.DQ, attn.DK, attn.DV} {
			thirds = append(thirds, transposed(attn.BLD.Arrange(heads[name])).Float32s()...)
		}
		dQKVTransposed := attn.FromFloats(c.DType(), thirds, 3*width, c.B*c.Lq)
		outputs[attn.DX] = matmul(transposed(dQKVTransposed), transposed(c.WQKV)).Reshape(c.X.Shape...)
		outputs[attn.DWQKV] = matmul(dQKVTransposed, transposed(c.X))
		outputs[attn.DWOut] = matmul(transposed(c.DOut), transposed(merged))
		return outputs, nil
	}
}

// matmul returns the matrix x·wᵀ, summed in float32 and rounded to the dtype of x.
func matmul(x, w *attn.Tensor) *attn.Tensor {
	columns, depth := w.Shape[0], w.Shape[1]
	rows, weights := slices.Collect(slices.Chunk(x.Float32s(), depth)), w.Float32s()
	product := make([]float32, len(rows)*columns)
	for n, row := range rows {
		products(product[n*columns:][:columns], row, weights)
	}
	return attn.FromFloats(x.DType, product, len(rows), columns)
}
