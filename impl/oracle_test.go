package impl_test

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

var rounds = flag.Int("rounds", 150, "random problems in each comparison with the oracle")

func forRandomProblems(t *testing.T, test func(s source, dtype attn.DType)) {
	t.Helper()
	for seed := range *rounds {
		s := seeded(seed)
		test(s, pick(s, attn.F32, attn.F32, attn.F64, attn.F16, attn.BF16))
	}
}

func TestForwardMatchesOracle(t *testing.T) {
	forRandomProblems(t, func(s source, dtype attn.DType) {
		checkAgainstOracle(t, s.problem(dtype, s.dims(600_000)))
	})
}

func TestGradientsMatchOracle(t *testing.T) {
	forRandomProblems(t, func(s source, dtype attn.DType) {
		checkAgainstOracle(t, s.withGradients(s.problem(dtype, s.dims(200_000))))
	})
}

func TestPagesMatchOracle(t *testing.T) {
	forRandomProblems(t, func(s source, dtype attn.DType) {
		d, pageSize := s.dims(100_000), pick(s, 1, 5, 16, 256)
		perBatch := (d.Lk + pageSize - 1) / pageSize
		d.Lk = perBatch * pageSize
		p, pages := s.problem(dtype, d), d.B*perBatch+1
		p.KVLen = s.integers(0, d.Lk, d.B)
		p.BlockTable = attn.Zeros(attn.I32, d.B, perBatch)
		unused := slices.Repeat([]bool{true}, pages*pageSize)
		for i, page := range s.Perm(pages)[1:] {
			p.BlockTable.Int32s()[i] = int32(page)
			for slot := range pageSize {
				unused[page*pageSize+slot] = i%perBatch*pageSize+slot >= int(p.KVLen.Int32s()[i/perBatch])
			}
		}
		pool := func(columns int) *attn.Tensor {
			values := s.normal(attn.F64, pages, d.Hkv, pageSize, columns).Float64s()
			for i := range values {
				if row := i / columns; unused[row/pageSize/d.Hkv*pageSize+row%pageSize] {
					values[i] = math.NaN()
				}
			}
			return attn.FromFloats(dtype, values, pages, d.Hkv, pageSize, columns)
		}
		p.K, p.V = pool(d.D), pool(d.Dv)
		checkAgainstOracle(t, p)
	})
}

func TestLayerMatchesOracle(t *testing.T) {
	for seed, size := range [][4]int{{1, 1, 1, 1}, {2, 5, 3, 2}, {2, 17, 2, 9}, {1, 3, 2, 130}, {3, 90, 2, 2}} {
		s, batch, length, heads, width := seeded(seed), size[0], size[1], size[2], size[2]*size[3]
		weight := func() float64 { return s.NormFloat64() / math.Sqrt(float64(width)) }
		dtype := attn.FloatTypes()[seed%4]
		checkAgainstOracle(t, s.withGradients(&attn.Problem{
			X:    s.normal(dtype, batch, length, width),
			WQKV: s.tensor(dtype, weight, 3*width, width), WOut: s.tensor(dtype, weight, width, width),
			KeyPadding: s.tensor(attn.Bool, func() float64 { return pick(s, 0.0, 0, 0, 1) }, batch, length),
			Options:    attn.Options{Heads: heads, Causal: seed%2 == 0, Dropout: 0.25, Training: seed > 1},
		}))
	}
}
