package diagnose

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// variant is attention with something done wrong. Nil fields are done right.
type variant struct {
	// rewrite restates the problem, or returns nil if the slip could not apply to it.
	rewrite func(*attn.Problem) *attn.Problem
	// inner restates the attention within a layer, or the problem itself.
	inner func(*attn.Problem) *attn.Problem
	// logit is the score of one key, hidden or not.
	logit func(m *model, k key) float64
	// weights turns a row's logits, less any sink, into weights.
	weights func(m *model, r screen.Row, logits []float64) []float64
	// source says which element of attention's output lands at a flat index, or −1 for a zero.
	source func(d attn.Dims, at int) int
	// store rounds an element of attention's output.
	store func(float64) float64
}

// key is one query-key pair.
type key struct {
	row       screen.Row
	j         int
	dot, bias float64
	visible   bool
}

// model computes a variant's output for one problem, a row at a time, in float64.
type model struct {
	variant
	*screen.Scene
	dtype attn.DType
	wOut  *attn.Tensor
	rows  map[screen.Row]prediction
	heads map[[2]int][3]screen.Matrix
}

// prediction is a row of output, and how far correct rounding could move each element.
type prediction struct{ out, noise []float64 }

func newModel(p *attn.Problem, v variant) *model {
	m := &model{variant: v, dtype: p.DType(), rows: map[screen.Row]prediction{}, heads: map[[2]int][3]screen.Matrix{}}
	if v.rewrite != nil {
		if p = v.rewrite(p); p == nil {
			return nil
		}
	}
	if p.IsLayer() {
		m.wOut, p = p.WOut, project(p)
	}
	if v.inner != nil {
		if p = v.inner(p); p == nil {
			return nil
		}
	}
	m.Scene = screen.New(p)
	return m
}

// project returns the attention inside a layer.
func project(layer *attn.Problem) *attn.Problem {
	p, d, x := *layer, layer.Dims(), screen.Flatten(layer.X)
	w := screen.Flatten(layer.WQKV)
	part := func(which int) *attn.Tensor {
		var values []float64
		for i := range x.Rows {
			for o := range x.Cols {
				values = append(values, floats.Dot(x.Row(i), w.Row(which*x.Cols+o)))
			}
		}
		split, _ := attn.BLD.Canonical(attn.FromFloats(attn.F64, values, layer.X.Shape...), d.Hq) // the layer is valid
		return split
	}
	p.Q, p.K, p.V, p.X, p.DOut = part(0), part(1), part(2), nil, nil
	return &p
}

// capped is the scaled score after the softcap.
func (m *model) capped(x float64) float64 {
	if limit := m.Problem.Softcap; limit > 0 {
		return limit * math.Tanh(x/limit)
	}
	return x
}

// score is a key's logit were it visible.
func (m *model) score(k key) float64 { return m.capped(m.Scale*k.dot) + k.bias }

// masked is a logit, or −∞ for a hidden key.
func (k key) masked(logit float64) float64 {
	if k.visible {
		return logit
	}
	return math.Inf(-1)
}

// shareOperands spares widening a long cache again for each variant that leaves it alone.
func (m *model) shareOperands(other *model) {
	tensors := func(p *attn.Problem) [5]*attn.Tensor { return [5]*attn.Tensor{p.Q, p.K, p.V, p.BlockTable, p.KVLen} }
	if tensors(m.Problem) == tensors(other.Problem) {
		m.heads = other.heads
	}
}

func (m *model) operands(r screen.Row) [3]screen.Matrix {
	id := [2]int{r.B, r.H}
	if _, known := m.heads[id]; !known {
		p, kvHead := m.Problem, m.KVHead(r.H)
		m.heads[id] = [3]screen.Matrix{screen.Head(p.Q, r.B, r.H), m.Cache(p.K, r.B, kvHead), m.Cache(p.V, r.B, kvHead)}
	}
	return m.heads[id]
}

func (m *model) keys(r screen.Row) []key {
	operands := m.operands(r)
	keys := make([]key, operands[1].Rows)
	for j := range keys {
		keys[j] = key{row: r, j: j, dot: floats.Dot(operands[0].Row(r.I), operands[1].Row(j))}
	}
	for j, bias := range m.Keys(r) {
		keys[j].visible, keys[j].bias = true, bias
	}
	return keys
}

func (m *model) logits(r screen.Row) (logits []float64) {
	for _, k := range m.keys(r) {
		if m.logit != nil {
			logits = append(logits, m.logit(m, k))
		} else {
			logits = append(logits, k.masked(m.score(k)))
		}
	}
	return logits
}

// softmax normalises logits together with others that take weight and add no value.
func softmax(logits []float64, others ...float64) []float64 {
	all := slices.Concat(logits, others, []float64{-math.MaxFloat64})
	top, total := floats.Max(all), 0.0
	for j, logit := range all {
		all[j] = math.Exp(logit - top)
		total += all[j]
	}
	floats.Scale(1/total, all)
	return all[:len(logits)]
}

func (m *model) sink(r screen.Row) []float64 {
	if m.Problem.Sinks == nil {
		return nil
	}
	return m.Problem.Sinks.Float64s()[r.H : r.H+1]
}

func (m *model) attend(r screen.Row) prediction {
	if known, ok := m.rows[r]; ok {
		return known
	}
	logits := m.logits(r)
	weights := softmax(logits, m.sink(r)...)
	if m.weights != nil && len(logits) > 0 {
		weights = m.weights(m, r, logits)
	}
	row, v, largest := prediction{make([]float64, m.Dv), make([]float64, m.Dv)}, m.operands(r)[2], 1.0
	for j, weight := range weights {
		if weight == 0 {
			continue
		}
		if weight > 1e-6 && screen.Finite(logits[j]) {
			largest = max(largest, math.Abs(logits[j]))
		}
		for c, x := range v.Row(j) {
			row.out[c] += weight * x
			row.noise[c] += math.Abs(weight * x)
		}
	}
	for c := 0; m.store != nil && c < m.Dv; c++ {
		row.out[c] = m.store(row.out[c])
	}
	io := m.dtype.Format()
	relative := 2*io.Roundoff() + 8*min(io.Roundoff(), 0x1p-24)*(largest+math.Sqrt(float64(len(weights))))
	floats.Scale(min(relative, 0.05), row.noise)
	floats.AddConst(io.MinNormal*max(io.Roundoff(), 0x1p-8), row.noise)
	m.rows[r] = row
	return row
}

// element is one value of attention's output, by its flat BHLD index.
func (m *model) element(at int) (value, noise float64) {
	if m.source != nil {
		if at = m.source(m.Dims, at); at < 0 {
			return 0, 0
		}
	}
	row := m.attend(m.RowAt(at / m.Dv))
	return row.out[at%m.Dv], row.noise[at%m.Dv]
}

// predict computes the n-th row of the flattened output.
func (m *model) predict(n int) (row prediction) {
	gather := func(first int) {
		for c := range m.Dv {
			value, noise := m.element(first + c)
			row.out, row.noise = append(row.out, value), append(row.noise, noise)
		}
	}
	if m.wOut == nil {
		gather(n * m.Dv)
		return row
	}
	for h := range m.Hq {
		gather(m.Index(screen.Row{B: n / m.Lq, H: h, I: n % m.Lq}) * m.Dv)
	}
	w, merged := screen.Flatten(m.wOut), row
	row = prediction{make([]float64, w.Rows), make([]float64, w.Rows)}
	for o := range w.Rows {
		for c, weight := range w.Row(o) {
			row.out[o] += weight * merged.out[c]
			row.noise[o] += 4 * math.Abs(weight) * merged.noise[c] // the projections round too
		}
	}
	return row
}
