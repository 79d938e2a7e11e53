package judge

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simd"
)

// estimate is a row as matrix products alone give it: its value, and a floor under its budgets.
type estimate struct {
	screen.Row
	keys       int
	top, total float64 // the largest score, and Σexp(s − top)
	out, mass  []float64
	nonzero    []int // the keys with a value in each column
	floor      budget.Floor
	// usable is false for a row that needs its full budget: an empty one, or one with wild scores.
	usable bool
}

// floorAt is at most the budget of column c.
func (e *estimate) floorAt(c int) float64 {
	return e.floor.Element(e.out[c], e.mass[c], 1-float64(e.nonzero[c])/e.total)
}

// bulkScratch is the memory of [head.estimateRows].
type bulkScratch struct {
	packedK, packedV             simd.Packed // Kᵀ, and V beside |V|
	queryRows, scores, estimates simd.Rows
}

// So many rows share one pass over K and V.
const rowsAtOnce = 16

// suitsBulk reports whether matrix products are worth setting up for the problem.
func (t *trial) suitsBulk() bool {
	return t.Problem.DOut == nil && t.keep == nil && t.Hq/t.Hkv*t.Lq*t.Lk >= 32
}

// estimateRows visits every row that reads the KV head. An estimate lasts for the call.
func (h *head) estimateRows(visit func(*estimate)) {
	h.pack()
	group := len(h.queries)
	block := make([]estimate, rowsAtOnce)
	for first := 0; first < group*h.Lq; first += rowsAtOnce {
		block = block[:min(rowsAtOnce, group*h.Lq-first)]
		span := simd.Range{First: h.k.Rows}
		h.queryRows.Reset(len(block), h.D)
		for n := range block {
			r := screen.Row{B: h.batch, H: h.kvHead*group + (first+n)%group, I: (first + n) / group}
			block[n] = estimate{Row: r, nonzero: h.nonzero}
			floats.ScaleTo(h.queryRows.Row(n)[:h.D], h.Scale, h.queries[r.H%group].Row(r.I))
			span.Cover(h.Span(r))
		}
		if span.First < span.End && !h.nonFinite {
			h.estimateBlock(block, span)
		}
		for n := range block {
			visit(&block[n])
		}
	}
}

// pack prepares K and V for matrix products, once.
func (h *head) pack() {
	if h.nonzero != nil {
		return
	}
	h.nonzero = make([]int, h.Dv)
	h.packedK.Reset(h.D, h.k.Rows)
	h.packedV.Reset(h.k.Rows, 2*simd.Pad(h.Dv))
	for j := range h.k.Rows {
		key, sizes := h.k.Row(j), h.absV[j*h.Dv:][:h.Dv]
		h.packedK.SetColumn(j, key)
		h.packedV.SetRow(j, 0, h.v.Row(j))
		h.packedV.SetRow(j, simd.Pad(h.Dv), sizes)
		h.longestKey = max(h.longestKey, screen.Norm(key))
		for c, size := range sizes {
			if size != 0 {
				h.nonzero[c]++
			}
		}
	}
}

func (h *head) estimateBlock(block []estimate, span simd.Range) {
	width := simd.Pad(h.Dv)
	h.scores.Reset(len(block), span.End-span.First)
	simd.AddProduct(h.scores, h.queryRows, &h.packedK, simd.Range{End: h.D}, span)
	for n := range block {
		e, q := &block[n], h.queryRows.Row(n)
		reach := screen.Norm(q) * h.longestKey
		e.usable = h.Model.KeepsScores(h.D, reach) && h.exponentiate(e, h.scores.Row(n), span.First) &&
			h.Model.KeepsScores(h.D, reach+math.Abs(e.top))
	}
	h.estimates.Reset(len(block), 2*width)
	simd.AddProduct(h.estimates, h.scores, &h.packedV, span, simd.Range{End: 2 * width})
	for n := range block {
		if e, sums := &block[n], h.estimates.Row(n); e.usable {
			floats.Scale(1/e.total, sums)
			e.out, e.mass, e.floor = sums[:h.Dv], sums[width:][:h.Dv], h.Model.Floor(e.keys, e.top, e.total)
		}
	}
}

// exponentiate turns a row's scaled products, which start at key offset, into weights
// that are not yet normalised. It reports whether the row sees a key.
func (h *head) exponentiate(e *estimate, scores []float64, offset int) bool {
	p, next := h.Problem, 0
	hideUpTo := func(end int) {
		for ; next < end; next++ {
			scores[next] = math.Inf(-1)
		}
	}
	if p.Mask != nil || p.KeyPadding != nil || p.Bias != nil || p.Softcap > 0 {
		for j, bias := range h.Keys(e.Row) {
			if hideUpTo(j - offset); p.Softcap > 0 {
				scores[next] = p.Softcap * math.Tanh(scores[next]/p.Softcap)
			}
			scores[next] += bias
			next++
			e.keys++
		}
	} else if first, end := h.Span(e.Row); first < end {
		hideUpTo(first - offset)
		next, e.keys = end-offset, end-first
	}
	if e.keys == 0 {
		return false
	}
	hideUpTo(len(scores))
	sink := math.Inf(-1)
	if h.sinks != nil {
		sink = h.sinks[e.H]
	}
	e.top = max(simd.Max(scores), sink)
	e.total = simd.Exp(scores, e.top) + math.Exp(sink-e.top)
	return true
}

// shortlist holds what the floors did not settle, each with its error over its floor.
type shortlist[T any] struct {
	limit   float64
	open    []ranked[T]
	loosest *ranked[T] // of the rest
}

type ranked[T any] struct {
	item  T
	ratio float64
}

// settles reports whether a ratio shows the item right, and else lists it.
func (s *shortlist[T]) settles(item T, ratio float64) bool {
	if ratio > s.limit {
		s.open = append(s.open, ranked[T]{item, ratio})
		return false
	}
	if s.loosest == nil || ratio > s.loosest.ratio {
		s.loosest = &ranked[T]{item, ratio}
	}
	return true
}

// judge takes the open items a few at a time, the worst first, until one is wrong.
// The loosest of the rest gives a sample of the true ratios, and an element to audit, if it is
// near its floor or a sample is wanted in any case.
func (s *shortlist[T]) judge(t *trial, all ledgers, wantsSample bool, inFull func(ledgers, []T)) {
	slices.SortStableFunc(s.open, func(a, b ranked[T]) int { return cmp.Compare(b.ratio, a.ratio) })
	for rest, size := s.open, 8; len(rest) > 0 && !all.foundWrong(); size *= 4 {
		items := make([]T, min(size, len(rest)))
		for i := range items {
			items[i] = rest[i].item
		}
		inFull(all, items)
		rest = rest[len(items):]
	}
	if s.loosest != nil && (wantsSample || s.loosest.ratio > s.limit/2) && !all.foundWrong() {
		again := t.newLedgers()
		inFull(again, []T{s.loosest.item})
		for _, l := range again {
			l.elements, l.informative, l.vacuous = 0, 0, 0
		}
		all.merge(again)
	}
}

// overFloor is an element's error over its floor, or +Inf if that floor proves nothing.
func (t *trial) overFloor(got, want, floor, mass float64, n int) float64 {
	if ratio := math.Abs(got-want) / floor; ratio >= 0 && !t.Model.Vacuous(floor, mass, n) {
		return ratio
	}
	return math.Inf(1)
}
