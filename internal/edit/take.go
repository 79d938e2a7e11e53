// Package edit derives one problem from another. Properties use it to build related
// calls, and the shrinker to cut a case down. No function changes its argument.
package edit

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Range lists first, first+1, …, end−1.
func Range(first, end int) []int {
	positions := make([]int, 0, max(0, end-first))
	for i := first; i < end; i++ {
		positions = append(positions, i)
	}
	return positions
}

// Cycle lists 0 … period−1 over and over, n positions in all.
func Cycle(period, n int) []int {
	positions := make([]int, n)
	for i := range positions {
		positions[i] = i % period
	}
	return positions
}

// take cuts one axis of each tensor that is present.
func take(axis int, positions []int, tensors ...**attn.Tensor) {
	for _, t := range tensors {
		if *t != nil {
			*t = (*t).Take(axis, positions)
		}
	}
}

// takeScores cuts one axis of the mask and bias, where they do not broadcast along it.
func takeScores(p *attn.Problem, axis int, positions []int) {
	for _, t := range []**attn.Tensor{&p.Mask, &p.Bias} {
		if *t != nil && (*t).Shape[axis] > 1 {
			take(axis, positions, t)
		}
	}
}

// Batches keeps the given batches.
func Batches(from *attn.Problem, positions []int) *attn.Problem {
	p := *from
	take(0, positions, &p.Q, &p.X, &p.KeyPadding, &p.QOffset, &p.KVLen, &p.BlockTable, &p.DOut)
	if p.BlockTable == nil {
		take(0, positions, &p.K, &p.V)
	}
	takeScores(&p, 0, positions)
	return &p
}

// Heads keeps the given query heads and KV heads.
func Heads(from *attn.Problem, queryHeads, kvHeads []int) *attn.Problem {
	p := *from
	if p.IsLayer() {
		return layerColumns(from, queryHeads, Range(0, p.Dims().D))
	}
	take(1, queryHeads, &p.Q, &p.DOut)
	take(1, kvHeads, &p.K, &p.V)
	take(0, queryHeads, &p.Sinks)
	takeScores(&p, 1, queryHeads)
	return &p
}

// Groups keeps the given KV heads, and the given members of each one's group.
func Groups(from *attn.Problem, kvHeads, members []int) *attn.Problem {
	d := from.Dims()
	return Heads(from, grid(kvHeads, d.Hq/d.Hkv, members), kvHeads)
}

// RepeatKV gives each query head its own copy of its KV head.
func RepeatKV(from *attn.Problem) *attn.Problem {
	d := from.Dims()
	kvHeads := Range(0, d.Hq)
	for h := range kvHeads {
		kvHeads[h] /= d.Hq / d.Hkv
	}
	return Heads(from, Range(0, d.Hq), kvHeads)
}

// Rows keeps the given queries of an attention problem.
func Rows(from *attn.Problem, positions []int) *attn.Problem {
	p := *from
	take(2, positions, &p.Q, &p.DOut)
	takeScores(&p, 2, positions)
	return &p
}

// Keys keeps the given keys of an attention problem, out of their pages.
func Keys(from *attn.Problem, positions []int) *attn.Problem {
	p := *Unpage(from)
	take(2, positions, &p.K, &p.V)
	take(1, positions, &p.KeyPadding)
	takeScores(&p, 3, positions)
	p.KVLen, p.QOffset = countBelow(p.KVLen, positions), countBelow(p.QOffset, positions)
	return &p
}

func countBelow(limits *attn.Tensor, positions []int) *attn.Tensor {
	if limits == nil {
		return nil
	}
	counts := make([]int32, limits.Len())
	for b, limit := range limits.Int32s() {
		for _, j := range positions {
			if j < int(limit) {
				counts[b]++
			}
		}
	}
	return attn.FromInt32s(counts, len(counts))
}

// Tokens keeps the given positions of a square problem, as queries and as keys.
func Tokens(from *attn.Problem, positions []int) *attn.Problem {
	if !from.IsLayer() {
		return Keys(Rows(from, positions), positions)
	}
	p := *from
	take(1, positions, &p.X, &p.KeyPadding, &p.DOut)
	return &p
}

// Channels keeps the given channels of q and k, and of v and the output.
// A layer has one set, the first.
func Channels(from *attn.Problem, ofKeys, ofValues []int) *attn.Problem {
	p := *from
	if p.IsLayer() {
		return layerColumns(from, Range(0, p.Heads), ofKeys)
	}
	take(3, ofKeys, &p.Q, &p.K)
	take(3, ofValues, &p.V, &p.DOut)
	return &p
}

func layerColumns(from *attn.Problem, heads, channels []int) *attn.Problem {
	p, d := *from, from.Dims()
	columns := grid(heads, d.D, channels)
	p.Heads = len(heads)
	take(2, columns, &p.X, &p.DOut)
	take(1, columns, &p.WQKV, &p.WOut)
	take(0, columns, &p.WOut)
	take(0, grid(Range(0, 3), d.Hq*d.D, columns), &p.WQKV)
	return &p
}

// grid lists outer·stride + inner for every pair.
func grid(outer []int, stride int, inner []int) []int {
	var positions []int
	for _, o := range outer {
		for _, i := range inner {
			positions = append(positions, o*stride+i)
		}
	}
	return positions
}

// Expand writes out every broadcast axis of a mask or bias.
func Expand(t *attn.Tensor, d attn.Dims) *attn.Tensor {
	if t == nil {
		return nil
	}
	for axis, size := range slices.Backward([]int{d.B, d.Hq, d.Lq, d.Lk}) {
		if t.Shape[axis] != size {
			t = t.Take(axis, make([]int, size))
		}
	}
	return t
}

// UsedPages drops the pages of a block table that lie past every batch's length.
func UsedPages(from *attn.Problem) *attn.Problem {
	if from.BlockTable == nil {
		return from
	}
	p, slots := *from, from.K.Shape[2]
	pages := max(1, (int(slices.Max(p.KVLen.Int32s()))+slots-1)/slots)
	p.BlockTable = p.BlockTable.Take(1, Range(0, pages))
	take(1, Range(0, pages*slots), &p.KeyPadding)
	takeScores(&p, 3, Range(0, pages*slots))
	return &p
}

// Unpage gathers a paged cache into plain K and V.
func Unpage(from *attn.Problem) *attn.Problem {
	if from.BlockTable == nil {
		return from
	}
	p, d := *from, from.Dims()
	table, pages := p.BlockTable.Int32s(), p.BlockTable.Shape[1]
	var order []int
	for n := range d.B * d.Hkv * pages {
		b, h, page := n/(d.Hkv*pages), n/pages%d.Hkv, n%pages
		order = append(order, int(table[b*pages+page])*d.Hkv+h)
	}
	gather := func(t *attn.Tensor) *attn.Tensor {
		return t.Reshape(t.Shape[0]*d.Hkv, t.Shape[2]*t.Shape[3]).Take(0, order).Reshape(d.B, d.Hkv, d.Lk, t.Shape[3])
	}
	p.K, p.V, p.BlockTable = gather(p.K), gather(p.V), nil
	return &p
}
