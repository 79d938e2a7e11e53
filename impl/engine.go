package impl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl/internal/kernel"
)

// Engine returns this package as an engine for the suite. It sums in float64 for
// f64 and in float32 for the other types, and answers layer problems as well.
func Engine() attn.Engine { return engine{} }

type engine struct{}

func (engine) Capabilities() attn.Capabilities {
	return attn.Capabilities{
		Name:             "impl",
		Version:          kernel.Single.Name,
		DTypes:           attn.FloatTypes(),
		EmptyRows:        attn.EmptyZero,
		Features:         slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool { return f == attn.Strided }),
		Deterministic:    true,
		RejectsBadShapes: true,
	}
}

func (engine) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	if p == nil {
		return nil, p.Validate()
	}
	layout := p.Layout
	p, err := inBHLD(p)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(ctx.Err(), p.Validate()); err != nil {
		return nil, err
	}
	answer := solve[float32]
	if p.DType() == attn.F64 {
		answer = solve[float64]
	}
	outputs, err := answer(p)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{attn.Out, attn.DQ, attn.DK, attn.DV} {
		if t := outputs[name]; t != nil && !p.IsLayer() {
			outputs[name] = layout.Arrange(t)
		}
	}
	return outputs, nil
}

// inBHLD restates a problem in the one layout that [attn.Problem.Validate] checks.
func inBHLD(p *attn.Problem) (*attn.Problem, error) {
	if p.Layout == "" || p.IsLayer() {
		return p, nil
	}
	restated, kvHeads := *p, cmp.Or(p.KVHeads, p.Heads)
	restated.Layout = attn.BHLD
	heads := map[string]int{"q": p.Heads, "k": kvHeads, "v": kvHeads, "d_out": p.Heads}
	for name, t := range p.Inputs() {
		if n, arranged := heads[name]; arranged {
			t, err := p.Layout.Canonical(t, n)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			restated.SetInput(name, t)
		}
	}
	return &restated, nil
}

// solve answers a valid problem, with sums in F.
func solve[F Float](p *attn.Problem) (attn.Outputs, error) {
	outputs, wide := attn.Outputs{}, map[string][]F{}
	for _, spec := range p.Specs() {
		t := attn.Zeros(spec.DType, spec.Shape...)
		if outputs[spec.Name] = t; isHalf(t) {
			wide[spec.Name] = make([]F, t.Len())
		} else {
			wide[spec.Name] = floats[F](t)
		}
	}
	compute := solveAttention[F]
	if p.IsLayer() {
		compute = solveLayer[F]
	}
	if err := compute(p, wide); err != nil {
		return nil, err
	}
	for name, t := range outputs {
		if isHalf(t) {
			halfKernels[F](t.DType).Narrow(t.Bits(), wide[name])
		}
	}
	return outputs, nil
}

func solveAttention[F Float](p *attn.Problem, outputs map[string][]F) error {
	a := describe[F](p)
	var norms []Norm[F]
	if p.ReturnLSE || p.DOut != nil {
		norms = make([]Norm[F], a.Dims.B*a.Dims.Hq*a.Dims.Lq)
	}
	if err := a.Forward(outputs[attn.Out], norms); err != nil {
		return err
	}
	for i := range outputs[attn.LSE] {
		outputs[attn.LSE][i] = norms[i].LSE()
	}
	if p.DOut == nil {
		return nil
	}
	g := Gradients[F]{Q: outputs[attn.DQ], K: outputs[attn.DK], V: outputs[attn.DV], Bias: outputs[attn.DBias]}
	return a.Backward(g, floats[F](p.DOut), outputs[attn.Out], norms)
}

func solveLayer[F Float](p *attn.Problem, outputs map[string][]F) error {
	l := Layer[F]{
		Width: p.X.Shape[2], Heads: p.Heads, WQKV: floats[F](p.WQKV), WOut: floats[F](p.WOut),
		Causal: p.Causal, Dropout: dropoutRate(p), Seed: uint64(p.Seed),
	}
	err := l.Forward(outputs[attn.Out], floats[F](p.X), p.X.Shape[0], optional(p.KeyPadding, (*attn.Tensor).Bools))
	if err != nil || p.DOut == nil {
		return err
	}
	g := LayerGradients[F]{X: outputs[attn.DX], WQKV: outputs[attn.DWQKV], WOut: outputs[attn.DWOut]}
	return l.Backward(g, floats[F](p.DOut))
}
