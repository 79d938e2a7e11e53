// Package recipetest draws small problems for the tests of the packages that work on them.
package recipetest

import (
	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/oracle"
)

// Space takes every feature, in f32.
func Space() *recipe.Space {
	return &recipe.Space{DType: attn.F32, Capabilities: attn.Capabilities{
		Level: attn.AttentionLevel, Features: attn.AllFeatures(), EmptyRows: attn.EmptyZero,
		Exclusive: [][]attn.Feature{{attn.BlockTable, attn.Gradients}},
	}}
}

// Problem draws a forward problem with any options, small enough for the oracle.
func Problem(t *rapid.T) *attn.Problem {
	r := recipe.Draw(t).With(recipe.Pick(t, attn.Scale, attn.Sinks, attn.KVLen, attn.QOffset, attn.BlockTable, attn.ReturnLSE))
	group := 1 + r.Hq/r.Hkv%3
	r.B, r.Hkv, r.Lq, r.Lk, r.D, r.Dv = 1+r.B%3, 1+r.Hkv%2, 1+r.Lq%7, 1+r.Lk%9, 1+r.D%4, 1+r.Dv%4
	r.Hq = group * r.Hkv
	r, _ = Space().Fit(r)
	maker := recipe.NewMaker(r, Space())
	return maker.Finish(maker.Build())
}

// Answer is the oracle's output. The problem must be valid.
func Answer(t *rapid.T, p *attn.Problem) *attn.Tensor {
	outputs, err := oracle.Attend(p, oracle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return outputs[attn.Out]
}
