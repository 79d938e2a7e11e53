package properties_test

import (
	"strings"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/properties"
)

func TestAutoMeasuresTheClassThatFusedRefuses(t *testing.T) {
	for name, class := range map[string]string{
		"split-outputs-in-the-dtype": "fused", "scales-q-first": "fused,prescale", "root-of-the-scale-in-both": "fused,prescale", "unfused": "eager,mixed",
	} {
		for _, dtype := range []attn.DType{attn.F16, attn.BF16} {
			o := properties.Options{Select: []string{"precision"}, Effort: properties.Quick, Declare: attn.Capabilities{DTypes: []attn.DType{dtype}, Precision: "auto"}}
			if r := run(t, mutant(name), o); r.Verdict() != properties.Conforms || !strings.Contains(r.Text(), string(dtype)+" "+class+" (measured)") {
				t.Errorf("%s: want %s, got\n%s", name, class, r.Text())
			}
			o.Declare.Precision = "fused"
			if r := run(t, mutant(name), o); class != "fused" && (r.Verdict() != properties.Fails || !strings.Contains(r.Text(), "--precision "+class+" allows it")) {
				t.Errorf("%s: want advice of %s, got\n%s", name, class, r.Text())
			}
		}
	}
}

func TestAListedClassMayNotGetCoarser(t *testing.T) {
	o := properties.Options{Select: []string{"heads"}, Effort: properties.Quick, Declare: attn.Capabilities{DTypes: []attn.DType{attn.BF16}}}
	if r, _ := gate(t, mutant("scales-q-first"), "scope bf16 level=attention precision=fused", o); r.Verdict() != properties.Fails {
		t.Error(r.Text())
	}
	if r, _ := gate(t, mutant("scales-q-first"), "scope bf16 level=attention precision=eager,mixed", o); r.Verdict() != properties.Conforms {
		t.Error(r.Text())
	}
}
