package oracle

import (
	"math"

	"github.com/attnconform/attnconform/attn"
)

// visibleKeys lists, in order, the keys that every rule lets through.
func (a *attention) visibleKeys(row Row) []int {
	length := a.dims.Lk
	if a.KVLen != nil {
		length = int(a.KVLen.Int32s()[row.B])
	}
	diagonal := row.I + a.offset(row.B, length)
	left, right := -1, -1
	if a.Window != nil {
		left, right = a.Window[0], a.Window[1]
	}
	var mask []bool
	if a.Mask != nil {
		mask = broadcastRow(a.Mask, row).Bools()
	}
	bias := a.biasOf(row)

	var keys []int
	for j := range length {
		hidden := a.Causal && j > diagonal ||
			left >= 0 && j < diagonal-left ||
			right >= 0 && j > diagonal+right ||
			mask != nil && !broadcast(mask, j) ||
			a.KeyPadding != nil && a.KeyPadding.Bools()[row.B*a.dims.Lk+j] ||
			bias != nil && math.IsInf(broadcast(bias, j), -1)
		if !hidden {
			keys = append(keys, j)
		}
	}
	return keys
}

// offset is the key position of query row 0, in a batch that has length keys.
func (a *attention) offset(batch, length int) int {
	switch {
	case a.QOffset != nil:
		return int(a.QOffset.Int32s()[batch])
	case a.Align == attn.BottomRight:
		return length - a.dims.Lq
	default:
		return 0
	}
}

func (a *attention) biasOf(row Row) []float64 {
	if a.Bias == nil {
		return nil
	}
	return broadcastRow(a.Bias, row).Float64s()
}
