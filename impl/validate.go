package impl

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/attnconform/attnconform/attn"
)

// maxLength keeps the position of every key, tile padding included, in an int32.
const maxLength = 1 << 30

func (a *Attention[F]) validateForward(out []F, norms []Norm[F]) error {
	d := a.Dims
	if err := cmp.Or(checkDims(d), a.checkOptions()); err != nil {
		return err
	}
	return cmp.Or(
		checkSize("Q", len(a.Q)+len(a.half.q), d.B, d.Hq, d.Lq, d.D),
		a.checkKeys(),
		checkBroadcast("Bias", len(a.Bias.Data)+len(a.half.bias), a.Bias.Shape, d),
		checkBroadcast("Mask", len(a.Mask.Data), a.Mask.Shape, d),
		checkOptional("Sinks", a.Sinks, d.Hq),
		checkOptional("KeyPadding", a.KeyPadding, d.B, d.Lk),
		checkOptional("QOffset", a.QOffset, d.B),
		checkOptional("KVLen", a.KVLen, d.B),
		checkRange("KVLen", a.KVLen, d.Lk),
		checkSize("out", len(out), d.B, d.Hq, d.Lq, d.Dv),
		checkOptional("norms", norms, d.B, d.Hq, d.Lq),
	)
}

func (a *Attention[F]) validateBackward(g Gradients[F], dOut, out []F, norms []Norm[F]) error {
	if a.BlockTable != nil {
		return errors.New("attention with a BlockTable has no gradient")
	}
	d := a.Dims
	return cmp.Or(
		a.validateForward(out, norms),
		checkSize("norms", len(norms), d.B, d.Hq, d.Lq),
		checkSize("dOut", len(dOut), d.B, d.Hq, d.Lq, d.Dv),
		checkSize("the gradient of Q", len(g.Q), d.B, d.Hq, d.Lq, d.D),
		checkSize("the gradient of K", len(g.K), d.B, d.Hkv, d.Lk, d.D),
		checkSize("the gradient of V", len(g.V), d.B, d.Hkv, d.Lk, d.Dv),
		checkOptional("the gradient of Bias", g.Bias, a.Bias.Shape[:]...),
	)
}

func checkDims(d attn.Dims) error {
	switch {
	case min(d.B, d.Hq, d.Hkv, d.Lq, d.Lk, d.D, d.Dv) < 1:
		return fmt.Errorf("the sizes are %+v, and each must be positive", d)
	case max(d.Lq, d.Lk) > maxLength:
		return fmt.Errorf("the lengths are %d and %d, and must be at most %d", d.Lq, d.Lk, maxLength)
	case d.Hq%d.Hkv != 0:
		return fmt.Errorf("%d KV heads do not divide %d query heads", d.Hkv, d.Hq)
	}
	return nil
}

func (a *Attention[F]) checkOptions() error {
	hasDiagonal := (a.Causal || a.Window != nil) && a.QOffset == nil
	switch {
	case a.Layout != "" && a.Layout != attn.BHLD && a.Layout != attn.BLHD && a.Layout != attn.BLD:
		return fmt.Errorf("unknown Layout %q", a.Layout)
	case a.Align != "" && a.Align != attn.TopLeft && a.Align != attn.BottomRight:
		return fmt.Errorf("unknown Align %q", a.Align)
	case a.Align == "" && hasDiagonal && (a.Dims.Lq != a.Dims.Lk || a.KVLen != nil):
		return fmt.Errorf("the diagonal of %d queries and %d keys is ambiguous: %w", a.Dims.Lq, a.Dims.Lk, attn.ErrAmbiguousAlign)
	case a.Scale != nil && !isFinite(*a.Scale):
		return fmt.Errorf("the Scale is %v, and must be finite", *a.Scale)
	case a.Softcap < 0 || !isFinite(a.Softcap):
		return fmt.Errorf("the Softcap is %v, and must be positive and finite", a.Softcap)
	case a.Window != nil && min(a.Window[0], a.Window[1]) < -1:
		return fmt.Errorf("the Window is %v, and each side must be at least -1", *a.Window)
	case !(a.Dropout >= 0 && a.Dropout < 1):
		return fmt.Errorf("the Dropout is %v, and must be at least 0 and below 1", a.Dropout)
	}
	return nil
}

func (a *Attention[F]) checkKeys() error {
	d, k, v := a.Dims, len(a.K)+len(a.half.k), len(a.V)+len(a.half.v)
	if a.BlockTable == nil {
		return cmp.Or(checkSize("K", k, d.B, d.Hkv, d.Lk, d.D), checkSize("V", v, d.B, d.Hkv, d.Lk, d.Dv))
	}
	if a.PageSize < 1 || d.Lk%a.PageSize != 0 {
		return fmt.Errorf("a PageSize of %d does not divide %d keys", a.PageSize, d.Lk)
	}
	pages := k / d.Hkv / a.PageSize / d.D
	return cmp.Or(
		checkSize("K", k, pages, d.Hkv, a.PageSize, d.D),
		checkSize("V", v, pages, d.Hkv, a.PageSize, d.Dv),
		checkSize("BlockTable", len(a.BlockTable), d.B, d.Lk/a.PageSize),
		checkRange("BlockTable", a.BlockTable, pages-1),
	)
}

// elementCount is a float, which cannot wrap round to a plausible size.
func elementCount(shape ...int) float64 {
	count := 1.0
	for _, n := range shape {
		count *= float64(n)
	}
	return count
}

func checkSize(name string, length int, shape ...int) error {
	if want := elementCount(shape...); float64(length) != want {
		// Formatting a copy keeps the caller's shape off the heap.
		return fmt.Errorf("%s has %d elements, and shape %v needs %.0f", name, length, append([]int{}, shape...), want)
	}
	return nil
}

func checkOptional[T any](name string, values []T, shape ...int) error {
	if values == nil {
		return nil
	}
	return checkSize(name, len(values), shape...)
}

func checkBroadcast(name string, length int, shape [4]int, d attn.Dims) error {
	if length == 0 && shape == [4]int{} {
		return nil
	}
	full := [4]int{d.B, d.Hq, d.Lq, d.Lk}
	for axis, n := range shape {
		if n != 1 && n != full[axis] {
			return fmt.Errorf("%s has shape %v, which does not broadcast to %v", name, shape, full)
		}
	}
	return checkSize(name, length, shape[:]...)
}

func checkRange(name string, values []int32, high int) error {
	for _, n := range values {
		if n < 0 || int(n) > high {
			return fmt.Errorf("%s holds %d, outside 0 to %d", name, n, high)
		}
	}
	return nil
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
