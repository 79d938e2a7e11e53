package recipetest

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
)

// The tests that draw from it would pass unnoticed on problems with no options.
func TestProblemsUseTheForwardOptions(t *testing.T) {
	used := map[attn.Feature]bool{}
	for seed := range 500 {
		for _, f := range rapid.Custom(Problem).Example(seed).Features() {
			used[f] = true
		}
	}
	for _, f := range []attn.Feature{attn.GQA, attn.Causal, attn.Mask, attn.Bias, attn.Sinks, attn.KVLen, attn.QOffset, attn.BlockTable} {
		if !used[f] {
			t.Errorf("no problem uses %s", f)
		}
	}
}
