package attn

import "slices"

// Feature is something that a problem may use and an engine may lack.
type Feature string

// Features that an engine is tested on only if it declares them.
const (
	Scale      Feature = "scale"
	Causal     Feature = "causal"
	Windowed   Feature = "window"
	Mask       Feature = "mask"
	KeyPadding Feature = "key_padding"
	Bias       Feature = "bias"
	Softcap    Feature = "softcap"
	Dropout    Feature = "dropout"
	QOffset    Feature = "q_offset"
	KVLen      Feature = "kv_len"
	Sinks      Feature = "sinks"
	ReturnLSE  Feature = "return_lse"
	BlockTable Feature = "block_table"

	Strided      Feature = "strided"
	Gradients    Feature = "gradients"
	BiasGradient Feature = "bias_gradient"
	// EitherAlign means that the engine reads each problem's Align.
	EitherAlign Feature = "align"
)

// Features of shape, which are probed unless the engine declares or denies them.
const (
	GQA         Feature = "gqa"          // Hkv < Hq
	CrossLength Feature = "cross_length" // Lq ≠ Lk
	ValueSize   Feature = "value_size"   // Dv ≠ D
)

// AllFeatures lists every feature.
func AllFeatures() []Feature {
	return []Feature{
		GQA, CrossLength, ValueSize, Scale, Causal, Windowed, Mask, KeyPadding, Bias, Softcap, Dropout,
		QOffset, KVLen, Sinks, ReturnLSE, BlockTable, Strided, Gradients, BiasGradient, EitherAlign,
	}
}

// Features lists what the problem uses, in the order of [AllFeatures].
func (p *Problem) Features() []Feature {
	if p == nil {
		return nil
	}
	d := p.Dims()
	used := map[Feature]bool{
		GQA: d.Hq != d.Hkv, CrossLength: d.Lq != d.Lk, ValueSize: d.D != d.Dv,
		Scale: p.Scale != nil, Causal: p.Causal, Windowed: p.Window != nil,
		Mask: p.Mask != nil, KeyPadding: p.KeyPadding != nil, Bias: p.Bias != nil,
		Softcap: p.Softcap != 0, Dropout: p.Dropout != 0,
		QOffset: p.QOffset != nil, KVLen: p.KVLen != nil, Sinks: p.Sinks != nil,
		ReturnLSE: p.ReturnLSE, BlockTable: p.BlockTable != nil,
		Strided: p.Strides != "", Gradients: p.DOut != nil, BiasGradient: p.BiasGradient,
	}
	return slices.DeleteFunc(AllFeatures(), func(f Feature) bool { return !used[f] })
}

// Level is how much of a model an engine computes.
type Level string

// The levels.
const (
	AttentionLevel Level = "attention"
	LayerLevel     Level = "layer"
)

// Has reports whether a feature exists at this level.
func (l Level) Has(f Feature) bool {
	return l != LayerLevel || slices.Contains([]Feature{Causal, KeyPadding, Dropout, Strided, Gradients}, f)
}
