package judge

import (
	"cmp"
	"fmt"
	"math"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/oracle"
)

// The audit passes over rows of more products than this, which would take the oracle seconds.
const auditLimit = 1 << 17

// conclude settles the screen's findings with the oracle.
func (t *trial) conclude(all ledgers) (Verdict, error) {
	l, verdict := &ledger{}, Verdict{Outcome: report.Pass}
	for _, spec := range t.Problem.Specs() {
		l.merge(all[spec.Name])
		if verdict.account(spec.Name, all[spec.Name]); all[spec.Name].wrong != nil {
			verdict.WrongOutputs = append(verdict.WrongOutputs, spec.Name)
		}
	}
	verdict.Worst, verdict.Elements, verdict.Vacuous, verdict.MostKeys, verdict.Peak = l.worst, l.elements, l.vacuous, l.mostKeys, l.peak
	verdict.Resolution = l.resolution
	authority := authority{trial: t, rows: map[oracle.Row]oracle.RowValue{}}
	suspects := l.doubts
	if l.wrong != nil {
		suspects = []finding{*l.wrong}
	}
	for _, f := range suspects {
		if !t.Unconfirmed {
			if l.wrong == nil && !authority.knows(f) {
				continue // within the screen's own error of its budget, and too dear to settle
			}
			if err := authority.correct(&f); err != nil {
				return verdict, err
			}
		}
		verdict.Worst = max(verdict.Worst, f.ratio())
		if f.ratio() > 1 {
			return t.fail(verdict, f), nil
		}
	}
	if sample := all[attn.Out].sample; t.Audit && sample != nil && t.Lk*(t.D+t.Dv) <= auditLimit {
		if err := authority.correct(sample); err != nil {
			return verdict, err
		}
	}
	if l.broken != nil {
		return t.fail(verdict, *l.broken), nil
	}
	return verdict, nil
}

// account makes the verdict inconclusive if one output is, and states any excuse.
func (v *Verdict) account(output string, l *ledger) {
	switch {
	case v.Outcome == report.Inconclusive:
	case l.elements == 0:
		v.Outcome, v.Message = report.Inconclusive, "no row sees a key, and the empty-row policy is undefined"
	case l.blind > 0:
		v.Outcome = report.Inconclusive
		v.Message = fmt.Sprintf("%d rows of %s are off by over half their size, and at these scores or lengths rounding could do that", l.blind, output)
	case l.inconclusive():
		v.Outcome = report.Inconclusive
		fallthrough
	case l.excuse != "" && v.Message == "":
		v.Message = fmt.Sprintf("%d of the %d elements of %s went unjudged: %s", l.vacuous, l.elements, output, cmp.Or(l.excuse, excuseRounding))
	}
}

func (t *trial) fail(verdict Verdict, f finding) Verdict {
	verdict.Outcome, verdict.Kind, verdict.Message = report.Fail, f.kind, f.message
	verdict.Element = &report.Element{
		Output: f.output, Index: t.unflatten(f),
		Got: report.Number(f.got), Want: report.Number(f.want), Budget: report.Number(f.budget),
	}
	switch {
	case f.kind != "":
	case f.simulated != "":
		verdict.Kind, verdict.Test, verdict.Message = WrongValue, Simulation, f.simulated
	case screen.Finite(f.got) && f.ratio() > 1e4:
		verdict.Kind, verdict.Test = WrongValue, Budget
		verdict.Message = fmt.Sprintf("%s is %.6g where it must be %.6g", f.output, f.got, f.want)
	case screen.Finite(f.got):
		verdict.Kind, verdict.Test = WrongValue, Budget
		verdict.Message = fmt.Sprintf("%s is off by %.3g times its budget, the most that rounding can explain", f.output, f.ratio())
	default:
		verdict.Kind = NotFinite
		verdict.Message = fmt.Sprintf("%s is %v where the answer is finite", f.output, f.got)
	}
	return verdict
}

func (t *trial) unflatten(f finding) []int {
	for _, spec := range t.Problem.Specs() {
		if spec.Name == f.output {
			index := make([]int, len(spec.Shape))
			for axis, rest := len(index)-1, f.at; axis >= 0; axis-- {
				index[axis], rest = rest%spec.Shape[axis], rest/spec.Shape[axis]
			}
			return index
		}
	}
	return nil
}

// authority asks the oracle for no more than is needed, and only once.
type authority struct {
	*trial
	rows      map[oracle.Row]oracle.RowValue
	gradients attn.Outputs
}

// correct replaces the screen's value with the oracle's, and checks that they agree.
func (a *authority) correct(f *finding) error {
	want, err := a.value(*f)
	if err != nil {
		return fmt.Errorf("the oracle: %w", err)
	}
	if !(math.Abs(want-f.want) <= f.budget*a.Model.ScreenShare()+0x1p-52*math.Abs(want)) {
		return fmt.Errorf("a bug in attnconform: the screen gives %v and the oracle %v for %s%v",
			f.want, want, f.output, a.unflatten(*f))
	}
	f.want = want
	return nil
}

func (a *authority) value(f finding) (value float64, err error) {
	if f.output != attn.Out && f.output != attn.LSE {
		return a.gradient(f)
	}
	options, index := oracle.Options{Keep: a.keep}, a.unflatten(f)
	row := oracle.Row{B: index[0], H: index[1], I: index[2]}
	if a.Problem.IsLayer() {
		row = oracle.Row{B: index[0], I: index[1]}
	}
	if _, known := a.rows[row]; !known {
		values, err := oracle.Rows(a.Problem, options, []oracle.Row{row})
		if err != nil {
			return 0, err
		}
		a.rows[row] = values[0]
	}
	if f.output == attn.LSE {
		return a.rows[row].LSE, nil
	}
	return a.rows[row].Out[index[len(index)-1]], nil
}

// OracleWork is about how many big.Float products a problem's whole answer takes.
func OracleWork(p *attn.Problem) int {
	d := p.Dims()
	work := d.B * d.Hq * d.Lq * d.Lk * (d.D + d.Dv + 16)
	if width := d.Hq * d.D; p.IsLayer() {
		work += 4 * d.B * d.Lq * width * width
	}
	if p.DOut != nil {
		work *= 4
	}
	return work
}

// The oracle takes about a tenth of a second for this much.
const wholeGradientLimit = 1 << 21

// knows reports whether the oracle will give the whole of an element's value.
func (a *authority) knows(f finding) bool {
	return f.output == attn.Out || f.output == attn.LSE || f.output == attn.DQ || OracleWork(a.Problem) <= wholeGradientLimit
}

// gradient gives a gradient's true value. In a large problem the oracle works out only the
// row that weighs most in it, which for dq is all of it. The screen's word stands for the rest.
func (a *authority) gradient(f finding) (value float64, err error) {
	if OracleWork(a.Problem) <= wholeGradientLimit {
		if a.gradients == nil {
			if a.gradients, err = oracle.Attend(a.Problem, oracle.Options{Keep: a.keep}); err != nil {
				return 0, err
			}
		}
		return a.gradients[f.output].Float64s()[f.at], nil
	}
	if a.Problem.IsLayer() {
		return f.want, nil
	}
	index := a.unflatten(f)
	r, at := screen.Row{B: index[0], H: index[1], I: index[2]}, index[3]
	if f.output == attn.DK || f.output == attn.DV {
		r, at = a.RowAt(a.backward.heaviestRow[(index[0]*a.Hkv+index[1])*a.Lk+index[2]].row), f.at%(len(a.got[f.output])/(a.B*a.Hkv))
		if r.B != index[0] || a.KVHead(r.H) != index[1] {
			return 0, nil // no row sees the key
		}
	}
	alone := a.alone(r)
	exact, err := oracle.Attend(alone.Problem, oracle.Options{Keep: alone.keep})
	if err != nil || f.output == attn.DQ {
		return valueAt(exact[f.output], at), err
	}
	return f.want + valueAt(exact[f.output], at) - alone.screenGradient(f.output, at), nil
}

func valueAt(t *attn.Tensor, at int) float64 {
	if t == nil {
		return 0
	}
	return t.Float64s()[at]
}

// alone is the trial of one row of an attention problem.
func (t *trial) alone(r screen.Row) *trial {
	p := oneRow(t.Scene, r)
	zeros := attn.Outputs{}
	for _, spec := range p.Specs() {
		zeros[spec.Name] = attn.Zeros(spec.DType, spec.Shape...)
	}
	one := newTrial(screen.New(p), zeros, t.Rules)
	one.budgetOnly = true
	if t.keep != nil {
		one.keep = attn.FromBools(t.keep.Bools()[t.Index(r)*t.Lk:][:t.Lk], 1, 1, 1, t.Lk)
	}
	return one
}

func (t *trial) screenGradient(output string, at int) float64 {
	t.attention()
	return map[string]budget.Sums{attn.DK: t.backward.dk, attn.DV: t.backward.dv, attn.DBias: t.backward.dBias}[output].Val[at]
}
