package judge

import (
	"cmp"
	"fmt"

	"github.com/attnconform/attnconform/attn"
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
	verdict.Resolution, verdict.swamped = l.resolution, l.swamped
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
		v.Message = fmt.Sprintf("%d rows of %s are far off, and on this input rounding could just explain that", l.blind, output)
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
