package python

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/attnconform/attnconform/attn"
)

// keywordsAt maps each keyword that a function may name to the feature that it
// declares. Those that only accompany another declare none.
func keywordsAt(level attn.Level) map[string]attn.Feature {
	keywords := map[string]attn.Feature{"d_out": attn.Gradients, "training": "", "seed": "", "heads": ""}
	if level == attn.AttentionLevel {
		keywords["kv_heads"] = ""
	}
	unnamed := []attn.Feature{attn.GQA, attn.CrossLength, attn.ValueSize, attn.Strided, attn.Gradients, attn.BiasGradient}
	for _, feature := range attn.AllFeatures() {
		if level.Has(feature) && !slices.Contains(unnamed, feature) {
			keywords[string(feature)] = feature
		}
	}
	return keywords
}

// signature is what a function's parameters ask for.
type signature struct {
	Keywords []string `json:"keywords"`
	Always   []string `json:"always"` // those with no default, or one that turns the option on
}

func (s signature) takes(keyword string) bool { return slices.Contains(s.Keywords, keyword) }
func (s signature) needs(keyword string) bool { return slices.Contains(s.Always, keyword) }

// call is all that the Python side needs besides the tensors.
type call struct {
	Keywords map[string]string `json:"keywords"` // as Python literals
	Strides  attn.Strides      `json:"strides"`
	Seed     *uint32           `json:"seed"`     // for the global generators
	Autograd bool              `json:"autograd"` // d_out is not for the function itself
}

func (s signature) call(p *attn.Problem) call {
	c := call{Keywords: map[string]string{}, Strides: p.Strides, Autograd: p.DOut != nil && !s.takes("d_out")}
	for _, keyword := range s.Always {
		c.Keywords[keyword] = "None"
	}
	for name := range p.Inputs() {
		delete(c.Keywords, name)
	}
	pass := func(keyword string, used bool, literal string) {
		if s.takes(keyword) && used || s.needs(keyword) {
			c.Keywords[keyword] = literal
		}
	}
	d, drops := p.Dims(), p.Dropout != 0
	window := cmp.Or(p.Window, &attn.Window{-1, -1})
	pass("scale", p.Scale != nil, floatLiteral(*cmp.Or(p.Scale, new(1/math.Sqrt(float64(d.D))))))
	pass("causal", p.Causal, boolLiteral(p.Causal))
	pass("window", p.Window != nil, fmt.Sprintf("(%d, %d)", window[0], window[1]))
	pass("align", p.Causal || p.Window != nil, strconv.Quote(string(cmp.Or(p.Align, attn.TopLeft))))
	pass("dropout", drops, floatLiteral(p.Dropout))
	pass("training", drops || p.Training, boolLiteral(p.Training))
	pass("seed", drops, fmt.Sprint(p.Seed))
	pass("return_lse", p.ReturnLSE, boolLiteral(p.ReturnLSE))
	pass("heads", p.Heads != 0, strconv.Itoa(d.Hq))
	pass("kv_heads", p.KVHeads != 0, strconv.Itoa(d.Hkv))
	if p.Softcap != 0 {
		pass("softcap", true, floatLiteral(p.Softcap))
	}
	if drops {
		c.Seed = &p.Seed
	}
	return c
}

// complete gives a function that has no default for a tensor one that changes nothing,
// since it may not expect None.
func (e *Engine) complete(p *attn.Problem) *attn.Problem {
	if len(e.detail.Always) == 0 || len(e.Capabilities().Exclusive) > 0 {
		return p
	}
	full, d := *p, p.Dims()
	if e.detail.needs("mask") && p.Mask == nil {
		full.Mask = attn.FromBools(slices.Repeat([]bool{true}, d.Lq*d.Lk), 1, 1, d.Lq, d.Lk)
	}
	if e.detail.needs("key_padding") && p.KeyPadding == nil {
		full.KeyPadding = attn.Zeros(attn.Bool, d.B, d.Lk)
	}
	if e.detail.needs("bias") && p.Bias == nil {
		full.Bias = attn.Zeros(p.DType(), 1, 1, d.Lq, d.Lk)
	}
	if e.detail.needs("kv_len") && p.KVLen == nil {
		full.KVLen = attn.FromInt32s(slices.Repeat([]int32{int32(d.Lk)}, d.B), d.B)
	}
	return &full
}
