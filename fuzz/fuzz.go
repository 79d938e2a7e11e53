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

// A recipe takes a few hundred draws of eight bytes each.
const seeds, seedSize = 16, 4096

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
	f.Fuzz(func(t *testing.T, input []byte) {
		// rapid skips an input that runs out, and the run would still print PASS.
		target(t, append(slices.Clone(input), make([]byte, seedSize)...))
	})
}
