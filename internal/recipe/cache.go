package recipe

import (
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
)

// Stale is what a cache holds past its length and in unused pages.
type Stale string

// The contents.
const (
	LoudSlots Stale = ""
	NaNSlots  Stale = "nan"
)

// fillPositions draws lengths that end inside a page, on its edge and at the very
// end, and offsets that keep the queries within them.
func (m *Maker) fillPositions(p *attn.Problem) {
	lengths, offsets := make([]int32, m.B), make([]int32, m.B)
	for b := range m.B {
		length := m.Lk
		if shortest := min(m.Lq, (m.Lk+1)/2); m.Lengths && b%3 != 1 {
			length = shortest + m.Below(m.Lk-shortest)
		}
		if m.Page > 0 && b%3 == 2 {
			length = (length + m.Page - 1) / m.Page * m.Page
		}
		if m.Lengths && m.WantsEmptyRows && b == 0 {
			length = 0
		}
		lengths[b], offsets[b] = int32(length), int32(m.Below(max(length-m.Lq, length/2)+1))
	}
	if m.Lengths {
		p.KVLen = attn.FromInt32s(lengths, m.B)
	}
	if m.Offsets {
		p.QOffset = attn.FromInt32s(offsets, m.B)
	}
}

// finishCache fills the slots past the length, and deals the cache out into pages.
func (m *Maker) finishCache(from *attn.Problem) *attn.Problem {
	p, d := *from, from.Dims()
	stale := func(loud float64) float64 {
		if m.Stale == NaNSlots {
			return math.NaN()
		}
		return loud * m.Normal()
	}
	spoil := func(t *attn.Tensor, loud float64) *attn.Tensor {
		return edit.Map(t, func(at int, x float64) float64 {
			if key := at / t.Shape[3]; key%d.Lk >= int(p.KVLen.Int32s()[key/(d.Lk*d.Hkv)]) {
				return stale(loud)
			}
			return x
		})
	}
	p.K, p.V = spoil(p.K, 4), spoil(p.V, 1024)
	if m.Page == 0 || d.Lk%m.Page != 0 {
		return &p
	}

	pages := d.Lk / m.Page
	pool := m.Permutation(d.B*pages + 2)
	deal := func(t *attn.Tensor, loud float64) *attn.Tensor {
		run, from := m.Page*t.Shape[3], t.Float64s()
		to := make([]float64, len(pool)*d.Hkv*run)
		for at := range to {
			to[at] = stale(loud)
		}
		for n := range d.B * d.Hkv * pages {
			b, h, page := n/(d.Hkv*pages), n/pages%d.Hkv, n%pages
			copy(to[(pool[b*pages+page]*d.Hkv+h)*run:], from[n*run:(n+1)*run])
		}
		return attn.FromFloats(t.DType, to, len(pool), d.Hkv, m.Page, t.Shape[3])
	}
	p.K, p.V, p.BlockTable = deal(p.K, 4), deal(p.V, 1024), attn.Zeros(attn.I32, d.B, pages)
	for at := range d.B * pages {
		p.BlockTable.Int32s()[at] = int32(pool[at])
	}
	return &p
}
