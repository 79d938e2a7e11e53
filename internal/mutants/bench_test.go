package mutants

import (
	"slices"
	"testing"

	"github.com/attnconform/attnconform/attn"
)

// BenchmarkEngines gives each attention engine about 33 million multiply-adds.
func BenchmarkEngines(b *testing.B) {
	for _, m := range All() {
		engine := m.New()
		if engine.Capabilities().Level == attn.LayerLevel {
			continue
		}
		p := newDrawer(engine, slices.Min(m.DTypes)).plain(dims(1, 1, 1, 512, 512, 64, 64))
		b.Run(m.Name, func(b *testing.B) {
			for b.Loop() {
				if _, err := engine.Attend(b.Context(), p); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
