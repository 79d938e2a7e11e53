package judge

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

// head is the float64 screen over one KV head and the query heads that read it.
type head struct {
	*trial
	*scratch
	batch, kvHead int

	queries    []screen.Matrix // one for each head of the group
	k, v       screen.Matrix
	finiteV    []float64 // v with zeros for NaN and infinities, which a hidden key's zero weight would spread
	maxK       float64
	longestKey float64
	nonzero    []int     // the keys with a value in each column
	maxV       []float64 // by column, gain included

	// nonFinite is set when any operand holds NaN or an infinity, and hasNonFiniteKeys when
	// one that rows share does: with hasNonFiniteScores, one other than V.
	nonFinite, hasNonFiniteKeys, hasNonFiniteScores bool

	second *secondTest // of its output; nil where that would add nothing

	// The row that was last weighed.
	q         screen.Matrix
	row       budget.Row
	out, mass []float64
	// hiddenMayOverflow is set when a hidden score may overflow, which turns an added mask into NaN.
	hiddenMayOverflow bool
}

// scratch is the memory of a head that grows with its keys, kept for the next one.
type scratch struct {
	bulkScratch
	visible           []budget.Key
	absQ, absK, absV  []float64
	dots, absDots     []float64
	kSizes            []size
	column, columnErr []float64
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// size sums up the magnitudes in a row of q or k, errors included.
type size struct {
	norm    float64
	nonzero int
}

func measure(magnitudes []float64, m screen.Matrix, i int) (s size) {
	for c, reach := range magnitudes {
		if reach += m.ErrAt(i, c); reach != 0 {
			s.norm += reach
			s.nonzero++
		}
	}
	return s
}

func resize(buffer []float64, n int) []float64 { return slices.Grow(buffer[:0], n)[:n] }

func magnitudes(buffer, values []float64) []float64 {
	buffer = resize(buffer, len(values))
	for i, x := range values {
		buffer[i] = math.Abs(x)
	}
	return buffer
}

// rows yields the rows of every query head that reads the KV head.
func (h *head) rows(yield func(screen.Row) bool) {
	for n := range len(h.queries) * h.Lq {
		if !yield(screen.Row{B: h.batch, H: h.kvHead*len(h.queries) + n/h.Lq, I: n % h.Lq}) {
			return
		}
	}
}

func (h *head) release() { scratchPool.Put(h.scratch) }

// The operands, in the order of a layer's projections.
const (
	queries = iota
	keys
	values
)

func (t *trial) operand(which, b, h int) screen.Matrix {
	switch p := t.Problem; {
	case p.IsLayer():
		block := t.qkv.Block(b*t.Lq, t.Lq, (which*t.Hq+h)*t.D, t.D)
		if floats.Norm(block.Err, 1) == 0 {
			block.Err = nil // exact weights, which every loop is quicker for knowing
		}
		return block
	case which == queries:
		return screen.Head(p.Q, b, h)
	case which == keys:
		return t.Cache(p.K, b, h)
	default:
		return t.Cache(p.V, b, h)
	}
}

func (t *trial) newHead(b, kvHead int) *head {
	h := &head{
		trial: t, scratch: scratchPool.Get().(*scratch), batch: b, kvHead: kvHead,
		k: t.operand(keys, b, kvHead), v: t.operand(values, b, kvHead),
		maxV: make([]float64, t.Dv), out: make([]float64, t.Dv), mass: make([]float64, t.Dv),
		row: budget.Row{Model: t.Model, Scale: t.Scale, Softcap: t.Problem.Softcap, D: t.D},
	}
	if t.keep != nil {
		h.row.Rescaled += 2 // 1/(1−p), then its product with the weight
	}
	if t.sinks != nil {
		h.row.Rescaled++
	}
	h.visible = slices.Grow(h.visible[:0], h.k.Rows+1)
	h.hasNonFiniteScores = t.nonFinite && (t.HasPoisonedLogits() || !screen.Finite(h.k.Val...))
	h.hasNonFiniteKeys = h.hasNonFiniteScores || t.nonFinite && !screen.Finite(h.v.Val...)
	h.nonFinite = h.hasNonFiniteKeys
	for member := range t.Hq / t.Hkv {
		h.queries = append(h.queries, t.operand(queries, b, kvHead*(t.Hq/t.Hkv)+member))
		h.nonFinite = h.nonFinite || t.nonFinite && !screen.Finite(h.queries[member].Val...)
	}
	if h.finiteV = h.v.Val; h.hasNonFiniteKeys {
		h.finiteV = slices.Clone(h.finiteV)
		for at, x := range h.finiteV {
			if !screen.Finite(x) {
				h.finiteV[at] = 0
			}
		}
	}
	h.absV, h.kSizes = magnitudes(h.absV, h.finiteV), h.kSizes[:0]
	for j := range h.k.Rows {
		for c, x := range h.absV[j*t.Dv : (j+1)*t.Dv] {
			if x > h.maxV[c] {
				h.maxV[c] = x
			}
		}
	}
	floats.Scale(t.keptGain(), h.maxV)
	return h
}

// measureKeys prepares what only full budgets need, once.
func (h *head) measureKeys() {
	if len(h.kSizes) == h.k.Rows {
		return
	}
	h.absK = magnitudes(h.absK, h.k.Val)
	for _, x := range h.absK {
		if x > h.maxK { // unlike max, this passes over NaN
			h.maxK = x
		}
	}
	for j := range h.k.Rows {
		h.kSizes = append(h.kSizes, measure(h.absK[j*h.D:(j+1)*h.D], h.k, j))
	}
}

func (t *trial) keptGain() float64 {
	if t.keep == nil {
		return 1
	}
	return 1 / (1 - t.Problem.Dropout)
}

// weigh computes one row's weights and output. An empty row has no keys, unless there is a sink.
func (h *head) weigh(r screen.Row) {
	h.measureKeys()
	h.q = h.queries[r.H%len(h.queries)]
	q, gain := h.q.Row(r.I), h.keptGain()
	h.absQ = magnitudes(h.absQ, q)
	qSize := measure(h.absQ, h.q, r.I)
	h.hiddenMayOverflow = !(2*qSize.norm*h.maxK*max(1, math.Abs(h.Scale)) <= h.Model.ScoreMax()) ||
		max(slices.Max(h.absQ), h.maxK) > h.Model.OperandMax(h.Scale, false)
	first, end := h.Span(r)
	h.dots, h.absDots = resize(h.dots, h.k.Rows), resize(h.absDots, h.k.Rows)
	multiply(blas.NoTrans, h.k.Val, h.D, first, end, q, h.dots)
	multiply(blas.NoTrans, h.absK, h.D, first, end, h.absQ, h.absDots)
	visible := h.visible
	for j, bias := range h.Keys(r) {
		visible = visible[:len(visible)+1]
		key := &visible[len(visible)-1]
		key.Index, key.Bias, key.Gain, key.DotErr = j, bias, gain, dotError(&h.q, r.I, &h.k, j)
		key.Dot, key.AbsDot = h.dots[j], h.absDots[j]
		key.Norms, key.Products = qSize.norm+h.kSizes[j].norm, min(qSize.nonzero, h.kSizes[j].nonzero)
		if h.keep != nil && h.keep.Data[h.Index(r)*h.Lk+j] == 0 {
			key.Gain = 0
		}
	}
	if h.sinks != nil && !math.IsInf(h.sinks[r.H], -1) {
		visible = append(visible, budget.Key{Index: -1, Bias: h.sinks[r.H]})
	}
	h.row.Keys = visible
	clear(h.out)
	clear(h.mass)
	if len(visible) == 0 {
		return
	}
	h.row.Weigh()
	weights := h.dots
	clear(weights[min(first, max(end, 0)):max(end, 0)])
	for i := range visible {
		if key := &visible[i]; key.Index >= 0 {
			weights[key.Index] = key.Weight * key.Gain
		}
	}
	multiply(blas.Trans, h.finiteV, h.Dv, first, end, weights, h.out)
	multiply(blas.Trans, h.absV, h.Dv, first, end, weights, h.mass)
}

// multiply applies keys first to end−1 of a matrix, or their transpose, to x.
// The vector that runs along the keys is indexed by key.
func multiply(how blas.Transpose, matrix []float64, cols, first, end int, x, y []float64) {
	if first >= end {
		return
	}
	if how == blas.Trans {
		x = x[first:end]
	} else {
		y = y[first:end]
	}
	gonum.Implementation{}.Dgemv(how, end-first, cols, 1, matrix[first*cols:], cols, x, 1, 0, y, 1)
}

func (h *head) isEmpty() bool { return len(h.row.Keys) == 0 || h.row.Keys[0].Index < 0 }

// keyCount is how many keys a row that is not empty sees.
func (h *head) keyCount() int {
	return len(h.row.Keys) + min(0, h.row.Keys[len(h.row.Keys)-1].Index)
}

// budgetAt is the full budget of one column of the current row.
func (h *head) budgetAt(c int) float64 {
	h.column, h.columnErr = gather(h.column, h.v.Val, c, h.v.Cols, h.row.Keys), gather(h.columnErr, h.v.Err, c, h.v.Cols, h.row.Keys)
	return h.row.Element(h.out[c], h.column, h.columnErr)
}

// gather reads column c of a matrix, if there is one, at each key and times its gain.
func gather(buffer, matrix []float64, c, cols int, keys []budget.Key) []float64 {
	if matrix == nil {
		return nil
	}
	buffer = resize(buffer, len(keys))
	for i := range keys {
		if buffer[i] = 0; keys[i].Index >= 0 {
			buffer[i] = keys[i].Gain * matrix[keys[i].Index*cols+c]
		}
	}
	return buffer
}

func absDot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += math.Abs(x * b[i])
	}
	return sum
}

// dotError is how far the errors in row i of a and row j of b can move their dot product.
func dotError(a *screen.Matrix, i int, b *screen.Matrix, j int) (e float64) {
	if a.Err == nil && b.Err == nil {
		return 0
	}
	other := b.Row(j)
	for c, x := range a.Row(i) {
		aErr, bErr := a.ErrAt(i, c), b.ErrAt(j, c)
		e += aErr*(math.Abs(other[c])+bErr) + math.Abs(x)*bErr
	}
	return e
}
