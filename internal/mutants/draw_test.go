package mutants

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

func dims(b, hq, hkv, lq, lk, d, dv int) attn.Dims {
	return attn.Dims{B: b, Hq: hq, Hkv: hkv, Lq: lq, Lk: lk, D: d, Dv: dv}
}

// shapes run from cheap to dear, and between them reach every fault's trigger.
var shapes = []attn.Dims{
	dims(1, 1, 1, 1, 1, 3, 3), dims(2, 2, 2, 4, 4, 3, 5), dims(2, 6, 2, 3, 12, 4, 4), dims(2, 6, 2, 3, 6, 4, 4),
	dims(2, 2, 1, 1, 6, 4, 4), dims(1, 1, 1, 6, 3, 35, 2), dims(1, 1, 1, 16, 16, 64, 64), dims(1, 1, 1, 4, 4, 128, 200),
	dims(1, 1, 1, 4, 4, 130, 2), dims(5, 8, 8, 2, 2, 2, 2), dims(1, 1, 1, 2, 255, 2, 2), dims(1, 1, 1, 1, 600, 2, 2),
	dims(1, 4, 2, 1, 2051, 2, 2), dims(1, 1, 1, 129, 129, 2, 2), dims(1, 1, 1, 300, 300, 2, 2),
	dims(1, 1, 1, 1, 70000, 1, 1), dims(1, 1, 1, 2100, 2100, 1, 1),
}

// A drawer makes random problems that an engine declares it can take.
type drawer struct {
	*rand.Rand
	attn.Capabilities
	dtype attn.DType
}

func newDrawer(engine attn.Engine, dtype attn.DType) drawer {
	return drawer{rand.New(rand.NewPCG(1, 1)), engine.Capabilities(), dtype}
}

func pick[T any](g drawer, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g drawer) uses(f attn.Feature) bool { return slices.Contains(g.Features, f) && g.IntN(2) == 0 }

func (g drawer) tensor(dtype attn.DType, at func(n int) float64, shape ...int) *attn.Tensor {
	return attn.FromFloats(dtype, tabulate((&attn.Tensor{Shape: shape}).Len(), at), shape...)
}

func (g drawer) normal(mean, spread float64, shape ...int) *attn.Tensor {
	return g.tensor(g.dtype, func(int) float64 { return mean + spread*g.NormFloat64() }, shape...)
}

func (g drawer) integers(dtype attn.DType, below int, shape ...int) *attn.Tensor {
	return g.tensor(dtype, func(int) float64 { return float64(g.IntN(below)) }, shape...)
}

// pattern is true at random, or only from some point of each row on, or only before it.
func (g drawer) pattern(shape ...int) *attn.Tensor {
	keys := shape[len(shape)-1]
	edge, side := g.IntN(keys+1), g.IntN(2) == 0
	return pick(g, g.integers(attn.Bool, 4, shape...), g.tensor(attn.Bool, func(n int) float64 {
		if n%keys < edge == side {
			return 0
		}
		return 1
	}, shape...))
}

func (g drawer) broadcast(d attn.Dims) []int {
	return []int{pick(g, 1, d.B), pick(g, 1, d.Hq), pick(g, 1, d.Lq, d.Lq), pick(g, 1, d.Lk, d.Lk, d.Lk)}
}

// plain has ordinary values and no options.
func (g drawer) plain(d attn.Dims) *attn.Problem {
	if width := d.Hq * d.D; g.Level == attn.LayerLevel {
		spread := 1 / math.Sqrt(float64(width))
		return &attn.Problem{
			X: g.normal(0, 1, d.B, d.Lq, width), WQKV: g.normal(0, spread, 3*width, width), WOut: g.normal(0, spread, width, width),
			Options: attn.Options{Heads: d.Hq},
		}
	}
	return &attn.Problem{
		Q: g.normal(0, 1, d.B, d.Hq, d.Lq, d.D), K: g.normal(0, 1, d.B, d.Hkv, d.Lk, d.D), V: g.normal(0, 1, d.B, d.Hkv, d.Lk, d.Dv),
		Options: attn.Options{Align: g.Align},
	}
}

// ordinary has ordinary values and any options.
func (g drawer) ordinary(d attn.Dims) *attn.Problem {
	p := g.plain(d)
	d = p.Dims()
	options := map[attn.Feature]func(){
		attn.Scale:      func() { p.Scale = new(pick(g, 0, -0.3, 0.3, 0.55)) },
		attn.Causal:     func() { p.Causal = true },
		attn.Windowed:   func() { p.Window = &attn.Window{pick(g, -1, 0, 1, 70, 257), pick(g, -1, 0, 2)} },
		attn.Mask:       func() { p.Mask = g.pattern(g.broadcast(d)...) },
		attn.KeyPadding: func() { p.KeyPadding = g.pattern(d.B, d.Lk) },
		attn.Bias:       func() { p.Bias = g.normal(0, 1, g.broadcast(d)...) },
		attn.Softcap:    func() { p.Softcap = 1.5 },
		attn.Dropout:    func() { p.Dropout = 0.25 },
		attn.QOffset:    func() { p.QOffset = g.integers(attn.I32, d.Lk, d.B) },
		attn.KVLen:      func() { p.KVLen = g.integers(attn.I32, d.Lk+1, d.B) },
		attn.Sinks:      func() { p.Sinks = g.normal(3, 2, d.Hq) },
		attn.ReturnLSE:  func() { p.ReturnLSE = true },
		attn.Strided:    func() { p.Strides = attn.Transposed },
		attn.Gradients:  func() { p.DOut = g.normal(0, 1, p.Specs()[0].Shape...) },

		attn.BiasGradient: func() { p.BiasGradient = p.Bias != nil && p.DOut != nil },
		attn.BlockTable: func() {
			if p.KVLen != nil { // one page for each batch, in reverse
				p.BlockTable = g.tensor(attn.I32, func(b int) float64 { return float64(d.B - 1 - b) }, d.B, 1)
			}
		},
	}
	for _, feature := range attn.AllFeatures() {
		if add := options[feature]; add != nil && g.uses(feature) {
			add()
		}
	}
	return p
}
