//go:build !purego

package simd

import (
	"math"

	"golang.org/x/sys/cpu"
)

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		addTiles, maximum, exponentials = addTilesAVX2, maximumAVX2, exponentialsAVX2
	}
}

// expConstants holds each constant of exponentialsAVX2 four times, in the order it reads them.
var expConstants = func() (table [19][4]float64) { //nolint:unused // read by the assembly
	// ln 2 in two parts, the first short enough that its product with an exponent is exact.
	const ln2High = 0x1.62e42fep-1
	// Adding 1.5·2⁵² rounds to a whole number, and leaves it in the low bits.
	constants := []float64{Negligible, math.Log2E, 0x1.8p52, ln2High, math.Ln2 - ln2High}
	for power := 13; power >= 0; power-- { // Taylor's series: the next term is under 2⁻⁵⁷
		factorial := 1.0
		for n := range power {
			factorial *= float64(n + 1)
		}
		constants = append(constants, 1/factorial)
	}
	for i, x := range constants {
		table[i] = [4]float64{x, x, x, x}
	}
	return table
}()

//go:noescape
func addTilesAVX2(c []float64, cStride int, a []float64, aStride int, b []float64, bStride, depth, tiles int)

//go:noescape
func maximumAVX2(x []float64) float64

//go:noescape
func exponentialsAVX2(x []float64, shift float64) float64
