package recipe

// Values says how to fill v.
type Values string

// The families of values.
const (
	NormalValues Values = ""
	// Folded gives key j only column j mod Dv, so that each output sums few keys.
	Folded Values = "folded"
	// Marked gives each column to one key, chosen at the ends and at tile edges,
	// so that a lost key shows however long the row is.
	Marked Values = "marked"
	// Markers gives key j column j to itself, and fills the columns beyond Lk.
	Markers  Values = "markers"
	Ones     Values = "ones"
	Constant Values = "constant" // one full-width significand a column
	Stepped  Values = "stepped"  // the same, and half as large again in the later half of the keys
	Offset   Values = "offset"   // a large mean and a small spread
	Huge     Values = "huge"     // positive, and too large to add up in f16
	Tiny     Values = "tiny"
)

func (m *Maker) values() []float64 {
	v := make([]float64, m.B*m.Hkv*m.Lk*m.Dv)
	huge, tiny := 0x1p60, 0x1p-60
	if m.Space.DType.Format().Max < 1e6 {
		huge, tiny = 0x1p14, 0x1p-9
	}
	for head := range m.B * m.Hkv {
		constants := make([]float64, m.Dv)
		for c := range constants {
			if constants[c] = 1 + m.Unit(); m.Values == Marked {
				v[(head*m.Lk+m.markedKey(head*m.Dv+c))*m.Dv+c] = constants[c]
			}
		}
		for j := range m.Lk {
			row := v[(head*m.Lk+j)*m.Dv:][:m.Dv]
			switch m.Values {
			case NormalValues:
				fill(row, m.Normal)
			case Folded:
				row[j%m.Dv] = 1 + m.Unit()
			case Markers:
				row[j%m.Dv] = 1 + m.Unit()
				fill(row[min(m.Lk, m.Dv):], m.Normal)
			case Ones:
				fill(row, func() float64 { return 1 })
			case Constant:
				copy(row, constants)
			case Stepped:
				for c, x := range constants {
					row[c] = x * (1 + float64(2*j/m.Lk)/2)
				}
			case Offset:
				fill(row, func() float64 { return 100 + float64(m.Normal()) })
			case Huge:
				fill(row, func() float64 { return huge * (1 + m.Unit()) })
			case Tiny:
				fill(row, func() float64 { return tiny * m.Normal() })
			case Marked:
			}
		}
	}
	return v
}

func fill(row []float64, draw func() float64) {
	for c := range row {
		row[c] = draw()
	}
}

// markedKey chooses the key of the n-th marked column.
func (m *Maker) markedKey(n int) int {
	last := m.Lk - 1
	tile := 16 << m.Below(5)
	switch n % 8 {
	case 0:
		return last
	case 1:
		return 0
	case 2:
		return last / tile * tile // the start of the last tile
	case 3:
		return max(0, last/tile*tile-1)
	case 4:
		return m.Below(m.Lk) / tile * tile
	case 5:
		return max(0, m.Below(m.Lk)/tile*tile-1)
	}
	return m.Below(m.Lk)
}
