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
		for c := range m.Dv {
			constant, mark := 1+m.Unit(), m.markedKey(head*m.Dv+c)
			for j := range m.Lk {
				x := &v[(head*m.Lk+j)*m.Dv+c]
				switch kind := m.Values; {
				case kind == NormalValues, kind == Markers && c >= m.Lk:
					*x = m.Normal()
				case kind == Folded && j%m.Dv == c, kind == Marked && j == mark, kind == Markers && j == c:
					*x = 1 + m.Unit()
				case kind == Ones:
					*x = 1
				case kind == Constant:
					*x = constant
				case kind == Offset:
					*x = 100 + float64(m.Normal())
				case kind == Huge:
					*x = huge * (1 + m.Unit())
				case kind == Tiny:
					*x = tiny * m.Normal()
				}
			}
		}
	}
	return v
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
