package mutants

import (
	"context"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/impl"
)

// A call is a shallow copy of a problem, with its sizes at hand.
type call struct {
	attn.Problem
	attn.Dims
}

func newCall(p attn.Problem) *call { return &call{p, p.Dims()} }

// A solver answers a call.
type solver func(c *call) (attn.Outputs, error)

// correct is the fast engine.
var correct solver = func(c *call) (attn.Outputs, error) {
	return impl.Engine().Attend(context.Background(), &c.Problem)
}

// when confines a fault to the calls that trigger it.
func when(trigger func(c *call) bool, faulty solver) solver {
	return func(c *call) (attn.Outputs, error) {
		if trigger(c) {
			return faulty(c)
		}
		return correct(c)
	}
}

// given solves a changed call. The change may replace tensors, but not write to them.
func (s solver) given(change func(c *call)) solver {
	return func(c *call) (attn.Outputs, error) {
		changed := *c
		change(&changed)
		return s(newCall(changed.Problem))
	}
}

// rewrite gives the right answer to a changed call.
func rewrite(change func(c *call)) solver { return correct.given(change) }

// then edits one output, if the call has it.
func (s solver) then(name string, edit func(c *call, values []float32)) solver {
	return func(c *call) (attn.Outputs, error) {
		outputs, err := s(c)
		if t := outputs[name]; t != nil {
			values := t.Float32s()
			edit(c, values)
			outputs[name] = attn.FromFloats(t.DType, values, t.Shape...)
		}
		return outputs, err
	}
}

// thenRows edits each row of an output that is shaped [B,Hq,Lq,·].
func (s solver) thenRows(name string, edit func(c *call, at position, row []float32)) solver {
	return s.then(name, func(c *call, values []float32) {
		width := len(values) / (c.B * c.Hq * c.Lq)
		for at := range c.positions {
			edit(c, at, values[at.index*width:][:width])
		}
	})
}

// taking replaces the named outputs with those of another solver.
func (s solver) taking(other solver, names ...string) solver {
	return func(c *call) (attn.Outputs, error) {
		others, err := other(c)
		if err != nil {
			return nil, err
		}
		outputs, err := s(c)
		for name := range outputs {
			if slices.Contains(names, name) && others[name] != nil {
				outputs[name] = others[name]
			}
		}
		return outputs, err
	}
}

// onEmptyRows edits each row of the output that sees no key.
func (s solver) onEmptyRows(edit func(c *call, at position, row []float32)) solver {
	return s.then(attn.Out, func(c *call, out []float32) {
		for _, at := range c.emptyRows() {
			edit(c, at, out[at.index*c.Dv:][:c.Dv])
		}
	})
}

// Triggers that several faults share.

func isCausal(c *call) bool   { return c.Causal }
func isDecode(c *call) bool   { return c.Lq == 1 }
func isGrouped(c *call) bool  { return c.Hq > c.Hkv }
func hasMask(c *call) bool    { return c.Mask != nil }
func hasPadding(c *call) bool { return c.KeyPadding != nil }
func hasBias(c *call) bool    { return c.Bias != nil }
func hasWindow(c *call) bool  { return c.Window != nil }
func hasSoftcap(c *call) bool { return c.Softcap != 0 }
func hasSinks(c *call) bool   { return c.Sinks != nil }
func hasDOut(c *call) bool    { return c.DOut != nil }
func drops(c *call) bool      { return c.Drops() }
func hidesKeys(c *call) bool  { return c.Causal || hasMask(c) || hasPadding(c) || hasWindow(c) }

func keysAbove(n int) func(*call) bool { return func(c *call) bool { return c.Lk > n } }

// scoresMayReach is false only if no score can be that far from zero.
func scoresMayReach(size float64) func(*call) bool {
	return func(c *call) bool {
		return hasBias(c) || !(math.Abs(c.scale())*largestNorm(c.Q)*largestNorm(c.K) < size)
	}
}

func both(first, second func(*call) bool) func(*call) bool {
	return func(c *call) bool { return first(c) && second(c) }
}
