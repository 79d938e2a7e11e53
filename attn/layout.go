package attn

import (
	"cmp"
	"fmt"
)

// Layout is the order of the axes of q, k, v, out and their gradients.
// Masks, bias and the log-sum-exp keep their own order in every layout.
type Layout string

// The layouts.
const (
	BHLD Layout = "bhld" // batch, head, position, channel
	BLHD Layout = "blhd"
	BLD  Layout = "bld" // heads packed in the last axis
)

func (l Layout) isCanonical() bool { return l == "" || l == BHLD }

func (l Layout) shape(bhld []int) []int {
	switch l {
	case BLHD:
		return []int{bhld[0], bhld[2], bhld[1], bhld[3]}
	case BLD:
		return []int{bhld[0], bhld[2], bhld[1] * bhld[3]}
	default:
		return bhld
	}
}

func (l Layout) canonicalShape(shape []int, heads int) []int {
	if l == BLD {
		return []int{shape[0], heads, shape[1], shape[2] / heads}
	}
	return l.shape(shape)
}

// Arrange converts a BHLD tensor to this layout.
func (l Layout) Arrange(t *Tensor) *Tensor {
	if l.isCanonical() || t == nil {
		return t
	}
	return swapMiddleAxes(t).Reshape(l.shape(t.Shape)...)
}

// Canonical converts a tensor in this layout to BHLD. Only BLD reads heads.
func (l Layout) Canonical(t *Tensor, heads int) (*Tensor, error) {
	if l.isCanonical() {
		return t, nil
	}
	if len(t.Shape) != len(l) {
		return nil, fmt.Errorf("%v does not have the %d axes of layout %s", t, len(l), l)
	}
	if l == BLD {
		if heads < 1 || t.Shape[2]%heads != 0 {
			return nil, fmt.Errorf("%d heads do not divide the width of %v", heads, t)
		}
		t = t.Reshape(t.Shape[0], t.Shape[1], heads, t.Shape[2]/heads)
	}
	return swapMiddleAxes(t), nil
}

// InLayout restates a BHLD problem. A layer has one layout and is returned as it is.
func (p *Problem) InLayout(l Layout) *Problem {
	if l.isCanonical() || p.IsLayer() || !p.hasOperands() {
		return p
	}
	arranged := *p
	arranged.Layout = l
	arranged.Q, arranged.K, arranged.V, arranged.DOut = l.Arrange(p.Q), l.Arrange(p.K), l.Arrange(p.V), l.Arrange(p.DOut)
	if l == BLD {
		arranged.Heads = p.Q.Shape[1]
		if p.K.Shape[1] != arranged.Heads {
			arranged.KVHeads = p.K.Shape[1]
		}
	}
	return &arranged
}

// CanonicalOutputs converts outputs in the problem's layout to BHLD.
func (p *Problem) CanonicalOutputs(outputs Outputs) (Outputs, error) {
	heads := map[string]int{Out: p.Heads, DQ: p.Heads, DK: p.kvHeads(), DV: p.kvHeads()}
	canonical := make(Outputs, len(outputs))
	for name, t := range outputs {
		if n, arranged := heads[name]; arranged && t != nil {
			var err error
			if t, err = p.Layout.Canonical(t, n); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		canonical[name] = t
	}
	return canonical, nil
}

func (p *Problem) kvHeads() int { return cmp.Or(p.KVHeads, p.Heads) }

func swapMiddleAxes(t *Tensor) *Tensor {
	s := t.Shape
	order := make([]int, 0, s[1]*s[2])
	for j := range s[2] {
		for i := range s[1] {
			order = append(order, i*s[2]+j)
		}
	}
	return t.Reshape(s[0], s[1]*s[2], s[3]).Take(1, order).Reshape(s[0], s[2], s[1], s[3])
}
