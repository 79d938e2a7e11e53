package attn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Validate reports, naming the values, why a BHLD problem has no defined answer.
func (p *Problem) Validate() error {
	if p == nil {
		return errors.New("there is no problem: it is nil")
	}
	if !p.Layout.isCanonical() {
		return fmt.Errorf("the problem is in layout %s, not %s", p.Layout, BHLD)
	}
	for name, t := range p.Inputs() {
		if err := t.check(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if t.Len() == 0 {
			return fmt.Errorf("%s is empty: %v", name, t)
		}
	}
	operands := p.checkAttention
	if p.IsLayer() {
		operands = p.checkLayer
	}
	for _, check := range []func() error{operands, p.checkExtras, p.checkOptions} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

const anySize = -1

func expect(name string, t *Tensor, dtype DType, shape ...int) error {
	if t == nil {
		return nil
	}
	if t.DType != dtype {
		return fmt.Errorf("%s is %s, and must be %s", name, t.DType, dtype)
	}
	if len(t.Shape) != len(shape) {
		return fmt.Errorf("%s has shape %v, and must have %d axes", name, t.Shape, len(shape))
	}
	for axis, size := range shape {
		if size != anySize && size != t.Shape[axis] {
			return fmt.Errorf("%s has shape %v, and axis %d must be %d", name, t.Shape, axis, size)
		}
	}
	return nil
}

func expectBroadcast(name string, t *Tensor, dtype DType, shape ...int) error {
	if t != nil && len(t.Shape) == len(shape) {
		for axis, size := range t.Shape {
			if size == 1 {
				shape[axis] = 1
			}
		}
	}
	return expect(name, t, dtype, shape...)
}

func expectFloats(name string, t *Tensor, rank int) error {
	if !t.DType.IsFloat() {
		return fmt.Errorf("%s is %s, and must be f64, f32, f16 or bf16", name, t.DType)
	}
	return expect(name, t, t.DType, slices.Repeat([]int{anySize}, rank)...)
}

func expectRange(name string, t *Tensor, low, high int) error {
	if t == nil {
		return nil
	}
	for _, n := range t.Int32s() {
		if int(n) < low || int(n) > high {
			return fmt.Errorf("%s holds %d, outside %d to %d", name, n, low, high)
		}
	}
	return nil
}

func (p *Problem) checkAttention() error {
	if p.Q == nil || p.K == nil || p.V == nil || p.WQKV != nil || p.WOut != nil {
		return errors.New("a problem needs either q, k and v, or x, w_qkv and w_out")
	}
	if err := expectFloats("q", p.Q, 4); err != nil {
		return err
	}
	q, kvBatch := p.Q.Shape, p.Q.Shape[0]
	if p.BlockTable != nil {
		kvBatch = anySize
	}
	if err := expect("k", p.K, p.Q.DType, kvBatch, anySize, anySize, q[3]); err != nil {
		return fmt.Errorf("%w to match q %v", err, q)
	}
	k := p.K.Shape
	if err := expect("v", p.V, p.Q.DType, k[0], k[1], k[2], anySize); err != nil {
		return fmt.Errorf("%w to match k %v", err, k)
	}
	if q[1]%k[1] != 0 {
		return fmt.Errorf("%d KV heads do not divide %d query heads", k[1], q[1])
	}
	if err := expect("block_table", p.BlockTable, I32, q[0], anySize); err != nil {
		return err
	}
	return expectRange("block_table", p.BlockTable, 0, k[0]-1)
}

func (p *Problem) checkLayer() error {
	if p.WQKV == nil || p.WOut == nil || p.Q != nil || p.K != nil || p.V != nil {
		return errors.New("a layer needs x, w_qkv and w_out, and no q, k or v")
	}
	if err := expectFloats("x", p.X, 3); err != nil {
		return err
	}
	width := p.X.Shape[2]
	if p.Heads < 1 || width%p.Heads != 0 {
		return fmt.Errorf("%d heads do not divide width %d", p.Heads, width)
	}
	if p.BlockTable != nil {
		return errors.New("a layer does not take block_table")
	}
	for _, feature := range p.Features() {
		if !LayerLevel.Has(feature) {
			return fmt.Errorf("a layer does not take %s", feature)
		}
	}
	return cmp.Or(expect("w_qkv", p.WQKV, p.X.DType, 3*width, width), expect("w_out", p.WOut, p.X.DType, width, width))
}

func (p *Problem) checkExtras() error {
	if p.BiasGradient && (p.Bias == nil || p.DOut == nil) {
		return errors.New("bias_gradient needs bias and d_out")
	}
	d, dtype := p.Dims(), p.DType()
	if err := cmp.Or(
		expectBroadcast("mask", p.Mask, Bool, d.B, d.Hq, d.Lq, d.Lk),
		expectBroadcast("bias", p.Bias, dtype, d.B, d.Hq, d.Lq, d.Lk),
		expect("key_padding", p.KeyPadding, Bool, d.B, d.Lk),
		expect("q_offset", p.QOffset, I32, d.B),
		expect("kv_len", p.KVLen, I32, d.B),
		expect("sinks", p.Sinks, dtype, d.Hq),
		expect("d_out", p.DOut, dtype, p.Specs()[0].Shape...),
	); err != nil {
		return err
	}
	return expectRange("kv_len", p.KVLen, 0, d.Lk)
}

// ErrAmbiguousAlign is wrapped by [Problem.Validate] when the answer depends on
// an alignment that was not given.
var ErrAmbiguousAlign = errors.New("align must be given, as top-left or bottom-right")

func (p *Problem) checkOptions() error {
	d := p.Dims()
	switch {
	case p.Scale != nil && (math.IsNaN(*p.Scale) || math.IsInf(*p.Scale, 0)):
		return fmt.Errorf("scale is %v, and must be finite", *p.Scale)
	case !(p.Softcap >= 0) || math.IsInf(p.Softcap, 0):
		return fmt.Errorf("softcap is %v, and must be positive and finite", p.Softcap)
	case p.Window != nil && (min(p.Window[0], p.Window[1]) < -1 || max(p.Window[0], p.Window[1]) > math.MaxInt32):
		return fmt.Errorf("window is %v, and each side must be from -1 (unbounded) to %d", *p.Window, math.MaxInt32)
	case !(p.Dropout >= 0 && p.Dropout < 1):
		return fmt.Errorf("dropout is %v, and must be at least 0 and below 1", p.Dropout)
	case p.BlockTable != nil && (p.KVLen == nil || p.DOut != nil):
		return errors.New("block_table needs kv_len, and has no gradient")
	case p.Align == "" && p.NeedsAlign():
		return fmt.Errorf("causal or window with Lq = %d and Lk = %d is ambiguous: %w", d.Lq, d.Lk, ErrAmbiguousAlign)
	}
	return cmp.Or(oneOf("align", p.Align, TopLeft, BottomRight), oneOf("strides", p.Strides, Transposed, Sliced, Stepped))
}

// NeedsAlign reports whether the two alignments could give different answers.
func (p *Problem) NeedsAlign() bool {
	d := p.Dims()
	return p != nil && (p.Causal || p.Window != nil) && p.QOffset == nil && (d.Lq != d.Lk || p.KVLen != nil)
}

func oneOf[S ~string](name string, value S, allowed ...S) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, and must be one of %v", name, value, allowed)
}
