package recipe

import (
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/screen"
)

// Maker builds the problem of one fitted recipe, and any data that goes with it.
type Maker struct {
	Recipe
	Random
	Space *Space
}

// NewMaker seeds a maker from the recipe.
func NewMaker(r Recipe, s *Space) *Maker { return &Maker{r, NewRandom(r.Hash()), s} }

// Tensor converts values to the space's type, holding them within its range.
func (m *Maker) Tensor(values []float64, shape ...int) *attn.Tensor {
	limit := m.Space.DType.Format().Max
	for at, x := range values {
		if math.Abs(x) > limit {
			values[at] = math.Copysign(limit, x)
		}
	}
	return attn.FromFloats(m.Space.DType, values, shape...)
}

// Build makes the problem, with new data each time. Unless the recipe has weights of
// its own it is at the attention level and unpaged; [Maker.Finish] completes it.
func (m *Maker) Build() *attn.Problem {
	p := &attn.Problem{Options: m.Options}
	if p.Dropout > 0 {
		p.Seed = uint32(1 + m.Below(1<<30))
	}
	if m.Uses(attn.KeyPadding) {
		p.KeyPadding = m.padding()
	}
	if m.Weights != "" {
		m.fillLayer(p)
	} else {
		m.fillAttention(p)
	}
	if m.AvoidsEmptyRows(p) {
		openEmptyRows(p)
	}
	return p
}

func (m *Maker) fillAttention(p *attn.Problem) {
	q, k := m.queriesAndKeys()
	p.Q, p.K = m.Tensor(q, m.B, m.Hq, m.Lq, m.D), m.Tensor(k, m.B, m.Hkv, m.Lk, m.D)
	p.V = m.Tensor(m.values(), m.B, m.Hkv, m.Lk, m.Dv)
	if m.Uses(attn.Mask) {
		p.Mask = m.mask()
	}
	if m.Uses(attn.Bias) {
		p.Bias = m.bias()
	}
	if m.Sinks {
		p.Sinks = m.Tensor(m.Normals(m.Hq, 2), m.Hq)
	}
	if m.Gradients {
		p.DOut = m.Tensor(m.outputGradient(), m.B, m.Hq, m.Lq, m.Dv)
	}
	m.fillPositions(p)
}

// outputGradient follows the values: sparse with sparse ones, so that few terms
// share each budget, and of one sign with constant ones, so that rounding piles up.
func (m *Maker) outputGradient() []float64 {
	dOut := m.Normals(m.B*m.Hq*m.Lq*m.Dv, 1)
	for at := range dOut {
		switch row := at / m.Dv; {
		case m.Values == Constant:
			dOut[at] = 1 + m.Unit()
		case m.Values == Folded && row%m.Dv != at%m.Dv, m.Values == Marked && row%m.Lq != m.Lq-1-at%m.Dv*m.Lq/m.Dv:
			dOut[at] = 0
		}
	}
	return dOut
}

// Finish turns a built problem, or one derived from it, into what the engine is given.
func (m *Maker) Finish(p *attn.Problem) *attn.Problem {
	switch {
	case p.KVLen != nil:
		return m.finishCache(p)
	case m.Space.Level == attn.LayerLevel && !p.IsLayer():
		return m.lift(p)
	}
	return p
}

// AvoidsEmptyRows reports whether an empty row would spoil the rest of the answer.
func (m *Maker) AvoidsEmptyRows(p *attn.Problem) bool {
	policy := m.Space.EmptyRows
	return policy == attn.EmptyError && !m.WantsEmptyRows ||
		(p.DOut != nil || p.Drops()) && (policy != attn.EmptyZero || m.Space.LeaksEmptyRows)
}

// openEmptyRows lets each empty row see the last key that its position allows.
func openEmptyRows(p *attn.Problem) {
	s := screen.New(p)
	opened := map[int]bool{} // in the bias
	for r := range s.Rows {
		first, end := s.Span(r)
		if first >= end || !s.IsEmpty(r) {
			continue
		}
		if at, step := screen.Locate(p.Mask, r); p.Mask != nil {
			p.Mask.Bools()[at+(end-1)*step] = true
		}
		if p.KeyPadding != nil {
			p.KeyPadding.Bools()[r.B*s.Lk+end-1] = false
		}
		at, step := screen.Locate(p.Bias, r)
		opened[at+(end-1)*step] = true
	}
	if p.Bias != nil && len(opened) > 0 {
		p.Bias = edit.Map(p.Bias, func(at int, x float64) float64 {
			if opened[at] {
				return 0
			}
			return x
		})
	}
}
