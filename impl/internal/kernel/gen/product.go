package main

//nolint:revive // dot imports let avo code read as assembly
import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// stripShape is a patch of C that is summed in registers. Each keeps at least
// eight sums going, which is what two FMA units of latency four need.
type stripShape struct {
	vectors, rows int
	masked        bool // the one vector is only partly inside B and C
}

var stripShapes = []stripShape{{2, 6, false}, {1, 8, false}, {1, 8, true}}

// cursor addresses consecutive rows of a matrix, three from each register.
type cursor struct {
	bases  []reg.Register
	stride reg.Register
}

func newCursor(start, stride reg.Register, rows int) cursor {
	c := cursor{[]reg.Register{copyOf(start)}, stride}
	for i := 3; i < rows; i += 3 {
		base := GP64()
		LEAQ(c.row(i-1), base)
		ADDQ(stride, base)
		c.bases = append(c.bases, base)
	}
	return c
}

func (c cursor) row(i int) Mem {
	if i%3 == 0 {
		return Mem{Base: c.bases[i/3]}
	}
	return Mem{Base: c.bases[i/3], Index: c.stride, Scale: uint8(i % 3)}
}

func (c cursor) advance(bytes Op) {
	for _, base := range c.bases {
		ADDQ(bytes, base)
	}
}

type strip struct {
	element
	stripShape
	c, a, aRow, aCol, bRow reg.Register
	ahead                  Mem
	mask                   vector
}

// matMulStrip emits the product for a few vectors' worth of columns and any
// number of rows. Strides are in bytes. Every four terms it prefetches two lines
// at ahead, and moves that on.
func matMulStrip(t element, shape stripShape) {
	name := fmt.Sprint("strip", t.suffix, "x", shape.vectors)
	if shape.masked {
		name += "Masked"
	}
	function(name, "c, a, b *"+t.goType+", m, k, cRow, aRow, aCol, bRow, add int, mask *int32, ahead *"+t.goType+", aheadStep int", func() {
		s := strip{t, shape, integer("c"), integer("a"), integer("aRow"), integer("aCol"), integer("bRow"), pointer("ahead"), nil}
		if shape.masked {
			s.mask = load(pointer("mask"))
		}
		m := integer("m")
		Label("next")
		s.choosePatch(m)
		for rows := shape.rows; rows > 0; rows-- {
			Label(fmt.Sprint("rows", rows))
			s.patch(rows)
			SUBQ(Imm(uint64(rows)), m)
			JNZ(LabelRef("next"))
			JMP(LabelRef("finished"))
		}
		Label("finished")
	})
}

// choosePatch jumps to the code for the next patch. The last two share their rows
// evenly, so that neither is too small to keep the processor busy.
func (s strip) choosePatch(m reg.Register) {
	for left := 2*s.rows - 1; left > 1; left-- {
		rows := left
		if left > s.rows {
			rows = (left + 1) / 2
		}
		CMPQ(m, Imm(uint64(left)))
		JGE(LabelRef(fmt.Sprint("rows", rows)))
	}
	JMP(LabelRef("rows1"))
}

func (s strip) patch(rows int) {
	sums := make([][]vector, rows)
	for i := range sums {
		for range s.vectors {
			sums[i] = append(sums[i], zero())
		}
	}
	a, b, k := newCursor(s.a, s.aRow, rows), pointer("b"), integer("k")
	if unroll := 4; rows*s.vectors >= 8 && !s.masked {
		loop(k, unroll, func() {
			for range unroll {
				s.term(sums, a, b)
			}
			PREFETCHT1(s.ahead)
			PREFETCHT1(s.ahead.Offset(64))
			ADDQ(scalar("aheadStep"), s.ahead.Base)
		})
	}
	loop(k, 1, func() { s.term(sums, a, b) })

	cRow := integer("cRow")
	when(integer("add"), func() {
		c := Mem{Base: copyOf(s.c)}
		for _, row := range sums {
			for j, sum := range row {
				s.add(s.read(nth(c, j)), sum, sum)
			}
			ADDQ(cRow, c.Base)
		}
	})
	for _, row := range sums {
		for j, sum := range row {
			s.write(sum, nth(Mem{Base: s.c}, j))
		}
		ADDQ(cRow, s.c)
		ADDQ(s.aRow, s.a)
	}
}

// term adds the outer product of a column of A and a row of B.
func (s strip) term(sums [][]vector, a cursor, b Mem) {
	row := make([]vector, s.vectors)
	for j := range row {
		row[j] = s.read(nth(b, j))
	}
	for i := range sums {
		x := s.splat(a.row(i))
		for j, sum := range sums[i] {
			s.fma(row[j], x, sum)
		}
	}
	a.advance(s.aCol)
	ADDQ(s.bRow, b.Base)
}

func (s strip) read(m Mem) vector { return loadMasked(m, s.mask) }

func (s strip) write(v vector, m Mem) {
	if s.masked {
		VMASKMOVPS(v, s.mask, m)
	} else {
		VMOVUPS(v, m)
	}
}

// loadMasked does not touch the memory that a non-nil mask leaves out.
func loadMasked(m Mem, mask vector) vector {
	if mask == nil {
		return load(m)
	}
	v := YMM()
	VMASKMOVPS(m, mask, v)
	return v
}
