package oracle

import (
	"sync/atomic"

	"github.com/attnconform/attnconform/attn"
)

// queryIndex is the place of a row among the rows of q.
func (a *attention) queryIndex(row Row) int { return (row.B*a.dims.Hq+row.H)*a.dims.Lq + row.I }

// keyIndex is the place, among the rows of k and v, of the row's key j.
func (a *attention) keyIndex(row Row, j int) int {
	d := a.dims
	head := row.H / (d.Hq / d.Hkv)
	if a.BlockTable == nil {
		return (row.B*d.Hkv+head)*d.Lk + j
	}
	pages, slots := a.BlockTable.Shape[1], a.K.Shape[2]
	page := int(a.BlockTable.Int32s()[row.B*pages+j/slots])
	return (page*d.Hkv+head)*slots + j%slots
}

// rowAt is the inverse of queryIndex, for the given number of heads.
func (a *attention) rowAt(index, heads int) Row {
	return Row{B: index / a.dims.Lq / heads, H: index / a.dims.Lq % heads, I: index % a.dims.Lq}
}

// broadcast reads an axis that has either every position or one for all of them.
func broadcast[T any](axis []T, i int) T { return axis[i%len(axis)] }

// broadcastIndex is the place of a row among the rows of a mask or bias.
func broadcastIndex(t *attn.Tensor, row Row) int {
	s := t.Shape
	return (row.B%s[0]*s[1]+row.H%s[1])*s[2] + row.I%s[2]
}

func broadcastRow(t *attn.Tensor, row Row) *attn.Tensor { return rowOf(t, broadcastIndex(t, row)) }

// rowOf returns one run of the last axis, without copying it.
func rowOf(t *attn.Tensor, index int) *attn.Tensor {
	width := t.Shape[len(t.Shape)-1:]
	size := width[0] * t.DType.Size()
	return &attn.Tensor{DType: t.DType, Shape: width, Data: t.Data[index*size:][:size]}
}

// A matrix makes each of its rows on demand, so that unread rows cost nothing.
type matrix struct {
	compute func(index int) *vector
	cache   []atomic.Pointer[vector]
	room    atomic.Int64 // how many more limbs may be cached
}

// cachedLimbs keeps a matrix's cache to about 64 MiB.
const cachedLimbs = 3 << 20

func newMatrix(rows int, compute func(index int) *vector) *matrix {
	m := &matrix{compute: compute, cache: make([]atomic.Pointer[vector], rows)}
	m.room.Store(cachedLimbs)
	return m
}

func matrixOf(t *attn.Tensor) *matrix {
	return newMatrix(t.Len()/t.Shape[len(t.Shape)-1], func(index int) *vector {
		return vectorOfFloats(rowOf(t, index).Float64s())
	})
}

func (m *matrix) row(index int) *vector {
	v := m.cache[index].Load()
	if v == nil {
		v = m.compute(index)
		if m.room.Add(-int64(len(v.planes)*len(v.planes[0]))) >= 0 {
			m.cache[index].Store(v)
		}
	}
	return v
}
