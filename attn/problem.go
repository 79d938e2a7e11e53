package attn

import (
	"cmp"
	"iter"
	"slices"
)

// Problem is one call of an engine:
//
//	out = softmax(softcap(scale·q·kᵀ) + bias, over the visible keys) · v
//
// A key is visible when every rule lets it through. Nil and zero fields are unused.
type Problem struct {
	Q *Tensor // [B,Hq,Lq,D]
	K *Tensor // [B,Hkv,Lk,D]; query head h reads KV head h/(Hq/Hkv)
	V *Tensor // [B,Hkv,Lk,Dv]

	Mask       *Tensor // Bool [B,Hq,Lq,Lk], any axis may be 1; true is visible
	KeyPadding *Tensor // Bool [B,Lk]; true is padding
	Bias       *Tensor // as Q's type, [B,Hq,Lq,Lk], any axis may be 1; −Inf hides a key

	// QOffset, I32 [B], is the key position of query row 0. It overrides Align.
	QOffset *Tensor
	// KVLen, I32 [B], hides the keys from that position on, whatever they hold,
	// NaN included. Under BottomRight the offset becomes KVLen − Lq.
	KVLen *Tensor
	// Sinks, as Q's type, [Hq], is one more logit in each row's softmax, with no
	// value. It is not scaled, capped, masked or dropped.
	Sinks *Tensor
	// BlockTable, I32 [B,N], makes K and V pools of pages, [P,Hkv,S,D] and
	// [P,Hkv,S,Dv]: key j of batch b is slot j%S of page BlockTable[b,j/S], and Lk
	// is N·S. It needs KVLen. Every entry names a page, even past the length.
	BlockTable *Tensor

	// X, in place of Q, K and V, makes this a layer: self-attention over
	// X·WQKVᵀ, split into Heads contiguous runs, merged, and multiplied by WOutᵀ.
	X    *Tensor // [B,T,C]
	WQKV *Tensor // [3C,C]; rows are Q, then K, then V
	WOut *Tensor // [C,C]

	// DOut, shaped as the output, asks for gradients as well.
	DOut *Tensor

	Options
}

// Options are the settings of a [Problem] that are not tensors.
type Options struct {
	Scale   *float64 `json:"scale,omitempty"`   // nil is 1/√D
	Causal  bool     `json:"causal,omitempty"`  // row i sees j ≤ i+offset
	Window  *Window  `json:"window,omitempty"`  // row i sees i+offset−left ≤ j ≤ i+offset+right
	Align   Align    `json:"align,omitempty"`   // sets offset
	Softcap float64  `json:"softcap,omitempty"` // cap·tanh(x/cap), before bias and masks

	Dropout  float64 `json:"dropout,omitempty"`  // chance that a weight is zeroed; the rest are divided by 1−Dropout
	Training bool    `json:"training,omitempty"` // dropout acts only when set
	Seed     uint32  `json:"seed,omitempty"`     // for engines whose dropout can be seeded

	ReturnLSE    bool `json:"return_lse,omitempty"`    // also return each row's natural log-sum-exp, sink included
	BiasGradient bool `json:"bias_gradient,omitempty"` // with DOut and Bias, also return the bias's gradient

	Heads   int     `json:"heads,omitempty"`    // for a layer, and in the BLD layout
	KVHeads int     `json:"kv_heads,omitempty"` // in the BLD layout, when it differs from Heads
	Layout  Layout  `json:"layout,omitempty"`   // set by [Problem.InLayout]; empty is BHLD
	Strides Strides `json:"strides,omitempty"`  // a request to engines whose arrays have strides
}

// Window is how far a row sees to the left and to the right; −1 is unbounded.
type Window [2]int

// Align places the diagonal that Causal and Window measure from.
type Align string

// The alignments. They agree when Lq = Lk, and then Align may be empty.
const (
	TopLeft     Align = "top-left"     // offset 0
	BottomRight Align = "bottom-right" // offset Lk − Lq
)

// Strides asks that the float inputs be non-contiguous views of the same values.
type Strides string

// The arrangements in memory. All strides are positive.
const (
	Transposed Strides = "transposed" // axes 1 and 2 are stored swapped
	Sliced     Strides = "sliced"     // a window into a larger array, at an offset
	Stepped    Strides = "stepped"    // every second element of the last axis
)

// Dims are the sizes of a problem. For a layer, Lq = Lk = T and D = Dv = C/Heads.
type Dims struct{ B, Hq, Hkv, Lq, Lk, D, Dv int }

// IsLayer reports whether the problem includes the projections.
func (p *Problem) IsLayer() bool { return p != nil && p.X != nil }

// Drops reports whether dropout is in effect.
func (p *Problem) Drops() bool { return p != nil && p.Training && p.Dropout > 0 }

// DType is the type that the problem runs in, or "" if it has no operand.
func (p *Problem) DType() DType {
	if p == nil || p.X == nil && p.Q == nil {
		return ""
	}
	return cmp.Or(p.X, p.Q).DType
}

// hasOperands reports whether the tensors that give a problem its sizes are there, with
// the right number of axes.
func (p *Problem) hasOperands() bool {
	if p.IsLayer() {
		return len(p.X.Shape) == 3 && p.Heads > 0 && p.WQKV != nil && p.WOut != nil
	}
	if p == nil || p.Layout == BLD && p.Heads < 1 || p.BlockTable != nil && len(p.BlockTable.Shape) != 2 {
		return false
	}
	return !slices.ContainsFunc([]*Tensor{p.Q, p.K, p.V}, func(t *Tensor) bool { return t == nil || len(t.Shape) != len(cmp.Or(p.Layout, BHLD)) })
}

// Dims returns the sizes of a problem, in any layout. They are zero if it lacks an operand.
func (p *Problem) Dims() Dims {
	if !p.hasOperands() {
		return Dims{}
	}
	if p.IsLayer() {
		x := p.X.Shape
		return Dims{x[0], p.Heads, p.Heads, x[1], x[1], x[2] / p.Heads, x[2] / p.Heads}
	}
	q := p.Layout.canonicalShape(p.Q.Shape, p.Heads)
	k := p.Layout.canonicalShape(p.K.Shape, p.kvHeads())
	v := p.Layout.canonicalShape(p.V.Shape, p.kvHeads())
	d := Dims{q[0], q[1], k[1], q[2], k[2], q[3], v[3]}
	if p.BlockTable != nil {
		d.Lk *= p.BlockTable.Shape[1]
	}
	return d
}

type slot struct {
	name   string
	tensor **Tensor
}

func (p *Problem) slots() [14]slot {
	return [...]slot{
		{"q", &p.Q}, {"k", &p.K}, {"v", &p.V},
		{"x", &p.X}, {"w_qkv", &p.WQKV}, {"w_out", &p.WOut},
		{"mask", &p.Mask}, {"key_padding", &p.KeyPadding}, {"bias", &p.Bias},
		{"q_offset", &p.QOffset}, {"kv_len", &p.KVLen}, {"sinks", &p.Sinks}, {"block_table", &p.BlockTable},
		{"d_out", &p.DOut},
	}
}

// Inputs yields the tensors in use, under their names in case files and the protocol.
func (p *Problem) Inputs() iter.Seq2[string, *Tensor] {
	return func(yield func(string, *Tensor) bool) {
		for _, s := range cmp.Or(p, &Problem{}).slots() {
			if *s.tensor != nil && !yield(s.name, *s.tensor) {
				return
			}
		}
	}
}

// SetInput sets a tensor by name, and reports whether there is such an input.
func (p *Problem) SetInput(name string, t *Tensor) bool {
	for _, s := range p.slots() {
		if s.name == name {
			*s.tensor = t
			return true
		}
	}
	return false
}

// Clone returns a deep copy. The clone of nil is nil.
func (p *Problem) Clone() *Problem {
	if p == nil {
		return nil
	}
	clone := *p
	for name, t := range p.Inputs() {
		clone.SetInput(name, t.Clone())
	}
	if p.Scale != nil {
		clone.Scale = new(*p.Scale)
	}
	if p.Window != nil {
		clone.Window = new(*p.Window)
	}
	return &clone
}
