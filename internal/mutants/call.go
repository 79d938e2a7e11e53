package mutants

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// A position names a query: its batch, head and row, and its place among all queries.
type position struct{ b, h, i, index int }

func (c *call) positions(yield func(position) bool) {
	for index := range c.B * c.Hq * c.Lq {
		if !yield(position{index / c.Lq / c.Hq, index / c.Lq % c.Hq, index % c.Lq, index}) {
			return
		}
	}
}

func (c *call) group() int { return c.Hq / c.Hkv }

// kvHead counts the KV heads of earlier batches too.
func (c *call) kvHead(at position) int { return at.b*c.Hkv + at.h/c.group() }

func (c *call) scale() float64 {
	if c.Scale != nil {
		return *c.Scale
	}
	return 1 / math.Sqrt(float64(c.D))
}

func (c *call) length(batch int) int {
	if c.KVLen != nil {
		return int(c.KVLen.Int32s()[batch])
	}
	return c.Lk
}

func (c *call) offset(batch int) int {
	switch {
	case c.QOffset != nil:
		return int(c.QOffset.Int32s()[batch])
	case c.Align == attn.BottomRight:
		return c.length(batch) - c.Lq
	}
	return 0
}

// band is the keys that the length, the diagonal and the window let a row see.
func (c *call) band(at position) span {
	keys, diagonal := span{0, c.length(at.b)}, at.i+c.offset(at.b)
	if c.Causal {
		keys.hi = min(keys.hi, diagonal+1)
	}
	if c.Window != nil && c.Window[0] >= 0 {
		keys.lo = max(0, diagonal-c.Window[0])
	}
	if c.Window != nil && c.Window[1] >= 0 {
		keys.hi = min(keys.hi, diagonal+c.Window[1]+1)
	}
	if keys.lo >= keys.hi {
		return span{}
	}
	return keys
}

func (c *call) emptyRows() (empty []position) {
	r := newRow(c)
	for at := range c.positions {
		if r.moveTo(at); !slices.Contains(r.visible, true) {
			empty = append(empty, at)
		}
	}
	return empty
}

// The remaining methods are changes to a call, for [solver.given].

func (c *call) multiplyScale(factor float64) { c.Scale = new(c.scale() * factor) }

func (c *call) shiftDiagonal(keys int) {
	offsets := make([]int32, c.B)
	for b := range offsets {
		offsets[b] = int32(c.offset(b) + keys)
	}
	c.QOffset = attn.FromInt32s(offsets, c.B)
}

// resizeWindow changes one side of the window, unless it is unbounded.
func (c *call) resizeWindow(side int, resize func(keys int) int) {
	if c.Window != nil && c.Window[side] >= 0 {
		c.Window = new(*c.Window)
		c.Window[side] = resize(c.Window[side])
	}
}

// remask replaces each Lq×Lk plane of the mask. No mask counts as all true.
func (c *call) remask(visible func(old func(i, j int) bool, i, j int) bool) {
	old := c.Mask
	if old == nil {
		old = attn.FromBools([]bool{true}, 1, 1, 1, 1)
	}
	s := old.Shape
	mask := make([]bool, 0, s[0]*s[1]*c.Lq*c.Lk)
	for plane := range slices.Chunk(old.Bools(), s[2]*s[3]) {
		read := func(i, j int) bool { return plane[min(i, s[2]-1)*s[3]+min(j, s[3]-1)] }
		for i := range c.Lq {
			for j := range c.Lk {
				mask = append(mask, visible(read, i, j))
			}
		}
	}
	c.Mask = attn.FromBools(mask, s[0], s[1], c.Lq, c.Lk)
}

// hide hides key j from row i in every batch and head.
func (c *call) hide(hidden func(i, j int) bool) {
	c.remask(func(old func(i, j int) bool, i, j int) bool { return !hidden(i, j) && old(i, j) })
}

// replaceCausal lets row i see up to the key that last gives it.
func (c *call) replaceCausal(last func(i int) int) {
	limits := tabulate(c.Lq, last)
	c.Causal = false
	c.hide(func(i, j int) bool { return j > limits[i] })
}

// takeKeys makes count keys, of which key j is a copy of key from(j).
func (c *call) takeKeys(count int, from func(j int) int) {
	keys := tabulate(count, from)
	c.K, c.V = c.K.Take(2, keys), c.V.Take(2, keys)
}

// mapHeads makes query head h read KV head from(h).
func (c *call) mapHeads(from func(h int) int) {
	heads := tabulate(c.Hq, from)
	c.K, c.V = c.K.Take(1, heads), c.V.Take(1, heads)
}

// padQueries applies the key padding to the rows of a square problem instead.
func (c *call) padQueries() {
	c.Mask, c.KeyPadding = inverted(c.KeyPadding).Reshape(c.B, 1, c.Lq, 1), nil
}

// gatherPages copies a paged cache into contiguous keys and values.
func (c *call) gatherPages() {
	if c.BlockTable == nil {
		return
	}
	table := c.BlockTable.Int32s()
	gather := func(pool *attn.Tensor) *attn.Tensor {
		pages := pool.Take(0, tabulate(len(table), func(n int) int { return int(table[n]) }))
		return swapAxes(swapAxes(pages).Reshape(c.B, c.Lk, c.Hkv, pool.Shape[3]))
	}
	c.K, c.V, c.BlockTable = gather(c.K), gather(c.V), nil
}
