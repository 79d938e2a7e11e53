package edit

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// Hidden calls change on the key and value at each position that query row i does
// not see, in the first head of each group, and passes it that row's query.
func Hidden(from *attn.Problem, i int, change func(q, k, v []float64)) *attn.Problem {
	p := *Unpage(from)
	s := screen.New(&p)
	q, k, v := screen.Flatten(p.Q), screen.Flatten(p.K.Clone()), screen.Flatten(p.V.Clone())
	for n := range s.B * s.Hkv {
		r := screen.Row{B: n / s.Hkv, H: n % s.Hkv * (s.Hq / s.Hkv), I: i}
		hidden := slices.Repeat([]bool{true}, s.Lk)
		for j := range s.Keys(r) {
			hidden[j] = false
		}
		for j := range s.Length(r.B) {
			if hidden[j] {
				change(q.Row(s.Index(r)), k.Row(n*s.Lk+j), v.Row(n*s.Lk+j))
			}
		}
	}
	p.K, p.V = attn.FromFloats(p.DType(), k.Val, p.K.Shape...), attn.FromFloats(p.DType(), v.Val, p.V.Shape...)
	return &p
}

// Louden gives the keys that row i does not see the given score and large values,
// so that any leak breaks the budget. Bits may differ for innocent reasons; this cannot.
func Louden(from *attn.Problem, i int, score float64) *attn.Problem {
	scale, limit := screen.New(from).Scale, from.DType().Format().Max/4
	return Hidden(from, i, func(q, k, v []float64) {
		var norm float64
		for _, x := range q {
			norm += float64(x * x) // the conversion forbids a fused multiply-add
		}
		// A short query would need a key so long that other rows' scores run wild.
		if reach := scale * norm; math.Abs(reach) >= 1.0/16 {
			for c, x := range q {
				k[c] = max(-limit, min(limit, x*(score/reach)))
			}
		}
		for c, x := range v {
			v[c] = math.Copysign(1024, x) + max(-512, min(512, 64*x))
		}
	})
}
