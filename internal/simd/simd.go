// Package simd holds the judge's float64 kernels: a matrix product, a maximum and exp.
//
// They share no code with impl, whose answers they judge. Each has an AVX2 form and
// a portable twin.
package simd

import (
	"math"
	"slices"
)

// A product is computed in tiles of this size.
const (
	TileRows = 4
	TileCols = 8
)

// Pad rounds a number of columns up to whole tiles.
func Pad(cols int) int { return (cols + TileCols - 1) / TileCols * TileCols }

// Zeros returns n zeros, in the buffer's memory if it has room.
func Zeros(buffer []float64, n int) []float64 {
	buffer = slices.Grow(buffer[:0], n)[:n]
	clear(buffer)
	return buffer
}

// Packed is the right-hand matrix of a product, stored one tile of columns after another.
type Packed struct {
	rows int
	data []float64
}

// Reset makes it a matrix of zeros.
func (p *Packed) Reset(rows, cols int) {
	p.rows, p.data = rows, Zeros(p.data, rows*Pad(cols))
}

// Values returns its memory, for work on every element alike.
func (p *Packed) Values() []float64 { return p.data }

func (p *Packed) index(row, col int) int { return (col/TileCols*p.rows+row)*TileCols + col%TileCols }

// SetRow writes values into a row, from a column that starts a tile.
func (p *Packed) SetRow(row, col int, values []float64) {
	for at := p.index(row, col); len(values) > 0; at += p.rows * TileCols {
		values = values[copy(p.data[at:at+TileCols], values):]
	}
}

// SetColumn writes values into a column.
func (p *Packed) SetColumn(col int, values []float64) {
	column := p.data[p.index(0, col):]
	for row, x := range values {
		column[row*TileCols] = x
	}
}

// Rows is a row-major matrix of a whole number of tiles of rows.
type Rows struct {
	Data   []float64
	Stride int
}

// Reset gives it room for so many rows and columns, all zero.
func (r *Rows) Reset(rows, cols int) {
	r.Stride = Pad(cols)
	r.Data = Zeros(r.Data, (rows+TileRows-1)/TileRows*TileRows*r.Stride)
}

// Row returns one row, padding included.
func (r Rows) Row(i int) []float64 { return r.Data[i*r.Stride : (i+1)*r.Stride] }

// Range is the positions from First to End−1.
type Range struct{ First, End int }

// Cover widens a range of columns to hold those from first to end−1, from the start of a tile.
func (r *Range) Cover(first, end int) {
	if first < end {
		r.First, r.End = min(r.First, first/TileCols*TileCols), max(r.End, end)
	}
}

// The product takes b in blocks of about this many elements, which stay in the cache
// while every tile of a's rows passes over them.
const blockSize = 1 << 14

// AddProduct adds to c the product of a with a block of b. Column 0 of a meets the
// block's first row, and column 0 of c takes its first column, which starts a tile.
func AddProduct(c, a Rows, b *Packed, rows, cols Range) {
	depth := min(rows.End-rows.First, 256)
	if depth <= 0 {
		return
	}
	width := Pad(blockSize / depth)
	for row := rows.First; row < rows.End; row += depth {
		for col := cols.First; col < cols.End; col += width {
			n, tiles := min(depth, rows.End-row), Pad(min(width, cols.End-col))/TileCols
			block := b.data[b.index(row, col) : b.index(row+n-1, col+tiles*TileCols-1)+1]
			for i := 0; i*a.Stride < len(a.Data); i += TileRows {
				addTiles(c.Data[i*c.Stride+col-cols.First:][:(TileRows-1)*c.Stride+tiles*TileCols], c.Stride,
					a.Data[i*a.Stride+row-rows.First:][:(TileRows-1)*a.Stride+n], a.Stride, block, b.rows*TileCols, n, tiles)
			}
		}
	}
}

// Negligible is the exponent at and below which [Exp] gives 0.
const Negligible = -660

// Max returns the largest of whole tiles of values, none of which is NaN.
func Max(x []float64) float64 { return maximum(x) }

// Exp replaces whole tiles of values by exp(x − shift), and returns their sum.
// No x − shift may be NaN or above 700.
func Exp(x []float64, shift float64) float64 { return exponentials(x, shift) }

// The kernels in use.
var (
	addTiles     = addTilesPortable
	maximum      = slices.Max[[]float64]
	exponentials = exponentialsPortable
)

func addTilesPortable(c []float64, cStride int, a []float64, aStride int, b []float64, bStride, depth, tiles int) {
	for tile := range tiles {
		for i := range TileRows {
			var s0, s1, s2, s3, s4, s5, s6, s7 float64
			for k, x := range a[i*aStride:][:depth] {
				y := (*[TileCols]float64)(b[tile*bStride+k*TileCols:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
				s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
			}
			for j, sum := range [TileCols]float64{s0, s1, s2, s3, s4, s5, s6, s7} {
				c[i*cStride+tile*TileCols+j] += sum
			}
		}
	}
}

func exponentialsPortable(x []float64, shift float64) (sum float64) {
	for i, value := range x {
		if x[i] = 0; value-shift > Negligible {
			x[i] = math.Exp(value - shift)
		}
		sum += x[i]
	}
	return sum
}
