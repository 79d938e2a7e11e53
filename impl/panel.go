package impl

import (
	"math/bits"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// span is the keys from lo up to but not including hi.
type span struct{ lo, hi int }

func (s span) len() int         { return s.hi - s.lo }
func (s span) empty() bool      { return s.hi <= s.lo }
func (s span) meet(t span) span { return span{max(s.lo, t.lo), min(s.hi, t.hi)} }

// join is the shortest span that holds both.
func (s span) join(t span) span {
	switch {
	case s.empty():
		return t
	case t.empty():
		return s
	}
	return span{min(s.lo, t.lo), max(s.hi, t.hi)}
}

// panel is up to one query row a lane. Its tiles are as wide as the next power
// of two, and the spare columns repeat the last row.
type panel[F Float] struct {
	rows, width    int
	head, position [lanes]int

	ranges       kernel.Ranges // the keys that each lane's position allows, unless all agree
	reach, inner span          // those that some lane's does, and those that all do

	query buffer[F] // as [worker.project] wants it
	total buffer[F] // [rows][columns]: the output, or dQ, so far
	begun bool      // whether total holds anything

	peak, sum [lanes]F

	// For the backward pass.
	norm, delta               [lanes]F
	dOut, queryRows, dOutRows buffer[F]
}

// placeBlock assigns a block's rows to panels, and returns the keys, among those
// given, that they may see.
func (w *worker[F]) placeBlock(group, block int, keys span) ([]panel[F], span) {
	w.batch, w.kvHead = group/w.Hkv, group%w.Hkv
	keys = w.trimPadding(keys.meet(span{0, w.length()}))
	first := block * w.blockRows
	count := min(w.blockRows, w.groupRows-first)
	panels, reach := w.panels[:ceilDiv(count, lanes)], span{}
	for i := range panels {
		p := &panels[i]
		w.placeRows(p, first+i*lanes, min(lanes, count-i*lanes))
		w.placeRanges(p, keys)
		reach = reach.join(p.reach)
	}
	return panels, reach
}

func (w *worker[F]) trimPadding(keys span) span {
	if w.KeyPadding != nil {
		padding := w.KeyPadding[w.batch*w.Lk:]
		for !keys.empty() && padding[keys.lo] {
			keys.lo++
		}
		for !keys.empty() && padding[keys.hi-1] {
			keys.hi--
		}
	}
	return keys
}

func (w *worker[F]) length() int {
	if w.KVLen != nil {
		return int(w.KVLen[w.batch])
	}
	return w.Lk
}

func (w *worker[F]) placeRows(p *panel[F], first, count int) {
	p.rows, p.width, p.begun = count, 1<<bits.Len(uint(count-1)), false
	firstHead := w.kvHead * w.groupHeads
	position, head := first/w.groupHeads, first%w.groupHeads
	for r := range p.width {
		p.position[r], p.head[r] = position, firstHead+head
		if r+1 < count {
			if head++; head == w.groupHeads {
				position, head = position+1, 0
			}
		}
	}
}

func (w *worker[F]) placeRanges(p *panel[F], keys span) {
	left, right := w.band()
	lo, hi := int64(keys.lo), int64(max(keys.lo, keys.hi))
	rangeAt := func(position int) span {
		return span{int(min(max(int64(position)+left, lo), hi)), int(min(max(int64(position)+right+1, lo), hi))}
	}
	// Both ends rise with the position, so the first and last rows bound the rest.
	first, last := rangeAt(p.position[0]), rangeAt(p.position[p.rows-1])
	p.reach, p.inner = span{first.lo, last.hi}, span{last.lo, first.hi}
	for lane := 0; lane < lanes && first != last; lane++ {
		s := rangeAt(p.position[lane&(p.width-1)])
		p.ranges.Lo[lane], p.ranges.Hi[lane] = int32(s.lo), int32(s.hi)
	}
}

// band is the first and the last key that query row 0 may see, before clamping.
func (w *worker[F]) band() (first, last int64) {
	const unbounded = 1 << 40
	var diagonal int64
	if w.QOffset != nil {
		diagonal = int64(w.QOffset[w.batch])
	} else if w.Align == attn.BottomRight {
		diagonal = int64(w.length() - w.Lq)
	}
	left, right := int64(unbounded), int64(unbounded)
	if w.Window != nil && w.Window[0] >= 0 {
		left = min(left, int64(w.Window[0]))
	}
	if w.Causal {
		right = 0
	} else if w.Window != nil && w.Window[1] >= 0 {
		right = min(right, int64(w.Window[1]))
	}
	return diagonal - left, diagonal + right
}

// rowStarts is where each column's row lies in an array, from the given key on.
func (w *worker[F]) rowStarts(p *panel[F], s strides, key int) []int {
	starts, base := w.starts[:p.width], w.batch*s.batch+key*s.column
	for r := range starts {
		starts[r] = base + p.head[r]*s.head + p.position[r]*s.row
	}
	return starts
}
