package runner

import (
	"fmt"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// Summary gives a problem's shapes and options on one line.
func Summary(p *attn.Problem) string {
	var parts []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	if p.Validate() != nil {
		for name, t := range p.Inputs() {
			add(true, "%s%v", name, t.Shape)
		}
		return strings.Join(parts, " ")
	}
	d := p.Dims()
	add(true, "B=%d H=%d", d.B, d.Hq)
	add(d.Hkv != d.Hq, "Hkv=%d", d.Hkv)
	add(p.IsLayer(), "T=%d C=%d", d.Lq, d.Hq*d.D)
	add(!p.IsLayer(), "Lq=%d Lk=%d D=%d", d.Lq, d.Lk, d.D)
	add(d.Dv != d.D, "Dv=%d", d.Dv)
	for _, f := range p.Features() {
		switch f {
		case attn.GQA, attn.CrossLength, attn.ValueSize:
		case attn.Scale:
			add(true, "scale=%g", *p.Scale)
		case attn.Windowed:
			add(true, "window=%d,%d", p.Window[0], p.Window[1])
		case attn.Mask:
			add(true, "mask%v", p.Mask.Shape)
		case attn.Bias:
			add(true, "bias%v", p.Bias.Shape)
		case attn.Softcap:
			add(true, "softcap=%g", p.Softcap)
		case attn.Dropout:
			add(true, "dropout=%g training=%t", p.Dropout, p.Training)
		case attn.Strided:
			add(true, "strides=%s", p.Strides)
		default:
			add(true, "%s", f)
		}
	}
	add(p.NeedsAlign(), "%s", p.Align)
	return strings.Join(parts, " ")
}
