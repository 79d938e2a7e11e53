package judge

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// Tightest judges an answer under the first class that explains its errors. The classes are
// in order, each allowing more than the last. If none fits, the model is nil.
func Tightest(p *attn.Problem, got attn.Outputs, rules Rules, classes []*budget.Model) (Verdict, *budget.Model, error) {
	under := func(m *budget.Model) Rules {
		rules.Model = m
		return rules
	}
	loosest := classes[len(classes)-1]
	first, err := Answer(p, got, under(classes[0]))
	switch {
	case err != nil || first.Kind != WrongValue || len(classes) == 1:
		return first, classes[0], err
	case isInZeroRow(got, first.Element), FailsInPart(p, got, first.Element, under(loosest)):
		return first, nil, nil
	}
	last, err := Answer(p, got, under(loosest))
	if err != nil || last.Failed() {
		return last, nil, err
	}
	fits := loosest
	for _, m := range classes[1 : len(classes)-1] {
		verdict, err := Answer(p, got, under(m))
		if err != nil {
			return verdict, m, err
		}
		if verdict.Outcome == report.Pass || verdict.Outcome == last.Outcome {
			last, fits = verdict, m
			break
		}
	}
	// An engine that rounded these scores so coarsely would not have got its output right.
	if last.swamped && !slices.Contains(first.WrongOutputs, attn.Out) {
		return first, nil, nil
	}
	return last, fits, nil
}

// isInZeroRow reports whether an element's row is several exact zeros. No rounding does that.
func isInZeroRow(got attn.Outputs, e *report.Element) bool {
	t := got[e.Output]
	for axis, i := range e.Index[:len(e.Index)-1] {
		t = t.Take(axis, []int{i})
	}
	// In f16 a coarser class may underflow where a finer one does not.
	return t.Len() >= 8 && math.Abs(float64(e.Want)) >= t.DType.Format().MinNormal && !slices.ContainsFunc(t.Float64s(), func(x float64) bool { return x != 0 })
}

// FailsInPart judges only the row or the KV head that holds an element, which is quicker
// than the whole. It is false where there is no such part.
func FailsInPart(p *attn.Problem, got attn.Outputs, e *report.Element, rules Rules) bool {
	if p.IsLayer() || p.Drops() || e.Output == attn.DBias {
		return false
	}
	s, part := screen.New(p), attn.Outputs{}
	b, h := e.Index[0], e.Index[1]
	if e.Output != attn.DK && e.Output != attn.DV {
		p, rules.queriesOnly = edit.Without(oneRow(s, screen.Row{B: b, H: h, I: e.Index[2]}), attn.BiasGradient), true
		for _, spec := range p.Specs() {
			if part[spec.Name] = attn.Zeros(spec.DType, spec.Shape...); spec.Name != attn.DK && spec.Name != attn.DV {
				part[spec.Name] = got[spec.Name].Take(2, e.Index[2:3]).Take(0, []int{b}).Take(1, []int{h})
			}
		}
	} else if group := s.Hq / s.Hkv; s.B*s.Hkv > 1 {
		p = edit.Without(edit.Groups(edit.Batches(p, []int{b}), []int{h}, edit.Range(0, group)), attn.BiasGradient)
		for _, spec := range p.Specs() {
			part[spec.Name] = got[spec.Name].Take(0, []int{b}).Take(1, edit.Range(h*spec.Shape[1], (h+1)*spec.Shape[1]))
		}
	} else {
		return false
	}
	rules.Unconfirmed, rules.Audit, rules.Gauge = true, false, false
	verdict, err := Answer(p, part, rules)
	return err == nil && verdict.Failed()
}

// oneRow is the problem of one row of an attention problem.
func oneRow(s *screen.Scene, r screen.Row) *attn.Problem {
	p := edit.Heads(edit.Batches(edit.Rows(s.Problem, []int{r.I}), []int{r.B}), []int{r.H}, []int{s.KVHead(r.H)})
	p.QOffset = attn.FromInt32s([]int32{int32(s.Diagonal(r))}, 1)
	return p
}
