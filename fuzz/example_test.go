package fuzz_test

import (
	"testing"

	"github.com/attnconform/attnconform/fuzz"
	"github.com/attnconform/attnconform/impl"
)

// The whole of a target. Search with go test -fuzz FuzzMyEngine.
func FuzzMyEngine(f *testing.F) {
	fuzz.Engine(f, impl.Engine())
}
