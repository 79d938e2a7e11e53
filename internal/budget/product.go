package budget

import (
	"math"

	"github.com/attnconform/attnconform/internal/screen"
)

// Sums is a matrix whose elements are sums of products. Err ends up as their budget.
type Sums struct {
	screen.Matrix
	Mass []float64 // Σ|term|, which a budget must be small beside
}

// NewSums returns empty sums.
func NewSums(rows, cols int) Sums {
	n := rows * cols
	return Sums{screen.Matrix{Rows: rows, Cols: cols, Val: make([]float64, n), Err: make([]float64, n)}, make([]float64, n)}
}

// Add adds x·y, given the errors of both, to the element at a flat index.
func (s *Sums) Add(at int, x, xErr, y, yErr float64) {
	s.Val[at] += x * y
	s.Mass[at] += math.Abs(x * y)
	if yErr != 0 {
		s.Err[at] += math.Abs(x) * yErr
	}
	if reach := math.Abs(y) + yErr; reach != 0 { // an exact zero cancels even an unbounded error
		s.Err[at] += xErr * reach
	}
}

// AddRow adds x times row from of y to row to.
func (s *Sums) AddRow(to int, x, xErr float64, y screen.Matrix, from int) {
	if y.Err != nil || math.IsInf(xErr, 1) {
		for c, value := range y.Row(from) {
			s.Add(to*s.Cols+c, x, xErr, value, y.ErrAt(from, c))
		}
		return
	}
	row, size := y.Row(from), math.Abs(x)
	val, mass, errs := s.Row(to)[:len(row)], s.Mass[to*s.Cols:][:len(row)], s.Err[to*s.Cols:][:len(row)]
	for c, value := range row {
		reach := math.Abs(value)
		val[c], mass[c], errs[c] = val[c]+x*value, mass[c]+size*reach, errs[c]+xErr*reach
	}
}

// Round accounts for adding up the terms, with narrow of the partial sums rounded
// to the I/O type on the way, and for storing the result.
func (m *Model) Round(s Sums, terms, narrow int) {
	relative := m.gamma(m.sumRoundings(terms)+6) + m.gammaW(narrow) + 2.001*m.operandErr
	underflow := float64(2*terms+1)*m.eta + float64(narrow)*m.etaW
	for i, value := range s.Val {
		s.Err[i] = m.Finish(value, s.Err[i]+relative*(s.Mass[i]+s.Err[i])+underflow)
		if s.Mass[i] > m.acc.Max {
			s.Err[i] = math.Inf(1) // the terms may overflow before they cancel
		}
	}
}

// Project returns x·wᵀ as an engine stores it. Where a row of w holds one power of
// two, the product is exact, so that a layer can be held to attention's own budget.
func (m *Model) Project(x, w screen.Matrix) Sums {
	out := NewSums(x.Rows, w.Rows)
	column := NewSums(x.Rows, 1)
	for o := range w.Rows {
		clear(column.Val)
		clear(column.Err)
		clear(column.Mass)
		terms, exact := 0, m.operandErr == 0
		for c, weight := range w.Row(o) {
			weightErr := w.ErrAt(o, c)
			if weight == 0 && weightErr == 0 {
				continue
			}
			terms++
			exact = exact && terms == 1 && isPowerOfTwo(weight) && weightErr == 0
			for i := range x.Rows {
				column.Add(i, x.Val[i*x.Cols+c], x.ErrAt(i, c), weight, weightErr)
			}
		}
		if exact {
			m.storeExact(column)
		} else {
			m.Round(column, terms, min(1, m.pre))
		}
		for i := range x.Rows {
			at := i*out.Cols + o
			out.Val[at], out.Err[at], out.Mass[at] = column.Val[i], column.Err[i], column.Mass[i]
		}
	}
	return out
}

// storeExact accounts for scaling by a power of two, which only underflow and overflow spoil.
func (m *Model) storeExact(s Sums) {
	for i, value := range s.Val {
		size, e := math.Abs(value), s.Err[i]
		switch {
		case !(size+e <= m.io.Max):
			s.Err[i] = math.Inf(1)
		case size+e > 0 && size-e < m.io.MinNormal:
			s.Err[i] += m.etaW + m.eta
		}
	}
}
