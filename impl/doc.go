// Package impl is fast attention for the CPU, in Go and Go assembly.
//
// [Attention] takes plain float32 or float64 slices and every option of the
// suite. [SingleHead] and [MultiHead] are the textbook forms, [Cache] serves
// decoding, [Layer] adds the projections, and [Engine] offers all of it to the
// suite, in the half types too.
//
// It is a tiled online softmax, so memory grows with the lengths and not with
// their product. Calls use up to GOMAXPROCS cores, give the same bits on any
// number of them, and do not allocate in steady state.
package impl
