package corpus

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/attnconform/attnconform/attn"
)

// call gathers what a file says of one problem.
type call struct {
	settings
	tensors attn.Problem      // as they were saved
	origins map[string]string // for each option that is set, the words that set it
}

// set reads one option. Where two sources give it, they must agree.
func (c *call) set(o option, label, value string) error {
	text := tidy(value)
	if text == "" {
		return nil
	}
	name, origin := o.names[0], fmt.Sprintf("%s is %q", label, value)
	before := o.format(&c.settings)
	if err := o.parse(&c.settings, text); err != nil {
		return fmt.Errorf("%s, and must be %w", origin, err)
	}
	if earlier, ok := c.origins[name]; ok && before != o.format(&c.settings) {
		return fmt.Errorf("%s, which contradicts the file, where %s", origin, earlier)
	}
	c.origins[name] = origin
	return nil
}

// problem returns the call in the BHLD layout, with every axis.
func (c *call) problem() (*attn.Problem, error) {
	p := c.tensors
	p.Options = c.Options
	p.Layout = ""
	if err := checkOperands(&p); err != nil {
		return nil, err
	}
	if c.mustReject {
		return &p, checkRejectable(&p)
	}
	if err := restoreExtras(&p); err != nil {
		return nil, err
	}
	if p.IsLayer() {
		p.X, p.DOut = padAxes(p.X, 3), padAxes(p.DOut, 3)
	} else if err := c.restoreLayout(&p); err != nil {
		return nil, err
	}
	err := p.Validate()
	if errors.Is(err, attn.ErrAmbiguousAlign) && !p.Causal && *p.Window == (attn.Window{-1, -1}) {
		p.Window = nil // it hides nothing under either alignment
		err = p.Validate()
	}
	return &p, err
}

func checkOperands(p *attn.Problem) error {
	names, tensors := []string{"q", "k", "v"}, []*attn.Tensor{p.Q, p.K, p.V}
	if p.IsLayer() {
		names, tensors = []string{"x", "w_qkv", "w_out"}, []*attn.Tensor{p.X, p.WQKV, p.WOut}
	}
	for i, t := range tensors {
		switch {
		case t == nil:
			return fmt.Errorf("the tensor %s is missing: a case needs q, k and v, or x, w_qkv and w_out", names[i])
		case !t.DType.IsFloat():
			return fmt.Errorf("%s is not floating-point, and must be f64, f32, f16 or bf16", names[i])
		}
	}
	if p.IsLayer() && p.Heads == 0 {
		return errors.New("a layer needs heads, in the metadata or as --heads")
	}
	return nil
}

// checkRejectable admits an invalid problem that can still be sent to an engine.
func checkRejectable(p *attn.Problem) error {
	for name, t := range p.Inputs() {
		rank := map[string]int{"q": 4, "k": 4, "v": 4, "d_out": 4, "x": 3, "block_table": 2}[name]
		if name == "d_out" && p.IsLayer() {
			rank = 3
		}
		if rank != 0 && len(t.Shape) != rank {
			return fmt.Errorf("%s has shape %v, and must have %d axes even with must_reject", name, t.Shape, rank)
		}
	}
	switch {
	case p.BiasGradient && p.Bias == nil:
		return errors.New("bias_gradient needs bias, even with must_reject")
	case p.Validate() == nil:
		return errors.New("must_reject is set, and the problem is valid")
	}
	return nil
}

// restoreExtras gives the tensors that no layout moves their full rank and own type.
func restoreExtras(p *attn.Problem) error {
	mask, maskErr := asBool("mask", p.Mask)
	padding, paddingErr := asBool("key_padding", p.KeyPadding)
	p.Mask, p.KeyPadding = padAxes(mask, 4), padAxes(padding, 2)
	p.QOffset, p.KVLen, p.BlockTable = padAxes(p.QOffset, 1), padAxes(p.KVLen, 1), padAxes(p.BlockTable, 2)
	p.Bias, p.Sinks = padAxes(p.Bias, 4), padAxes(p.Sinks, 1)
	for _, t := range []**attn.Tensor{&p.Bias, &p.Sinks} {
		if *t != nil && (*t).DType.IsFloat() {
			*t = castExactly(*t, p.DType())
		}
	}
	return cmp.Or(maskErr, paddingErr)
}

func (c *call) restoreLayout(p *attn.Problem) error {
	switch {
	case c.Layout == attn.BLD && c.Heads == 0:
		return errors.New("layout bld needs heads, in the metadata or as --heads")
	case c.Layout == attn.BLHD && len(p.K.Shape) < 3:
		return fmt.Errorf("k has shape %v, which in layout blhd leaves no axis for the keys", p.K.Shape)
	case c.Layout == attn.BLD && c.KVHeads == 0:
		c.KVHeads = width(p.K) / max(width(p.Q)/c.Heads, 1)
	}
	for name, t := range p.Inputs() {
		t, err := c.canonical(name, t)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		p.SetInput(name, t)
	}
	p.Heads, p.KVHeads = 0, 0
	return cmp.Or(checkHeads("heads", c.Heads, "q", p.Q), checkHeads("kv_heads", c.KVHeads, "k", p.K))
}

// headsOf gives the head count of a tensor that the layout arranges.
func (c *call) headsOf(name string) (heads int, arranged bool) {
	switch name {
	case "q", "d_out", attn.Out, attn.DQ:
		return c.Heads, !c.tensors.IsLayer()
	case "k", "v", attn.DK, attn.DV:
		return c.KVHeads, !c.tensors.IsLayer()
	}
	return 0, false
}

func (c *call) rank() int {
	if c.tensors.IsLayer() {
		return 3
	}
	return len(cmp.Or(c.Layout, attn.BHLD))
}

// canonical converts an input or an output from the file's layout.
func (c *call) canonical(name string, t *attn.Tensor) (*attn.Tensor, error) {
	heads, arranged := c.headsOf(name)
	if !arranged || t.Len() == 0 {
		return t, nil
	}
	return c.Layout.Canonical(padAxes(t, c.rank()), heads)
}

// asSaved converts an output to the file's layout, leaving off the axes that its inputs do.
func (c *call) asSaved(name string, t *attn.Tensor) *attn.Tensor {
	if _, arranged := c.headsOf(name); arranged {
		t = c.Layout.Arrange(t)
	}
	return trimAxes(t, c.rank()-len(cmp.Or(c.tensors.X, c.tensors.Q).Shape))
}

func width(t *attn.Tensor) int {
	shape := padAxes(t, 1).Shape
	return shape[len(shape)-1]
}

func checkHeads(key string, heads int, name string, t *attn.Tensor) error {
	if heads == 0 || len(t.Shape) != 4 || t.Shape[1] == heads {
		return nil
	}
	return fmt.Errorf("%s is %d, and %s has %d: give the layout, as bhld, blhd or bld (heads packed in the last axis)", key, heads, name, t.Shape[1])
}
