package recipe

import (
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// Weights says how to fill the projections of a layer.
type Weights string

// The families of weights.
const (
	Dense    Weights = "dense"    // normal, scaled to keep the variance
	Permuted Weights = "permuted" // one signed power of two a row, which rounds nothing
)

func (m *Maker) fillLayer(p *attn.Problem) {
	width := m.Hq * m.D
	matrix := func() []float64 {
		if m.Weights == Dense {
			return m.Normals(width*width, 1/math.Sqrt(float64(width)))
		}
		return m.signedPermutation(width)
	}
	p.Heads = m.Hq
	p.X = m.Tensor(m.Normals(m.B*m.Lq*width, 1), m.B, m.Lq, width)
	p.WQKV = m.Tensor(append(append(matrix(), matrix()...), matrix()...), 3*width, width)
	p.WOut = m.Tensor(matrix(), width, width)
	if m.Gradients {
		p.DOut = m.Tensor(m.Normals(p.X.Len(), 1), p.X.Shape...)
	}
}

func (m *Maker) signedPermutation(width int) []float64 {
	matrix := make([]float64, width*width)
	for row, column := range m.Permutation(width) {
		matrix[row*width+column] = math.Ldexp(m.Sign(), -m.Below(2))
	}
	return matrix
}

// A lifted head is four times as wide as the attention it carries: x holds q, k, v
// and a filler side by side. The scale is then half of what it was, and doubling
// q's weights makes up for that exactly.
const liftWidth = 4

// narrowForLayer keeps the weights of the lifted problem small.
func (r *Recipe) narrowForLayer() {
	r.Hq = max(min(r.Hq, 2), min(r.Hq, 32/r.D))
	r.D = min(r.D, 64/r.Hq)
	r.Hkv, r.Dv = r.Hq, r.D
}

// lift makes a layer that computes a square attention problem without rounding
// anything more, so that every property keeps its power at that level.
func (m *Maker) lift(from *attn.Problem) *attn.Problem {
	d := from.Dims()
	size := liftWidth * d.D
	width := d.Hq * size
	x, wQKV := m.Normals(d.B*d.Lq*width, 1), make([]float64, 3*width*width)
	for h := range d.Hq {
		for part, t := range []*attn.Tensor{from.Q, from.K, from.V} {
			for b := range d.B {
				for i, head := 0, screen.Head(t, b, h); i < d.Lq; i++ {
					copy(x[(b*d.Lq+i)*width+h*size+part*d.D:], head.Row(i))
				}
			}
		}
		// Scores meet in one quarter of the head; K's other quarters face zeros in Q.
		quarter := m.Below(liftWidth)
		for c := range size {
			row, within := h*size+c, c%d.D
			q, k, v, filler := h*size+within, h*size+d.D+within, h*size+2*d.D+within, h*size+3*d.D+within
			if c/d.D == quarter {
				wQKV[row*width+q] = 2
			} else {
				k = filler
			}
			if c/d.D%2 == 1 {
				v = filler
			}
			wQKV[(width+row)*width+k], wQKV[(2*width+row)*width+v] = 1, 1
		}
	}
	p := &attn.Problem{Options: from.Options, KeyPadding: from.KeyPadding}
	p.Heads = d.Hq
	p.X, p.WQKV = m.Tensor(x, d.B, d.Lq, width), m.Tensor(wQKV, 3*width, width)
	p.WOut = m.Tensor(m.signedPermutation(width), width, width)
	if from.DOut != nil {
		p.DOut = m.Tensor(m.Normals(len(x), 1), p.X.Shape...)
	}
	return p
}
