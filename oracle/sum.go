package oracle

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"slices"
)

const (
	columnBits     = 32
	columnMask     = 1<<columnBits - 1
	productColumns = 5 // that a product of two limbs can touch
)

// A sum adds up to 2³¹ products as long addition does: exactly, in columns, with
// the carries left to the end. Its zero value is zero.
type sum struct {
	columns []int64 // column i counts units of 2^(columnBits·(first+i))
	first   int

	inexact int       // how many products had an error
	worst   magnitude // the largest part of any such error
}

func (s *sum) addProduct(x, y limb) {
	if x.err != nothing || y.err != nothing {
		s.addError(max(x.size()+y.err, x.err+y.size(), x.err+y.err))
	}
	if x.digits == 0 || y.digits == 0 {
		return
	}
	exp := int(x.exp + y.exp)
	column, shift := exp>>5, uint(exp&(columnBits-1))
	if column < s.first || column+productColumns > s.first+len(s.columns) {
		s.widen(column)
	}
	high, low := bits.Mul64(uint64(max(x.digits, -x.digits)), uint64(max(y.digits, -y.digits)))
	top, high, low := high>>(63-shift)>>1, high<<shift|low>>(63-shift)>>1, low<<shift
	sign := (x.digits^y.digits)>>63 | 1
	c := s.columns[column-s.first:][:productColumns]
	c[0] += sign * int64(low&columnMask)
	c[1] += sign * int64(low>>columnBits)
	c[2] += sign * int64(high&columnMask)
	c[3] += sign * int64(high>>columnBits)
	c[4] += sign * int64(top)
}

func (s *sum) add(x ball) {
	for _, l := range x.limbs() {
		s.addProduct(l, limbOf(1))
	}
}

func (s *sum) addError(err magnitude) {
	if s.inexact == 0 || err > s.worst || err.isNaN() {
		s.worst = err
	}
	s.inexact++
}

// widen makes room for a product that starts at column, and for its neighbours.
func (s *sum) widen(column int) {
	if s.columns == nil {
		s.first = column
	}
	first := min(s.first, column-1)
	wider := make([]int64, max(s.first+len(s.columns), column+productColumns+1)-first)
	copy(wider[s.first-first:], s.columns)
	s.columns, s.first = wider, first
}

func (s *sum) total() ball {
	err := nothing
	if s.inexact > 0 {
		err = s.worst + magnitude(bits.Len(uint(3*s.inexact))) // each error has three parts
	}
	size, negative := s.carry(1)
	if negative {
		size, _ = s.carry(-1)
	}
	mid := new(big.Float).SetInt(new(big.Int).SetBytes(size))
	if negative {
		mid.Neg(mid)
	}
	return ball{mid.SetMantExp(mid, columnBits*s.first), err}
}

// carry returns sign times the sum as a big-endian integer, unless that is negative.
func (s *sum) carry(sign int64) (integer []byte, negative bool) {
	integer = make([]byte, 4*(len(s.columns)+1))
	var carried int64
	for i, column := range s.columns {
		carried += sign * column
		binary.LittleEndian.PutUint32(integer[4*i:], uint32(carried))
		carried >>= columnBits
	}
	binary.LittleEndian.PutUint32(integer[4*len(s.columns):], uint32(carried))
	slices.Reverse(integer)
	return integer, carried < 0
}
