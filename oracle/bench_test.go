package oracle

import (
	"math/rand/v2"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

func normal(r *rand.Rand, dtype attn.DType, shape ...int) *attn.Tensor {
	values := make([]float64, attn.Zeros(attn.Bool, shape...).Len())
	for i := range values {
		values[i] = r.NormFloat64()
	}
	return attn.FromFloats(dtype, values, shape...)
}

func plainProblem(r *rand.Rand, dtype attn.DType, d attn.Dims) *attn.Problem {
	return &attn.Problem{
		Q: normal(r, dtype, d.B, d.Hq, d.Lq, d.D),
		K: normal(r, dtype, d.B, d.Hkv, d.Lk, d.D),
		V: normal(r, dtype, d.B, d.Hkv, d.Lk, d.Dv),
	}
}

func layerProblem(r *rand.Rand, batch, tokens, width, heads int) *attn.Problem {
	return &attn.Problem{
		X:       normal(r, attn.F32, batch, tokens, width),
		WQKV:    normal(r, attn.F32, 3*width, width),
		WOut:    normal(r, attn.F32, width, width),
		Options: attn.Options{Heads: heads},
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// BenchmarkAttend does the job that testdata/time_arb.py times in Arb.
func BenchmarkAttend(b *testing.B) {
	p := plainProblem(seeded(1), attn.F32, attn.Dims{B: 1, Hq: 3, Hkv: 3, Lq: 300, Lk: 300, D: 64, Dv: 64})
	for b.Loop() {
		if _, err := Attend(p, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkOneRow(b *testing.B) {
	const width = 256
	sparse := layerProblem(seeded(1), 1, 2048, width, 4)
	clear(sparse.WQKV.Data)
	for r := range 3 * width {
		sparse.WQKV.Float32s()[r*width+r*7%width] = 0.5
	}
	for name, p := range map[string]*attn.Problem{
		"131072 keys":  plainProblem(seeded(1), attn.BF16, attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 1, Lk: 131072, D: 64, Dv: 64}),
		"sparse layer": sparse,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Rows(p, Options{}, []Row{{}}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
