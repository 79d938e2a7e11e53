package attention_test

import (
	"math"
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/properties"
)

func TestConforms(t *testing.T) {
	capabilities := attn.Capabilities{
		DTypes:   []attn.DType{attn.F32},
		Align:    attn.TopLeft,
		Features: []attn.Feature{attn.Scale, attn.Causal, attn.GQA, attn.CrossLength, attn.ValueSize},
	}
	properties.Test(t, attn.Func(capabilities, func(p *attn.Problem) (*attn.Tensor, error) {
		d := p.Dims()
		scale := 1 / math.Sqrt(float64(d.D))
		if p.Scale != nil {
			scale = *p.Scale
		}
		// Call your own kernel here.
		out := plainAttention(p.Q.Float32s(), p.K.Float32s(), p.V.Float32s(), d, scale, p.Causal)
		return attn.FromFloats(p.DType(), out, d.B, d.Hq, d.Lq, d.Dv), nil
	}))
}

// plainAttention takes q as [B,Hq,Lq,D], k as [B,Hkv,Lk,D] and v as [B,Hkv,Lk,Dv].
func plainAttention(q, k, v []float32, d attn.Dims, scale float64, causal bool) []float64 {
	out := make([]float64, d.B*d.Hq*d.Lq*d.Dv)
	for row := range d.B * d.Hq * d.Lq {
		firstKey, keys := row/d.Lq/(d.Hq/d.Hkv)*d.Lk, d.Lk
		if causal {
			keys = min(keys, row%d.Lq+1)
		}
		scores := make([]float64, keys)
		for j := range scores {
			for c, x := range q[row*d.D:][:d.D] {
				scores[j] += scale * float64(x) * float64(k[(firstKey+j)*d.D+c])
			}
		}
		top, total, sum := slices.Max(scores), 0.0, out[row*d.Dv:][:d.Dv]
		for j, score := range scores {
			weight := math.Exp(score - top)
			total += weight
			for c := range sum {
				sum[c] += weight * float64(v[(firstKey+j)*d.Dv+c])
			}
		}
		for c := range sum {
			sum[c] /= total
		}
	}
	return out
}
