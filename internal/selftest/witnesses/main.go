// Witnesses writes a shrunk failure for each cause in the catalogue of faulty engines
// into the built-in corpus, unless it already has one. Run it from the module's root:
//
//	go run ./internal/selftest/witnesses
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/mutants"
	"github.com/attnconform/attnconform/internal/selftest"
	"github.com/attnconform/attnconform/properties"
)

// Larger witnesses would swell the binary, and the properties find those faults anyway.
const largestFile = 32 << 10

func main() {
	faults := slices.DeleteFunc(mutants.All(), func(m mutants.Mutant) bool { return !m.Faulty })
	// A fault with a public report stands for its cause before one without.
	slices.SortStableFunc(faults, func(a, b mutants.Mutant) int { return min(len(b.Source), 1) - min(len(a.Source), 1) })
	for _, m := range faults {
		path := filepath.Join("corpus", "cases", "planted-"+m.Cause+".safetensors")
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := writeWitness(m, path); err != nil {
			log.Fatal(err)
		}
	}
}

func writeWitness(m mutants.Mutant, path string) error {
	result, err := selftest.Run(context.Background(), m, m.DTypes[0], properties.Options{FailFast: true})
	if err != nil || len(result.Report.Failures) == 0 || result.Report.Failures[0].Flaky {
		return err
	}
	c := result.Report.Failures[0].Case
	c.Note, c.Source = m.Note, m.Source
	data, err := corpus.Encode(c)
	if err != nil || len(data) > largestFile {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
