package oracle

import (
	"testing"

	"github.com/attnconform/attnconform/attn"
)

func normalProblem(heads, queries, keys int) *attn.Problem {
	normal := seeded(1).NormFloat64
	return &attn.Problem{
		Q: filled(attn.F32, normal, 1, heads, queries, 64),
		K: filled(attn.F32, normal, 1, heads, keys, 64),
		V: filled(attn.F32, normal, 1, heads, keys, 64),
	}
}

// BenchmarkAttend does the job that testdata/time_arb.py times in Arb.
func BenchmarkAttend(b *testing.B) { benchmarkAttend(b, normalProblem(3, 300, 300)) }

func benchmarkAttend(b *testing.B, p *attn.Problem) {
	b.Helper()
	for b.Loop() {
		if _, err := Attend(p, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkGradients times one head, and then one in which a channel of dq
// cancels to zero, which takes the most bits.
func BenchmarkGradients(b *testing.B) {
	p := normalProblem(1, 64, 64)
	p.DOut = p.V
	cancelling := p.Clone()
	for j := range 64 {
		cancelling.K.Float32s()[j*64] = 1
	}
	for name, p := range map[string]*attn.Problem{"normal": p, "exact zeros": cancelling} {
		b.Run(name, func(b *testing.B) { benchmarkAttend(b, p) })
	}
}

func BenchmarkOneRow(b *testing.B) {
	const width = 256
	sparse := layerProblem(seeded(1), 1, 2048, width, 4)
	clear(sparse.WQKV.Data)
	for r := range 3 * width {
		sparse.WQKV.Float64s()[r*width+r*7%width] = 0.5
	}
	for name, p := range map[string]*attn.Problem{"131072 keys": normalProblem(1, 1, 131072), "sparse layer": sparse} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Rows(p, Options{}, []Row{{}}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
