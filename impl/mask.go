package impl

import (
	"bytes"
	"math"
	"unsafe"
)

// visibleKeys narrows a tile to the keys that some row of the panel may see.
func (w *worker[F]) visibleKeys(p *panel[F], tile span) span {
	keys := tile.meet(p.reach)
	if keys.empty() || w.Mask.Data == nil || w.maskAt.column == 0 {
		return keys
	}
	first, end := keys.len(), 0
	for _, start := range w.rowStarts(p, w.maskAt, keys.lo) {
		row := asBytes(w.Mask.Data[start:][:keys.len()])
		j := bytes.IndexByte(row, 1)
		if j < 0 {
			continue
		}
		first = min(first, j)
		if bytes.IndexByte(row[end:], 1) >= 0 {
			end = bytes.LastIndexByte(row, 1) + 1
		}
		if first == 0 && end == keys.len() {
			break
		}
	}
	return span{keys.lo + first, keys.lo + end}
}

func (w *worker[F]) hideMasked(tile []F, p *panel[F], keys span) {
	starts, n := w.rowStarts(p, w.maskAt, keys.lo), keys.len()
	if w.maskAt.column == 0 {
		w.hideWholeRows(tile, starts)
		return
	}
	if w.allVisible(starts, n) {
		return
	}
	staged, addend := w.staged.take(p.width*n), w.addend.take(len(tile))
	for r, start := range starts {
		w.kernels.MaskBias(staged[r*n:], w.Mask.Data[start:][:n])
	}
	w.kernels.Interleave(addend, staged, w.evenStarts(p.width, n), n, 1)
	w.kernels.AddBias(tile, addend)
}

func (w *worker[F]) allVisible(starts []int, n int) bool {
	for _, start := range starts {
		if bytes.IndexByte(asBytes(w.Mask.Data[start:][:n]), 0) >= 0 {
			return false
		}
	}
	return true
}

func (w *worker[F]) hideWholeRows(tile []F, starts []int) {
	for r, start := range starts {
		for i := r; i < len(tile) && !w.Mask.Data[start]; i += len(starts) {
			tile[i] = F(math.Inf(-1))
		}
	}
}

func (w *worker[F]) hidePadding(tile []F, p *panel[F], keys span) {
	for j, padded := range w.KeyPadding[w.batch*w.Lk:][keys.lo:keys.hi] {
		if padded {
			fill(tile[j*p.width:][:p.width], F(math.Inf(-1)))
		}
	}
}

// hideOutOfRange applies the causal and window edges, to just the keys they cross.
func (w *worker[F]) hideOutOfRange(tile []F, p *panel[F], keys span) {
	for _, edge := range [...]span{{keys.lo, p.inner.lo}, {p.inner.hi, keys.hi}} {
		if edge = edge.meet(keys); !edge.empty() {
			from := (edge.lo - keys.lo) * p.width / lanes * lanes
			w.kernels.Clip(tile[from:p.tileLen(edge.hi-keys.lo)], p.width, keys.lo+from/p.width, &p.ranges)
		}
	}
}

func asBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}
