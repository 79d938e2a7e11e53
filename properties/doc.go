// Package properties holds any attention engine to the big.Float oracle.
//
// The promise: an engine that computes the documented formula, in the precision
// that it declares, passes whatever its summation order or tiling, and there is no
// tolerance to tune. A failure comes with a small case and, where one hypothesis
// fits, its cause. What could not be checked is listed, and is never a pass.
//
// [Test] gates an engine from go test. [Run] does the same work and returns a [Report].
package properties
