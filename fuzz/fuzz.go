// Package fuzz gives an attention engine a native Go fuzz target, and holds the
// project's own.
//
//	func FuzzMyEngine(f *testing.F) {
//		fuzz.Engine(f, myEngine)
//	}
//
// Its seeds run under plain go test, and go test -fuzz searches on from them. A find
// is shrunk and saved as a case file in conform-failures, ready for conform replay.
package fuzz

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/properties"
)

// A recipe is drawn from at most a few hundred coins, each one bit of the input.
const seeds, seedSize, mostCoins = 16, 24, 1024

// Engine fuzzes an engine on every property, or on those that Options selects.
// At most one Options may be given.
func Engine(f *testing.F, engine attn.Engine, options ...properties.Options) {
	f.Helper()
	check := properties.Check(f, engine, append(slices.Clone(options), properties.Options{})[0])
	source := rand.NewChaCha8([32]byte{})
	for range seeds {
		seed := make([]byte, seedSize)
		_, _ = source.Read(seed) // it never fails
		f.Add(seed)
	}
	target := rapid.MakeFuzz(check)
	f.Fuzz(func(t *testing.T, input []byte) { target(t, coins(input)) })
}

// coins spreads each bit over the eight bytes that rapid reads for a draw. Inputs stay
// short, which the fuzzer needs in order to minimise them quickly. It pads with zeros,
// because rapid skips an input that runs out and the run would still print PASS.
func coins(input []byte) []byte {
	words := make([]byte, 8*mostCoins)
	for bit := range min(8*len(input), mostCoins) {
		words[8*bit] = input[bit/8] >> (bit % 8) & 1
	}
	return words
}
