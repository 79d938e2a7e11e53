package diagnose

import (
	"math/bits"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

func layoutSlips() []hypothesis {
	pairing := func(f attn.Feature, kvHead func(d attn.Dims, h int) int) variant {
		return when(f, func(p *attn.Problem, d attn.Dims) {
			kvHeads := make([]int, d.Hq)
			for h := range kvHeads {
				kvHeads[h] = kvHead(d, h)
			}
			*p = *edit.Heads(p, edit.Range(0, d.Hq), kvHeads)
		})
	}
	firstBatch := func(tensors func(p *attn.Problem) []**attn.Tensor) variant {
		return when("", func(p *attn.Problem, d attn.Dims) {
			*p = *edit.Unpage(p)
			for _, t := range tensors(p) {
				*t = (*t).Take(0, make([]int, d.B))
			}
		})
	}
	return []hypothesis{
		slip("gqa-tiled", "pairs query head h with KV head h mod Hkv, in place of h / (Hq/Hkv)", pairing(attn.GQA, func(d attn.Dims, h int) int { return h % d.Hkv })),
		slip("head-mapping", "pairs every query head with the first KV head", pairing("", func(attn.Dims, int) int { return 0 })),
		slip("head-mapping", "pairs query head h with KV head h / Hkv, in place of h / (Hq/Hkv)", pairing(attn.GQA, func(d attn.Dims, h int) int { return min(h/d.Hkv, d.Hkv-1) })),
		slip("head-mapping", "finds the KV head by a shift, which divides only by powers of two", pairing(attn.GQA, func(d attn.Dims, h int) int {
			return min(h>>(bits.Len(uint(d.Hq/d.Hkv))-1), d.Hkv-1)
		})).as(special),
		slip("rows-repeated", "every position holds the last one's output", variant{source: func(d attn.Dims, at int) int { return at + (d.Lq-1-at/d.Dv%d.Lq)*d.Dv }}),
		slip("rows-repeated", "every position holds the first one's output", variant{source: func(d attn.Dims, at int) int { return at - at/d.Dv%d.Lq*d.Dv }}),
		slip("batch-mapping", "reads the first batch's keys and values in every batch", firstBatch(func(p *attn.Problem) []**attn.Tensor { return []**attn.Tensor{&p.K, &p.V} })),
		slip("batch-mapping", "reads the first batch's keys in every batch", firstBatch(func(p *attn.Problem) []**attn.Tensor { return []**attn.Tensor{&p.K} })),
		slip("batch-mapping", "reads the first batch's values in every batch", firstBatch(func(p *attn.Problem) []**attn.Tensor { return []**attn.Tensor{&p.V} })),
		slip("heads-merged-wrong", "stores the output with heads and positions swapped", variant{source: func(d attn.Dims, at int) int {
			n := at / d.Dv % (d.Hq * d.Lq)
			return at + (n%d.Hq*d.Lq+n/d.Hq-n)*d.Dv
		}}),
		slip("heads-merged-wrong", "merges the heads by a reshape with no transpose", variant{source: func(d attn.Dims, at int) int {
			n := at / d.Dv % (d.Hq * d.Lq)
			return at + (n%d.Lq*d.Hq+n/d.Lq-n)*d.Dv
		}}),
		slip("heads-merged-wrong", "puts the heads in reverse order", variant{source: func(d attn.Dims, at int) int {
			return at + (d.Hq-1-2*(at/(d.Lq*d.Dv)%d.Hq))*d.Lq*d.Dv
		}}),
		slip("heads-merged-wrong", "interleaves the heads' channels when merging them", variant{source: interleaved}),
		slip("block-table-ignored", "reads the pages in pool order, not through the block table", when(attn.BlockTable, func(p *attn.Problem, _ attn.Dims) {
			p.BlockTable = edit.Map(p.BlockTable, func(at int, _ float64) float64 { return float64(at % p.K.Shape[0]) })
		})),
	}
}

func layerSlips() []hypothesis {
	layer := func(change func(p *attn.Problem, width int)) variant {
		return variant{rewrite: func(p *attn.Problem) *attn.Problem {
			if !p.IsLayer() {
				return nil
			}
			return edit.With(p, func(p *attn.Problem) { change(p, p.X.Shape[2]) })
		}}
	}
	// splitting says which row of w_qkv gives channel c of head h, in Q, K or V.
	splitting := func(row func(d attn.Dims, part, h, c int) int) variant {
		return layer(func(p *attn.Problem, width int) {
			d, rows := p.Dims(), make([]int, 3*width)
			for n := range rows {
				rows[n] = row(d, n/width, n%width/d.D, n%d.D)
			}
			p.WQKV = p.WQKV.Take(0, rows)
		})
	}
	ordered := func(order ...int) variant {
		return splitting(func(d attn.Dims, part, h, c int) int { return (order[part]*d.Hq+h)*d.D + c })
	}
	strided := splitting(func(d attn.Dims, part, h, c int) int { return part*d.Hq*d.D + c*d.Hq + h })
	stridedBothWays := strided
	stridedBothWays.source = interleaved
	unswapped := layer(func(*attn.Problem, int) {})
	unswapped.inner = when("", func(p *attn.Problem, _ attn.Dims) {
		for _, t := range []**attn.Tensor{&p.Q, &p.K, &p.V} {
			*t = attn.BLHD.Arrange(*t).Reshape((*t).Shape...)
		}
	}).inner
	return []hypothesis{
		slip("out-projection-missing", "skips the output projection", layer(func(p *attn.Problem, width int) {
			p.WOut = edit.Map(p.WOut, func(at int, _ float64) float64 { return float64(1 - min(1, at%(width+1))) })
		})),
		slip("out-projection-transposed", "multiplies by w_out in place of its transpose", layer(func(p *attn.Problem, width int) {
			p.WOut = attn.FromFloats(attn.F64, screen.Flatten(p.WOut).Transposed().Val, width, width)
		})),
		slip("qkv-split", "takes the projections in the order K, Q, V", ordered(1, 0, 2)),
		slip("qkv-split", "takes the projections in the order Q, V, K", ordered(0, 2, 1)),
		slip("qkv-split", "reads w_qkv head by head, as Q, K, V for each", splitting(func(d attn.Dims, part, h, c int) int { return (3*h+part)*d.D + c })),
		slip("qkv-split", "reads w_qkv with Q, K and V interleaved", splitting(func(d attn.Dims, part, h, c int) int { return 3*(h*d.D+c) + part })),
		slip("head-split", "splits the heads by stride in place of contiguous runs", strided),
		slip("head-split", "splits and merges the heads by stride in place of contiguous runs", stridedBothWays),
		slip("head-split", "splits the heads by a reshape with no transpose", unswapped),
	}
}

// interleaved is the source of an output whose heads take turns, a channel each.
func interleaved(d attn.Dims, at int) int {
	h, c := at/(d.Lq*d.Dv)%d.Hq, at%d.Dv
	column := h*d.Dv + c
	return at + (column%d.Hq-h)*d.Lq*d.Dv + column/d.Hq - c
}
