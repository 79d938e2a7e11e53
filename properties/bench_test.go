package properties_test

import (
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/properties"
)

func BenchmarkRun(b *testing.B) {
	for _, dtype := range attn.FloatTypes() {
		b.Run(string(dtype), func(b *testing.B) {
			options := properties.Options{Declare: attn.Capabilities{DTypes: []attn.DType{dtype}}}
			for b.Loop() {
				if r, err := properties.Run(b.Context(), impl.Engine(), options); err != nil || r.Verdict() != properties.Conforms {
					b.Fatal(err, r.Text())
				}
			}
		})
	}
}
