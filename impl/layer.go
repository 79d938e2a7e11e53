package impl

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/attnconform/attnconform/attn"
)

// Layer is self-attention with its projections, which have no bias. It keeps the
// activations of its last Forward for Backward, so it serves one goroutine at a time.
type Layer[F Float] struct {
	Width, Heads int
	WQKV         []F // [3·Width,Width]; the rows make Q, then K, then V
	WOut         []F // [Width,Width]

	Causal  bool
	Dropout float64 // leave it zero outside training
	Seed    uint64

	x          []F
	attention  Attention[F]
	qkv, dQKV  buffer[F]
	out, dOut  buffer[F] // of the attention, before WOut
	norms      buffer[Norm[F]]
	multiplier multiplier[F]
}

// LayerGradients receives the gradients of a [Layer], each shaped as its input.
type LayerGradients[F Float] struct{ X, WQKV, WOut []F }

// Forward writes the output for x. Both are [batch,T,Width]. keyPadding is nil or
// [batch,T], and true for padding.
func (l *Layer[F]) Forward(out, x []F, batch int, keyPadding []bool) error {
	l.x = nil
	if err := l.validate(out, x, batch); err != nil {
		return err
	}
	tokens, size := len(x)/l.Width, l.Width/l.Heads
	qkv := l.qkv.take(3 * len(x))
	for part := range 3 {
		l.multiplier.set(third(qkv, part), l.matrix(x), l.matrix(third(l.WQKV, part)).transposed())
	}
	l.attention = Attention[F]{
		Dims:   attn.Dims{B: batch, Hq: l.Heads, Hkv: l.Heads, Lq: tokens / batch, Lk: tokens / batch, D: size, Dv: size},
		Layout: attn.BLD,
		Q:      third(qkv, 0), K: third(qkv, 1), V: third(qkv, 2),
		Causal: l.Causal, KeyPadding: keyPadding, Dropout: l.Dropout, Seed: l.Seed,
	}
	merged := l.out.take(len(x))
	if err := l.attention.Forward(merged, l.norms.take(tokens*l.Heads)); err != nil {
		return err
	}
	l.multiplier.set(out, l.matrix(merged), l.matrix(l.WOut).transposed())
	l.x = x
	return nil
}

// Backward overwrites g with the gradients of the last [Layer.Forward], whose
// inputs and weights must not have changed since.
func (l *Layer[F]) Backward(g LayerGradients[F], dOut []F) error {
	if l.x == nil {
		return errors.New("the layer has no forward pass to differentiate")
	}
	n, tokens := len(l.x), len(l.x)/l.Width
	if err := cmp.Or(
		checkSize("dOut", len(dOut), tokens, l.Width),
		checkSize("the gradient of x", len(g.X), tokens, l.Width),
		checkSize("the gradient of WQKV", len(g.WQKV), 3*l.Width, l.Width),
		checkSize("the gradient of WOut", len(g.WOut), l.Width, l.Width),
	); err != nil {
		return err
	}
	merged, dMerged, dQKV := l.out.take(n), l.dOut.take(n), l.dQKV.take(3*n)
	l.multiplier.set(g.WOut, l.matrix(dOut).transposed(), l.matrix(merged))
	l.multiplier.set(dMerged, l.matrix(dOut), l.matrix(l.WOut))
	inner := Gradients[F]{Q: third(dQKV, 0), K: third(dQKV, 1), V: third(dQKV, 2)}
	if err := l.attention.Backward(inner, dMerged, merged, l.norms.take(tokens*l.Heads)); err != nil {
		return err
	}
	clear(g.X)
	for part := range 3 {
		dPart := l.matrix(third(dQKV, part))
		l.multiplier.set(third(g.WQKV, part), dPart.transposed(), l.matrix(l.x))
		l.multiplier.add(g.X, dPart, l.matrix(third(l.WQKV, part)))
	}
	return nil
}

func (l *Layer[F]) validate(out, x []F, batch int) error {
	if err := checkHeads(l.Heads, l.Width); err != nil {
		return err
	}
	if batch < 1 || len(x) == 0 || len(x)%l.Width != 0 || len(x)/l.Width%batch != 0 {
		return fmt.Errorf("x has %d elements, which do not make %d sequences of width %d", len(x), batch, l.Width)
	}
	return cmp.Or(
		checkSize("WQKV", len(l.WQKV), 3*l.Width, l.Width),
		checkSize("WOut", len(l.WOut), l.Width, l.Width),
		checkSize("out", len(out), len(x)/l.Width, l.Width),
	)
}

func checkHeads(heads, width int) error {
	if heads < 1 || width < 1 || width%heads != 0 {
		return fmt.Errorf("%d heads do not divide width %d", heads, width)
	}
	return nil
}

func (l *Layer[F]) matrix(data []F) matrix[F] {
	return matrix[F]{data: data, rows: len(data) / l.Width, columns: l.Width, rowStep: l.Width, columnStep: 1}
}

func third[F Float](values []F, part int) []F { return values[part*len(values)/3:][:len(values)/3] }
