// Package gomlx_test gates GoMLX's attention, on its pure Go back end, in process.
package gomlx_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/gomlx/gomlx/backends"
	"github.com/gomlx/gomlx/backends/simplego"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/tensors"
	"github.com/gomlx/gomlx/pkg/ml/layers/attention"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/properties"
)

func TestConforms(t *testing.T) {
	backend, err := simplego.New("ops_sequential") // so that a panic fails one case, and not the process
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Finalize()

	capabilities := attn.Capabilities{
		Name:        "gomlx",
		Features:    []attn.Feature{attn.Scale, attn.Causal, attn.Mask, attn.Bias, attn.GQA},
		Unsupported: []attn.Feature{attn.ValueSize},
		// A row that a mask empties is 0, and one that a −Inf bias empties is NaN.
		EmptyRows: attn.EmptyUndefined,
		// Core takes one mask or the causal flag, and builds a square causal mask.
		Exclusive: [][]attn.Feature{
			{attn.Mask, attn.Bias}, {attn.Causal, attn.Mask}, {attn.Causal, attn.Bias}, {attn.Causal, attn.CrossLength},
		},
	}
	properties.Test(t, attn.Func(capabilities, func(p *attn.Problem) (*attn.Tensor, error) {
		return attend(backend, p)
	}))
}

func attend(backend backends.Backend, p *attn.Problem) (*attn.Tensor, error) {
	d := p.Dims()
	scale := *cmp.Or(p.Scale, new(1/math.Sqrt(float64(d.D))))
	out, err := graph.ExecOnce(backend, func(g *graph.Graph) *graph.Node {
		q, k, v, mask := constant(g, p.Q), constant(g, p.K), constant(g, p.V), constant(g, cmp.Or(p.Mask, p.Bias))
		if mask != nil { // the fused kernel panics unless the rows and keys are written out
			mask = graph.BroadcastToDims(mask, mask.Shape().Dim(0), mask.Shape().Dim(1), d.Lq, d.Lk)
		}
		out, _ := attention.Core(nil, q, k, v, scale, mask, 0, attention.LayoutBHSD, p.Causal, false)
		return out
	})
	if err != nil {
		return nil, err
	}
	values, err := tensors.CopyFlatData[float32](out)
	if err != nil {
		return nil, err
	}
	return attn.FromFloats(attn.F32, values, out.Shape().Dimensions...), nil
}

func constant(g *graph.Graph, t *attn.Tensor) *graph.Node {
	switch {
	case t == nil:
		return nil
	case t.DType == attn.Bool:
		return graph.ConstTensor(g, tensors.FromFlatDataAndDimensions(t.Bools(), t.Shape...))
	default:
		return graph.ConstTensor(g, tensors.FromFlatDataAndDimensions(t.Float32s(), t.Shape...))
	}
}
