package edit

import (
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/screen"
)

// With returns a shallow copy of a problem after change has been applied to it.
func With(from *attn.Problem, change func(*attn.Problem)) *attn.Problem {
	p := *from
	change(&p)
	return &p
}

// Without returns the problem less one feature, and less whatever depends on it.
func Without(from *attn.Problem, feature attn.Feature) *attn.Problem {
	p, d := *from, from.Dims()
	switch feature {
	case attn.GQA:
		return RepeatKV(from)
	case attn.CrossLength:
		return Keys(Rows(from, Range(0, min(d.Lq, d.Lk))), Range(0, min(d.Lq, d.Lk)))
	case attn.ValueSize:
		return Channels(from, Range(0, min(d.D, d.Dv)), Range(0, min(d.D, d.Dv)))
	case attn.BlockTable:
		return Unpage(from)
	case attn.KVLen:
		p = *Unpage(from)
		p.KVLen = nil
	case attn.Bias:
		p.Bias, p.BiasGradient = nil, false
	case attn.Gradients:
		p.DOut, p.BiasGradient = nil, false
	default:
		p.SetInput(string(feature), nil)
		ClearOption(&p.Options, feature)
	}
	return &p
}

// ClearOption turns off a feature that is set by an option alone.
func ClearOption(o *attn.Options, feature attn.Feature) {
	switch feature {
	case attn.Scale:
		o.Scale = nil
	case attn.Causal:
		o.Causal = false
	case attn.Windowed:
		o.Window = nil
	case attn.Softcap:
		o.Softcap = 0
	case attn.Dropout:
		o.Dropout, o.Training, o.Seed = 0, false, 0
	case attn.ReturnLSE:
		o.ReturnLSE = false
	case attn.Strided:
		o.Strides = ""
	case attn.BiasGradient:
		o.BiasGradient = false
	default:
	}
}

// Map returns a tensor with f applied to each element and its flat index.
func Map(t *attn.Tensor, f func(at int, x float64) float64) *attn.Tensor {
	values := slices.Clone(t.Float64s())
	for at, x := range values {
		values[at] = f(at, x)
	}
	return attn.FromFloats(t.DType, values, t.Shape...)
}

// AsMask restates causality and the window, which depend on alignment, as a mask.
func AsMask(from *attn.Problem) *attn.Problem {
	p, s := *from, screen.New(from)
	visible := make([]bool, s.B*s.Hq*s.Lq*s.Lk)
	for r := range s.Rows {
		for j := range s.Keys(r) {
			visible[s.Index(r)*s.Lk+j] = true
		}
	}
	p.Mask = attn.FromBools(visible, s.B, s.Hq, s.Lq, s.Lk)
	p.Causal, p.Window, p.Align = false, nil, ""
	return &p
}

// Squared repeats a query until Lq = Lk, where the alignments agree, on the side
// that leaves every row's diagonal where it was. Lq must be below Lk.
func Squared(from *attn.Problem) *attn.Problem {
	d := from.Dims()
	if from.Align == attn.BottomRight {
		return Rows(from, slices.Concat(make([]int, d.Lk-d.Lq), Range(0, d.Lq)))
	}
	return Rows(from, slices.Concat(Range(0, d.Lq), slices.Repeat([]int{d.Lq - 1}, d.Lk-d.Lq)))
}

// OneHot replaces V so that output column c is the weight of key first+c.
func OneHot(from *attn.Problem, first int) *attn.Problem {
	p, d := *Unpage(from), from.Dims()
	p.V = Map(p.V, func(at int, _ float64) float64 {
		if at/d.Dv%d.Lk == first+at%d.Dv {
			return 1
		}
		return 0
	})
	return &p
}
