package impl

import "github.com/attnconform/attnconform/attn"

// describe restates a valid problem over its own memory.
func describe[F Float](p *attn.Problem) *Attention[F] {
	a := &Attention[F]{
		Dims: p.Dims(), Scale: p.Scale, Softcap: p.Softcap, Sinks: optional(p.Sinks, floats[F]),
		Causal: p.Causal, Window: p.Window, Align: p.Align,
		KeyPadding: optional(p.KeyPadding, (*attn.Tensor).Bools),
		QOffset:    optional(p.QOffset, (*attn.Tensor).Int32s),
		KVLen:      optional(p.KVLen, (*attn.Tensor).Int32s),
		BlockTable: optional(p.BlockTable, (*attn.Tensor).Int32s), PageSize: p.K.Shape[2],
		Dropout: dropoutRate(p), Seed: uint64(p.Seed),
	}
	if p.Mask != nil {
		a.Mask = Broadcast[bool]{p.Mask.Bools(), [4]int(p.Mask.Shape)}
	}
	if p.Bias != nil {
		a.Bias.Shape = [4]int(p.Bias.Shape)
	}
	if isHalf(p.Q) {
		a.half = halves{p.DType(), p.Q.Bits(), p.K.Bits(), p.V.Bits(), optional(p.Bias, (*attn.Tensor).Bits)}
	} else {
		a.Q, a.K, a.V, a.Bias.Data = floats[F](p.Q), floats[F](p.K), floats[F](p.V), optional(p.Bias, floats[F])
	}
	return a
}

func dropoutRate(p *attn.Problem) float64 {
	if p.Drops() {
		return p.Dropout
	}
	return 0
}

func optional[T any](t *attn.Tensor, elements func(*attn.Tensor) []T) []T {
	if t == nil {
		return nil
	}
	return elements(t)
}

func isHalf(t *attn.Tensor) bool { return t.DType == attn.F16 || t.DType == attn.BF16 }

// floats returns a tensor's own memory, or a widened copy of a half type.
func floats[F Float](t *attn.Tensor) []F {
	switch {
	case isHalf(t):
		values := make([]F, t.Len())
		halfKernels[F](t.DType).Widen(values, t.Bits())
		return values
	case isSingle[F]():
		return any(t.Float32s()).([]F)
	}
	return any(t.Float64s()).([]F)
}
