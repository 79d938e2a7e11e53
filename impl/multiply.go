package impl

import (
	"github.com/attnconform/attnconform/impl/internal/crew"
	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// matrix is a dense matrix or its transpose.
type matrix[F Float] struct {
	data                []F
	rows, columns       int
	rowStep, columnStep int
}

func (m matrix[F]) transposed() matrix[F] {
	return matrix[F]{m.data, m.columns, m.rows, m.columnStep, m.rowStep}
}

// A task of a product takes a patch of the result, and the terms in runs, so that
// its part of A stays in the second-level cache and a strip of B in the first.
const (
	patchRows    = 192
	patchColumns = 8 * lanes
	runTerms     = 256
)

// multiplier computes the layer's matrix products.
type multiplier[F Float] struct {
	c      []F
	a, b   matrix[F]
	strips []strip[F] // by seat
}

// strip is a run of up to one vector's worth of B's columns.
type strip[F Float] struct {
	values [runTerms * lanes]F
	starts [lanes]int
}

// set makes c the product of a and b.
func (m *multiplier[F]) set(c []F, a, b matrix[F]) {
	clear(c)
	m.add(c, a, b)
}

// add adds the product of a and b to c.
func (m *multiplier[F]) add(c []F, a, b matrix[F]) {
	seats := crew.Seats(float64(len(c)) * float64(a.columns))
	if len(m.strips) < seats {
		m.strips = make([]strip[F], seats)
	}
	m.c, m.a, m.b = c, a, b
	crew.Run(m, ceilDiv(a.rows, patchRows)*ceilDiv(b.columns, patchColumns), seats)
}

func (m *multiplier[F]) Do(seat, task int) {
	a, b, across := m.a, m.b, ceilDiv(m.b.columns, patchColumns)
	top, left := task/across*patchRows, task%across*patchColumns
	for term := 0; term < a.columns; term += runTerms {
		for column := left; column < min(left+patchColumns, b.columns); column += lanes {
			terms, width := min(runTerms, a.columns-term), min(lanes, b.columns-column)
			kernel.Best[F]().MatMul(kernel.Product[F]{
				C: m.c[top*b.columns+column:],
				A: a.data[top*a.rowStep+term*a.columnStep:],
				B: m.strips[seat].load(b, term, column, terms, width),
				M: min(patchRows, a.rows-top), N: width, K: terms,
				CRow: b.columns, ARow: a.rowStep, ACol: a.columnStep, BRow: width,
				Add: true,
			})
		}
	}
}

func (s *strip[F]) load(b matrix[F], top, left, height, width int) []F {
	corner := b.data[top*b.rowStep+left*b.columnStep:]
	if b.columnStep == 1 {
		for i := range height {
			copy(s.values[i*width:], corner[i*b.rowStep:][:width])
		}
		return s.values[:]
	}
	for j := range width {
		s.starts[j] = j * b.columnStep
	}
	kernel.Best[F]().Interleave(s.values[:], corner, s.starts[:width], height, 1)
	return s.values[:]
}
