// Command gen writes the AVX2 kernels. It is a module of its own, so that users of
// impl do not depend on avo. Run it with go generate in the parent folder.
package main

//nolint:revive // dot imports let avo code read as assembly
import . "github.com/mmcloughlin/avo/build"

func main() {
	ConstraintExpr("amd64,!purego")
	for _, t := range []element{single, double} {
		for _, shape := range stripShapes {
			matMulStrip(t, shape)
		}
		scale(t)
		scaleRows(t)
		laneMax(t)
		exp(t)
	}
	for _, width := range []int{1, 2, 4} {
		dots(width)
		blend(width, min(4, 15/(width+1))) // as many as the registers allow
	}
	interleave()
	softcap()
	addBias()
	maskBias()
	clip()
	drop()
	softmaxGrad()
	softcapGrad()
	halves()
	Generate()
}
