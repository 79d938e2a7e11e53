package budget

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// The classes that auto chooses among, the tightest first.
const (
	Fused     = "fused"
	Prescaled = "fused,prescale"
	Eager     = "eager,mixed"
)

const auto = "auto"

var presets = []string{auto, Fused, "exact", "flash", "eager"}

// split parts a precision into its preset and its modifiers.
func split(spec string) (preset string, modifiers []string) {
	words := strings.FieldsFunc(strings.ToLower(spec), func(r rune) bool { return r == ',' || r == ' ' })
	if len(words) > 0 && slices.Contains(presets, words[0]) {
		return words[0], words[1:]
	}
	return auto, words
}

// Parse reads a precision such as "flash,acc=f16", for one I/O type. It takes auto for
// its tightest class.
func Parse(spec string, io attn.DType) (*Model, error) {
	m := &Model{IO: io, Acc: attn.F32}
	if io == attn.F64 {
		m.Acc = attn.F64
	}
	preset, modifiers := split(spec)
	if preset == auto {
		preset = Fused
	}
	m.Name = strings.Join(append([]string{preset}, modifiers...), ",")
	m.applyPreset(preset)
	for _, word := range modifiers {
		if !m.applyModifier(word) {
			return nil, fmt.Errorf("precision %q: %q is not understood; give auto, fused, exact, flash or eager, "+
				"then any of acc=TYPE, tf32, ftz, prescale, split, mixed, lse, trunc, pre=N, ns=N, np=N", spec, word)
		}
	}
	m.derive()
	return m, nil
}

func (m *Model) applyPreset(name string) {
	switch name {
	case Fused:
		m.allowFused()
	case "flash":
		m.np, m.fastExp = 1, true
	case "eager":
		m.pre, m.ns, m.np = 2, 2, 1
	}
}

func (m *Model) allowFused() {
	m.lse, m.truncates = true, true
	if m.IO.Format().Bits < attn.F32.Format().Bits {
		m.np, m.fastExp, m.fastTanh, m.splits, m.scalesKBackward = max(m.np, 1), true, true, true, true
	}
}

// Q, K, and the square root of the scale in each.
const prescaleRoundings = 4

func (m *Model) applyModifier(word string) bool {
	name, value, _ := strings.Cut(word, "=")
	switches := map[string]*bool{"tf32": &m.tf32, "ftz": &m.ftz, "lse": &m.lse, "trunc": &m.truncates, "split": &m.splits}
	counts := map[string]*int{"pre": &m.pre, "ns": &m.ns, "np": &m.np}
	switch n, err := strconv.Atoi(value); {
	case switches[word] != nil:
		*switches[word] = true
	case word == "prescale":
		m.pre = max(m.pre, prescaleRoundings)
	case word == "mixed":
		// A score: the product, the scale, the bias, less the maximum. A weight: exp, the sum, their quotient.
		m.pre, m.ns, m.np = max(m.pre, prescaleRoundings), max(m.ns, 4), max(m.np, 3)
		m.allowFused()
	case name == "acc" && attn.DType(value).IsFloat():
		m.Acc = attn.DType(value)
	case counts[name] != nil && err == nil && n >= 0 && n <= 8:
		*counts[name] = n
	default:
		return false
	}
	return true
}

// Classes lists the models that a precision stands for, the tightest first. Only auto
// stands for several, and only in a type narrower than its accumulator.
func Classes(spec string, io attn.DType) ([]*Model, error) {
	first, err := Parse(spec, io)
	if err != nil {
		return nil, err
	}
	if preset, _ := split(spec); preset != auto || !first.splits {
		return []*Model{first}, nil
	}
	return append([]*Model{first}, first.withBases(Prescaled, Eager)...), nil
}

// Looser lists the precisions that allow more than m, about the tightest first.
func (m *Model) Looser() []*Model {
	bases := []string{"exact,lse", Fused}
	switch m.IO {
	case attn.F64:
		bases = append(bases, "fused,acc=f32")
	case attn.F32:
		bases = append(bases, "fused,ftz", "fused,tf32")
	default:
		bases = append(bases, "fused,ftz", Prescaled, Eager, Eager+",ftz")
	}
	for _, acc := range []attn.DType{attn.F16, attn.BF16} {
		if acc == m.IO || m.IO == attn.F32 {
			bases = append(bases, "fused,acc="+string(acc), Eager+",acc="+string(acc))
		}
	}
	return m.withBases(bases...)
}

// withBases lists the models that add each base to m, where that adds anything.
func (m *Model) withBases(bases ...string) (models []*Model) {
	_, own := split(m.Name)
	for _, base := range bases {
		words := strings.Split(base, ",")
		kept := slices.DeleteFunc(slices.Clone(own), func(word string) bool {
			return slices.Contains(words, word) || word == "prescale" && slices.Contains(words, "mixed") ||
				strings.HasPrefix(word, "acc=") && strings.Contains(base, "acc=")
		})
		// Both parts have been read before, so this cannot fail.
		if other, _ := Parse(strings.Join(append(words, kept...), ","), m.IO); other.Allows(m) && !m.Allows(other) {
			models = append(models, other)
		}
	}
	return models
}

// Allows reports whether m allows every rounding that other does.
func (m *Model) Allows(other *Model) bool {
	implies := func(a, b bool) bool { return !a || b }
	return m.acc.Bits <= other.acc.Bits && m.pre >= other.pre && m.ns >= other.ns && m.np >= other.np &&
		implies(other.fastExp, m.fastExp) && implies(other.fastTanh, m.fastTanh) && implies(other.lse, m.lse) &&
		implies(other.truncates, m.truncates) && implies(other.tf32, m.tf32) && implies(other.ftz, m.ftz) &&
		implies(other.splits, m.splits) && implies(other.scalesKBackward, m.scalesKBackward)
}

// Roundings say where a model lets an engine round, for a simulation of it.
type Roundings struct {
	IO attn.Format
	// How many times each may be rounded to the I/O type.
	Operands, Scores, Weights int
	Splits                    bool // so may the outputs of a row's parts
	ScalesKBackward           bool // and K times the scale, in the backward pass
	FlushesSubnormals         bool

	// Relative errors: of one addition, of exp and tanh, and of an operand entering a product.
	Sum, Exp, Tanh, Product float64
}

// Roundings lists what the model allows.
func (m *Model) Roundings() Roundings {
	r := Roundings{
		IO: m.io, Operands: m.pre, Scores: m.ns, Weights: m.np, Splits: m.splits, ScalesKBackward: m.scalesKBackward,
		FlushesSubnormals: m.ftz, Sum: m.u, Exp: m.xi, Product: m.operandErr,
	}
	if m.fastTanh {
		r.Tanh = fastTanhError
	}
	return r
}
