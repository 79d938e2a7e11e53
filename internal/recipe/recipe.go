// Package recipe describes test problems in a few fields, fits them to what an
// engine can take, and builds them.
//
// Building uses integer randomness and single rounded operations only, so a recipe
// gives the same bytes on every machine.
package recipe

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
)

// Recipe describes one problem. Its zero fields give normal values and no options.
type Recipe struct {
	attn.Dims
	attn.Options
	// Sized keeps the sizes even for an engine that prefers few shapes.
	Sized bool `json:"-"`
	// Gauged marks ordinary data on long rows, where the report measures its resolution.
	Gauged bool `json:"-"`

	Scores Scores `json:",omitzero"`
	Values Values `json:",omitzero"`

	Mask    Pattern `json:",omitzero"`
	Padding Pattern `json:",omitzero"`
	Bias    Bias    `json:",omitzero"`

	Offsets   bool    `json:",omitzero"` // a query offset for each batch
	Lengths   bool    `json:",omitzero"` // a KV length for each batch
	Stale     Stale   `json:",omitzero"` // what lies past it
	Page      int     `json:",omitzero"` // slots in a page; 0 is not paged
	Sinks     bool    `json:",omitzero"`
	Gradients bool    `json:",omitzero"`
	Weights   Weights `json:",omitzero"` // for a layer with weights of its own

	// WantsEmptyRows keeps rows that see no key even for an engine that refuses them.
	WantsEmptyRows bool `json:",omitzero"`

	// Variant tells apart recipes that are otherwise alike. Its meaning, beyond
	// giving other data, is up to the property.
	Variant int `json:",omitzero"`
}

// Shape starts a recipe with as many KV heads as query heads, and Dv = D.
func Shape(batch, heads, lq, lk, d int) Recipe {
	return Recipe{Dims: attn.Dims{B: batch, Hq: heads, Hkv: heads, Lq: lq, Lk: lk, D: d, Dv: d}}
}

// Hash identifies the recipe, and seeds its data.
func (r Recipe) Hash() uint64 {
	text, err := json.Marshal(r)
	if err != nil {
		panic(err) // only a non-finite field, which no recipe has
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

// Uses reports whether the recipe has a feature.
func (r Recipe) Uses(f attn.Feature) bool {
	switch f {
	case attn.GQA:
		return r.Hq != r.Hkv
	case attn.CrossLength:
		return r.Lq != r.Lk
	case attn.ValueSize:
		return r.D != r.Dv
	case attn.Mask:
		return r.Mask.Kind != ""
	case attn.KeyPadding:
		return r.Padding.Kind != ""
	case attn.Bias:
		return r.Bias.Kind != ""
	case attn.QOffset:
		return r.Offsets
	case attn.KVLen:
		return r.Lengths
	case attn.BlockTable:
		return r.Page > 0
	case attn.Sinks:
		return r.Sinks
	case attn.Gradients:
		return r.Gradients
	default:
		cleared := r.Options
		edit.ClearOption(&cleared, f)
		return cleared != r.Options
	}
}

// Features lists what the recipe uses.
func (r Recipe) Features() []attn.Feature {
	return slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool { return !r.Uses(f) })
}

// With returns the recipe with an ordinary setting for each feature that it lacks.
func (r Recipe) With(features ...attn.Feature) Recipe {
	for _, f := range features {
		if !r.Uses(f) {
			r.add(f)
		}
	}
	return r
}

func (r *Recipe) add(f attn.Feature) {
	switch f {
	case attn.GQA:
		r.Hkv = max(2, r.Hkv) // one KV head would be broadcast by accident
		r.Hq = 2 * r.Hkv
	case attn.CrossLength:
		r.Lk += r.Lq
	case attn.ValueSize:
		r.Dv += r.D
	case attn.Scale:
		r.Scale = new(0.4375)
	case attn.Causal:
		r.Causal = true
	case attn.Windowed:
		r.Window = &attn.Window{max(2, r.Lk/3), 1}
	case attn.Mask:
		r.Mask = Pattern{Kind: Scattered}
	case attn.KeyPadding:
		r.Padding = Pattern{Kind: Trailing}
	case attn.Bias:
		r.Bias = Bias{Pattern: Pattern{Kind: Open}}
	case attn.Softcap:
		r.Softcap = 2
	case attn.Dropout:
		r.Dropout, r.Training = 0.25, true
	case attn.QOffset:
		r.Offsets = true
	case attn.KVLen:
		r.Lengths = true
	case attn.BlockTable:
		r.Lengths, r.Page = true, 4
	case attn.Sinks:
		r.Sinks = true
	case attn.ReturnLSE:
		r.ReturnLSE = true
	case attn.Strided:
		r.Strides = attn.Transposed
	case attn.Gradients:
		r.Gradients = true
	case attn.BiasGradient:
		*r = r.With(attn.Bias, attn.Gradients)
		r.BiasGradient = true
	default:
	}
}

// The longest side that a recipe is given when it has to be made square.
const longestSquare = 1025

// Without returns the recipe less the features, and less whatever depends on them.
func (r Recipe) Without(features ...attn.Feature) Recipe {
	for _, f := range features {
		switch f {
		case attn.GQA:
			r.Hkv = r.Hq
		case attn.CrossLength:
			r.square()
		case attn.ValueSize:
			r.Dv = r.D
		case attn.Mask:
			r.Mask = Pattern{}
		case attn.KeyPadding:
			r.Padding = Pattern{}
		case attn.Bias:
			r.Bias, r.BiasGradient = Bias{}, false
		case attn.QOffset:
			r.Offsets = false
		case attn.KVLen:
			r.Lengths, r.Stale, r.Page = false, "", 0
		case attn.BlockTable:
			r.Page = 0
		case attn.Sinks:
			r.Sinks = false
		case attn.Gradients:
			r.Gradients, r.BiasGradient = false, false
		default:
			edit.ClearOption(&r.Options, f)
		}
	}
	return r
}

// square gives both sides the longer length, and pays for that out of the other axes.
func (r *Recipe) square() {
	if r.Lq == r.Lk {
		return
	}
	side := min(max(r.Lq, r.Lk), longestSquare)
	if !r.Sized && side > 260 {
		side = 129 + (side-1)%128
	}
	r.Lq, r.Lk = side, side
	r.Trim(1 << 22)
}

// Work is about the number of multiply-adds that the recipe costs an engine.
func (r Recipe) Work() int { return Work(r.Dims) }

// Work is about the number of multiply-adds that a problem costs an engine.
func Work(d attn.Dims) int { return d.B * d.Hq * (d.Lq + 4) * d.Lk * (d.D + d.Dv + 16) }

// Trim gives up batches, heads and then width until the work is below a limit.
func (r *Recipe) Trim(limit int) {
	for r.Work() > limit {
		switch group := r.Hq / r.Hkv; {
		case r.Hkv > 2:
			r.Hkv, r.Hq = 2, 2*group
		case r.B > 2:
			r.B = 2
		case group > 4:
			r.Hq = r.Hkv * 4
		case r.B > 1 && r.Variant%2 == 0:
			r.B = 1
		case r.D > 16 || r.Dv > 16:
			r.D, r.Dv = (r.D+1)/2, (r.Dv+1)/2
		case r.B > 1:
			r.B = 1
		case r.Hkv > 1:
			r.Hkv, r.Hq = 1, group
		case group > 2:
			r.Hq = 2
		case r.D > 8 || r.Dv > 8:
			r.D, r.Dv = (r.D+1)/2, (r.Dv+1)/2
		default:
			return
		}
	}
}
