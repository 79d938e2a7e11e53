package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

func maskSlips() []hypothesis {
	slips := []hypothesis{
		slip("mask-ignored", "matches attention with no mask", ignoring(attn.Mask)),
		slip("mask-inverted", "reads the mask inverted: true must mean visible", when(attn.Mask, func(p *attn.Problem, _ attn.Dims) { p.Mask = invert(p.Mask) })),
		slip("mask-transposed", "reads the mask with queries and keys swapped", when(attn.Mask, func(p *attn.Problem, d attn.Dims) { p.Mask = transposed(p.Mask, d) })),
		slip("padding-ignored", "matches attention with no key padding", ignoring(attn.KeyPadding)),
		slip("padding-inverted", "reads key_padding inverted: true must mean padding", when(attn.KeyPadding, func(p *attn.Problem, _ attn.Dims) { p.KeyPadding = invert(p.KeyPadding) })),
		slip("padding-as-length", "counts the padding and hides that many trailing keys", when(attn.KeyPadding, func(p *attn.Problem, d attn.Dims) {
			flags := slices.Clone(p.KeyPadding.Float64s())
			for row := range slices.Chunk(flags, d.Lk) {
				slices.Sort(row)
			}
			p.KeyPadding = attn.FromFloats(attn.Bool, flags, d.B, d.Lk)
		})),
		slip("mask-broadcast", "reads another batch's padding: the first's", when(attn.KeyPadding, func(p *attn.Problem, d attn.Dims) {
			p.KeyPadding = p.KeyPadding.Take(0, make([]int, d.B))
		})),
		slip("padding-on-queries", "hides padded queries as well as padded keys", scoring(attn.KeyPadding, func(m *model, k key) float64 {
			k.visible = k.visible && !m.Problem.KeyPadding.Bools()[k.row.B*m.Lk+min(k.row.I, m.Lk-1)]
			return k.masked(m.score(k))
		})),
		slip("padding-on-queries", "applies the key padding to the queries in place of the keys", paddingRows()),
		slip("mask-multiplied", "gives a hidden key the score 0 in place of −∞", hiding(func(*model, key) float64 { return 0 })),
		slip("mask-after-softmax", "masks after the softmax, so hidden keys stay in the denominator", variant{logit: (*model).score, weights: zeroHidden}),
	}
	for _, f := range []attn.Feature{attn.Mask, attn.KeyPadding} {
		slips = append(slips, slip("mask-times-infinity", "converts the mask by multiplying with −∞, and 0·∞ is NaN",
			scoring(f, func(_ *model, k key) float64 { return k.masked(math.NaN()) })))
	}
	for _, fill := range []float64{-1e3, -1e4, -5e4, -65504, -1e5, -1e6, -1e9, -1e10, -1e12} {
		sentence := fmt.Sprintf("hides keys with a finite value, about %g, in place of −∞", fill)
		for _, filled := range []variant{
			hiding(func(*model, key) float64 { return fill }),
			hiding(func(m *model, k key) float64 { return m.score(k) + fill }),
		} {
			zeroed := filled
			zeroed.weights = zeroHidden
			slips = append(slips, slip("mask-finite", sentence, filled), slip("mask-finite", sentence, zeroed))
		}
	}
	for axis, name := range []string{"batch", "head", "query"} {
		slips = append(slips,
			slip("mask-broadcast", fmt.Sprintf("reads another %s's mask: the first's", name), when(attn.Mask, func(p *attn.Problem, _ attn.Dims) { p.Mask = p.Mask.Take(axis, []int{0}) })),
			slip("bias-broadcast", fmt.Sprintf("reads another %s's bias: the first's", name), when(attn.Bias, func(p *attn.Problem, _ attn.Dims) { p.Bias = p.Bias.Take(axis, []int{0}) })))
	}
	for _, wrong := range planeSlips {
		slips = append(slips,
			slip("mask-broadcast", "indexes the mask "+wrong.sentence, when(attn.Mask, func(p *attn.Problem, d attn.Dims) { p.Mask = replane(p.Mask, d, wrong.plane) })),
			slip("bias-broadcast", "indexes the bias "+wrong.sentence, when(attn.Bias, func(p *attn.Problem, d attn.Dims) { p.Bias = replane(p.Bias, d, wrong.plane) })))
	}
	return slips
}

func paddingRows() variant {
	return when(attn.KeyPadding, func(p *attn.Problem, d attn.Dims) {
		if d.Lq == d.Lk && p.Mask == nil {
			p.Mask, p.KeyPadding = invert(p.KeyPadding).Reshape(d.B, 1, d.Lq, 1), nil
		}
	})
}

func invert(t *attn.Tensor) *attn.Tensor {
	return edit.Map(t, func(_ int, x float64) float64 { return 1 - x })
}

// zeroHidden is a softmax whose hidden keys lose their weight only afterwards.
func zeroHidden(m *model, r screen.Row, logits []float64) []float64 {
	weights := softmax(logits, m.sink(r)...)
	for j, k := range m.keys(r) {
		if !k.visible {
			weights[j] = 0
		}
	}
	return weights
}

// hiding is attention with another logit than −∞ for hidden keys.
func hiding(logit func(m *model, k key) float64) variant {
	return scoring("", func(m *model, k key) float64 {
		if k.visible {
			return m.score(k)
		}
		return logit(m, k)
	})
}

// planeSlips are wrong ways to find the [Lq,Lk] plane of batch b and head h in a tensor.
var planeSlips = []struct {
	sentence string
	plane    func(shape []int, d attn.Dims, b, h int) int
}{
	{"by KV head in place of query head", func(s []int, d attn.Dims, b, h int) int { return b%s[0]*s[1] + h/(d.Hq/d.Hkv)%s[1] }},
	{"as if it broadcast along no axis", func(s []int, d attn.Dims, b, h int) int { return (b*d.Hq + h) % (s[0] * s[1]) }},
	{"with the batch and head axes swapped", func(s []int, d attn.Dims, b, h int) int { return (h*d.B + b) % (s[0] * s[1]) }},
	{"by batch alone", func(s []int, _ attn.Dims, b, _ int) int { return b % (s[0] * s[1]) }},
}

func replane(t *attn.Tensor, d attn.Dims, plane func(shape []int, d attn.Dims, b, h int) int) *attn.Tensor {
	s, planes := t.Shape, make([]int, d.B*d.Hq)
	for n := range planes {
		planes[n] = plane(s, d, n/d.Hq, n%d.Hq)
	}
	return t.Reshape(s[0]*s[1], s[2], s[3]).Take(0, planes).Reshape(d.B, d.Hq, s[2], s[3])
}

// transposed swaps the last two axes of a square mask, and leaves any other alone.
func transposed(t *attn.Tensor, d attn.Dims) *attn.Tensor {
	if d.Lq != d.Lk {
		return t
	}
	s := t.Shape
	return attn.BLHD.Arrange(t.Reshape(s[0]*s[1], s[2], s[3], 1)).Reshape(s[0], s[1], s[3], s[2])
}
