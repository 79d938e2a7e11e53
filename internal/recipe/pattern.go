package recipe

import (
	"cmp"
	"math"

	"github.com/attnconform/attnconform/attn"
)

// Pattern says which keys a mask, a padding or a bias hides. The zero value is no tensor.
type Pattern struct {
	Kind PatternKind `json:",omitzero"`
	// Broadcast has bit 0, 1, 2 or 3 set when the batch, head, query or key axis is 1.
	Broadcast int `json:",omitzero"`
	Tile      int `json:",omitzero"` // the unit of Leading, Trailing, Middle and Blocks; 0 is read as 1
}

// PatternKind is a family of patterns. Each differs by batch and by head.
type PatternKind string

// The families, by what they hide.
const (
	Open      PatternKind = "open"      // nothing
	Scattered PatternKind = "scattered" // a third of the keys
	Holes     PatternKind = "holes"     // one key a row
	Lone      PatternKind = "lone"      // all but one key a row
	Leading   PatternKind = "leading"
	Trailing  PatternKind = "trailing"
	Middle    PatternKind = "middle"
	Blocks    PatternKind = "blocks" // half of the square tiles
	Band      PatternKind = "band"   // keys far from the diagonal
	Past      PatternKind = "past"   // keys before the diagonal
	Blank     PatternKind = "blank"  // scattered keys, and every key of some rows
)

// Bias describes a bias: finite values, and a fill where its pattern hides a key.
type Bias struct {
	Pattern
	Gain   float64 `json:",omitzero"` // the spread of the finite values; 0 is read as 1
	Slopes bool    `json:",omitzero"` // fall with distance, as ALiBi does, instead of at random
	Fill   float64 `json:",omitzero"` // 0 is −Inf; a larger magnitude than the type has is its minimum
}

func (m *Maker) scoreShape(p Pattern) []int {
	shape := []int{m.B, m.Hq, m.Lq, m.Lk}
	for axis := range shape {
		if p.Broadcast>>axis&1 == 1 {
			shape[axis] = 1
		}
	}
	return shape
}

// visibility draws a pattern over the given shape; true is visible.
func (m *Maker) visibility(p Pattern, shape []int) []bool {
	rows, keys, tile := shape[2], shape[3], cmp.Or(p.Tile, 1)
	tiles := (keys + tile - 1) / tile
	visible := make([]bool, 0, shape[0]*shape[1]*rows*keys)
	for plane := range shape[0] * shape[1] {
		cut, blocks := min(tiles-1, 1+m.Below(tiles)), m.Below(1<<30)
		if plane%3 == 2 {
			cut = 0 // so that batches and heads differ even when there are two tiles
		}
		gap := m.Below(tiles - cut + 1)
		for i := range rows {
			chosen, blank, diagonal := m.Below(keys), (i+plane)%3 == 0, i*keys/rows
			for j := range keys {
				var hidden bool
				switch t := j / tile; p.Kind {
				case Scattered:
					hidden = m.Below(3) == 0
				case Holes:
					hidden = j == chosen && keys > 1
				case Lone:
					hidden = j != chosen
				case Leading:
					hidden = t < cut
				case Trailing:
					hidden = t >= tiles-cut
				case Middle:
					hidden = t >= gap && t < gap+cut
				case Blocks:
					hidden = blocks>>((i/tile*7+t)%30)&1 == 1
				case Band:
					hidden = max(j-diagonal, diagonal-j) > 2+plane%8
				case Past:
					hidden = j < diagonal-plane%3
				case Blank:
					hidden = blank || m.Below(4) == 0
				default:
				}
				visible = append(visible, !hidden)
			}
		}
	}
	return visible
}

func (m *Maker) mask() *attn.Tensor {
	shape := m.scoreShape(m.Mask)
	return attn.FromBools(m.visibility(m.Mask, shape), shape...)
}

func (m *Maker) padding() *attn.Tensor {
	padded := m.visibility(m.Padding, []int{m.B, 1, 1, m.Lk})
	for at, visible := range padded {
		padded[at] = !visible
	}
	return attn.FromBools(padded, m.B, m.Lk)
}

func (m *Maker) bias() *attn.Tensor {
	shape, gain, fill := m.scoreShape(m.Bias.Pattern), cmp.Or(m.Bias.Gain, 1), math.Inf(-1)
	if m.Bias.Fill != 0 {
		fill = max(m.Bias.Fill, -m.Space.DType.Format().Max)
	}
	visible := m.visibility(m.Bias.Pattern, shape)
	bias := make([]float64, len(visible))
	for at := range bias {
		row, j := at/shape[3], at%shape[3]
		switch distance := j - row%shape[2]; {
		case !visible[at]:
			bias[at] = fill
		case m.Bias.Slopes:
			bias[at] = math.Ldexp(-gain*math.Abs(float64(distance)), -(1 + row/shape[2]%8))
		default:
			bias[at] = gain * m.Normal()
		}
	}
	return attn.FromFloats(m.Space.DType, bias, shape...)
}
