// Package oracle defines attention in arbitrary precision:
//
//	out = softmax(softcap(scale·q·kᵀ) + bias, over the visible keys) · v
//
// For any finite input, each result is within one float64 ulp of the true value,
// or infinite if that value is beyond float64. Every number is a [math/big.Float]
// with a bound on its error, dot products are exact, and a result whose bound is
// too wide is computed again with more bits.
//
// What a hidden key or value holds is ignored. A visible NaN or infinity makes
// NaN of each result that it reaches, except that a bias of −Inf hides its key and
// a sink of −Inf is no sink. A row with no visible key gives zeros, and a
// log-sum-exp of its sink or else −Inf.
//
// The package shares only package attn with the fast engine, so that the two
// cannot agree by sharing a mistake. To read it, start at attention.go.
package oracle
