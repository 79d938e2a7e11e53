package fuzz_test

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/fuzz"
	"github.com/attnconform/attnconform/impl"
	"github.com/attnconform/attnconform/oracle"
	"github.com/attnconform/attnconform/properties"
)

// counted fails a target whose seeds never reach the engine.
type counted struct {
	attn.Engine
	calls int
}

func (c *counted) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	c.calls++
	return c.Engine.Attend(ctx, p)
}

func target(f *testing.F, engine attn.Engine, o properties.Options) {
	f.Helper()
	probed, fuzzed := &counted{Engine: engine}, &counted{Engine: engine}
	properties.Check(f, probed, o)
	fuzz.Engine(f, fuzzed, o)
	if flag.Lookup("test.fuzz").Value.String() == "" && fuzzed.calls <= probed.calls {
		f.Error("no seed reached the engine")
	}
}

func property(f *testing.F, name string) {
	f.Helper()
	target(f, impl.Engine(), properties.Options{Select: []string{name}})
}

func FuzzEveryProperty(f *testing.F) { target(f, impl.Engine(), properties.Options{}) }

func FuzzLayer(f *testing.F) {
	target(f, impl.Engine(), properties.Options{Declare: attn.Capabilities{Level: attn.LayerLevel}})
}

func FuzzProjections(f *testing.F) {
	target(f, impl.Engine(), properties.Options{Select: []string{"projections"}, Declare: attn.Capabilities{Level: attn.LayerLevel}})
}

func FuzzOracle(f *testing.F)          { property(f, "oracle") }
func FuzzRowSums(f *testing.F)         { property(f, "row-sums") }
func FuzzCausal(f *testing.F)          { property(f, "causal") }
func FuzzPadding(f *testing.F)         { property(f, "padding") }
func FuzzHeads(f *testing.F)           { property(f, "heads") }
func FuzzScale(f *testing.F)           { property(f, "scale") }
func FuzzExtremes(f *testing.F)        { property(f, "extremes") }
func FuzzEmptyRows(f *testing.F)       { property(f, "empty-rows") }
func FuzzLengths(f *testing.F)         { property(f, "lengths") }
func FuzzLongRows(f *testing.F)        { property(f, "long-rows") }
func FuzzModelShapes(f *testing.F)     { property(f, "model-shapes") }
func FuzzVisibility(f *testing.F)      { property(f, "visibility") }
func FuzzWindow(f *testing.F)          { property(f, "window") }
func FuzzBias(f *testing.F)            { property(f, "bias") }
func FuzzSoftcap(f *testing.F)         { property(f, "softcap") }
func FuzzRunningMax(f *testing.F)      { property(f, "running-max") }
func FuzzPrecision(f *testing.F)       { property(f, "precision") }
func FuzzGQA(f *testing.F)             { property(f, "gqa") }
func FuzzBatch(f *testing.F)           { property(f, "batch") }
func FuzzPermutation(f *testing.F)     { property(f, "permutation") }
func FuzzLinearity(f *testing.F)       { property(f, "linearity") }
func FuzzBroadcast(f *testing.F)       { property(f, "broadcast") }
func FuzzState(f *testing.F)           { property(f, "state") }
func FuzzNaN(f *testing.F)             { property(f, "nan") }
func FuzzInputsUnchanged(f *testing.F) { property(f, "inputs-unchanged") }
func FuzzDeterminism(f *testing.F)     { property(f, "determinism") }
func FuzzBadShapes(f *testing.F)       { property(f, "bad-shapes") }
func FuzzDropout(f *testing.F)         { property(f, "dropout") }
func FuzzGradients(f *testing.F)       { property(f, "gradients") }
func FuzzLSE(f *testing.F)             { property(f, "lse") }
func FuzzSinks(f *testing.F)           { property(f, "sinks") }
func FuzzDecoding(f *testing.F)        { property(f, "decoding") }
func FuzzCache(f *testing.F)           { property(f, "cache") }
func FuzzPaging(f *testing.F)          { property(f, "paging") }

// promising is the oracle, which makes the two promises that impl does not.
type promising struct{}

func (promising) Capabilities() attn.Capabilities {
	return attn.Capabilities{
		DTypes: []attn.DType{attn.F64}, HiddenNaNSafe: true, MaxLength: 12, MaxHeadSize: 8, MaxHeads: 2, MaxBatch: 2,
		Features: []attn.Feature{attn.Strided, attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding, attn.EitherAlign},
	}
}

func (promising) Attend(_ context.Context, p *attn.Problem) (attn.Outputs, error) {
	return oracle.Attend(p, oracle.Options{})
}

func FuzzStrides(f *testing.F) {
	target(f, promising{}, properties.Options{Select: []string{"strides"}})
}
func FuzzHiddenNaN(f *testing.F) {
	target(f, promising{}, properties.Options{Select: []string{"hidden-nan"}})
}

func TestEachPropertyHasATarget(t *testing.T) {
	source, err := os.ReadFile("properties_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range properties.List()[1:] {
		if !strings.Contains(string(source), `"`+info.Name+`"`) {
			t.Errorf("%s has no fuzz target", info.Name)
		}
	}
}
