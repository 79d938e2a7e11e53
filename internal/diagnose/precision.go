package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// explainPrecision tells coarse arithmetic apart by probes that each leave one kind
// of rounding to do. A declaration is named only if it would make every trial pass.
func (l Lab) explainPrecision(small Trial, evidence []Trial) Cause {
	p := small.Problem
	passesUnder := func(modifier string) bool { return l.passesUnder(l.Rules.Model.Name+","+modifier, evidence) }
	switch {
	case l.Run == nil || p.IsLayer() || p.Softcap > 0 || p.Sinks != nil:
		return Cause{}
	case p.DType() == attn.F64 && passesUnder("acc=f32") && l.keepsOnly(24, small):
		return narrowAccumulator(attn.F32)
	case passesUnder("ftz") && l.flushesSubnormals(p):
		return Cause{"flushes-subnormals", "flushes subnormal values to zero"}
	case p.DType() == attn.F32 && passesUnder("tf32") && l.ignoresLowBits(small):
		return tf32
	}
	flat := recipe.Scores{Kind: recipe.Flat}
	if lone := l.probe(p, 1, 1, 16, flat, recipe.Constant); lone.Verdict.Failed() {
		return explainLoneKey(lone)
	}
	// These scores are whole numbers, exact in every type, so only exp is left to err.
	if ramp := l.probe(edit.Without(p, attn.Bias), 4, 8, 16, recipe.Scores{Kind: recipe.Ramp}, recipe.Folded); ramp.Verdict.Failed() {
		sumsToOne := !l.probe(edit.Without(p, attn.Bias), 4, 8, 16, recipe.Scores{Kind: recipe.Ramp}, recipe.Ones).Verdict.Failed()
		if driftsSlightly(ramp) && ramp.Verdict.Worst > 4 && sumsToOne && !l.probe(p, 4, 7, 16, flat, recipe.Folded).Verdict.Failed() {
			return Cause{"sloppy-exp", "the weights are slightly off where the scores are exact, and right where they are equal: exp is too rough"}
		}
		return Cause{}
	}
	for _, acc := range []attn.DType{attn.F16, attn.BF16} {
		if (acc == p.DType() || p.DType().Size() > 2) && passesUnder("acc="+string(acc)) && (l.driftsWithLength(p) || l.losesSmallProducts(p)) {
			return narrowAccumulator(acc)
		}
	}
	return Cause{}
}

// isEager recognises unfused attention in a half type, whose small errors could pass
// for many things. Its mark is that lifting every score alike moves the weights.
func (l Lab) isEager(small Trial, evidence []Trial) bool {
	p := small.Problem
	for _, f := range []attn.Feature{attn.Softcap, attn.Dropout, attn.Gradients, attn.ReturnLSE} {
		p = edit.Without(p, f)
	}
	if l.Run == nil || p.DType().Size() != 2 || small.Verdict.Kind == judge.WrongEmptyRow || !l.passesUnder(budget.Eager, evidence) {
		return false
	}
	lifted := l.probe(p, 8, 8, 16, recipe.Scores{Kind: recipe.Shifted, Level: 40}, recipe.Folded)
	level := l.probe(p, 8, 8, 16, recipe.Scores{}, recipe.Folded)
	return lifted.Verdict.Kind == judge.WrongValue && lifted.Verdict.Worst > 2*max(1, level.Verdict.Worst)
}

// probe runs a small problem with the options and heads of p.
func (l Lab) probe(p *attn.Problem, lq, lk, d int, scores recipe.Scores, values recipe.Values) Trial {
	dims := attn.Dims{B: 1, Hq: p.Dims().Hq, Hkv: p.Dims().Hkv, Lq: lq, Lk: lk, D: d, Dv: d}
	like := l.like(p, dims, func(r *recipe.Recipe) { r.Scores, r.Values, r.Weights = scores, values, "" })
	if like == nil {
		return Trial{}
	}
	return l.Run(like)
}

func narrowAccumulator(acc attn.DType) Cause {
	return Cause{"narrow-accumulator", "accumulates in " + string(acc)}
}

func (l Lab) passesUnder(precision string, evidence []Trial) bool {
	model, err := budget.Parse(precision, l.Rules.Model.IO)
	return err == nil && l.outcomeUnder(model, evidence) != report.Fail
}

// outcomeUnder is Fail if any trial would fail under a model, and Pass if one that failed would pass.
func (l Lab) outcomeUnder(model *budget.Model, evidence []Trial) report.Outcome {
	outcome := report.Inconclusive
	rules := l.Rules
	rules.Model, rules.Unconfirmed, rules.Audit, rules.Gauge = model, true, false, false
	for _, t := range evidence {
		if e := t.Verdict.Element; e != nil && judge.FailsInPart(t.Problem, t.Got, e, rules) {
			return report.Fail
		}
		verdict, err := judge.Answer(t.Problem, t.Got, rules)
		if err != nil || verdict.Failed() && verdict.Kind != judge.WrongEmptyRow { // empty rows are another fault
			return report.Fail
		}
		if t.Verdict.Failed() && verdict.Outcome != report.Inconclusive {
			outcome = report.Pass
		}
	}
	return outcome
}

// tightestPrecision names the tightest precision under which no trial would fail. One that
// only makes them inconclusive counts where rounding is known to be the cause.
func (l Lab) tightestPrecision(evidence []Trial, cause Cause) string {
	first := evidence[0]
	const large = 1 << 28 // each precision would take as long again as the verdict did
	if e := first.Verdict.Element; first.Verdict.Kind == judge.WrongEmptyRow ||
		first.Problem.DOut != nil && judge.OracleWork(first.Problem) > large && !near(float64(e.Got), float64(e.Want), 0.25) {
		return ""
	}
	var tightest string
	var failed []*budget.Model
	isRounding := strings.HasPrefix(cause.Name, "narrow-")
	for _, model := range slices.Backward(l.Rules.Model.Looser()) {
		r := model.Roundings()
		switch {
		case slices.ContainsFunc(failed, func(looser *budget.Model) bool { return looser.Allows(model) }):
		// These would excuse almost any error in a long row, so they need a sign of their own.
		case r.FlushesSubnormals && !l.Rules.Model.Roundings().FlushesSubnormals && first.Verdict.Element.Got != 0 && cause.Name != "flushes-subnormals":
		case r.Sum*float64(first.Problem.Dims().Lk) > 1 && !isRounding:
		default:
			if outcome := l.outcomeUnder(model, evidence); outcome == report.Fail {
				failed = append(failed, model)
			} else if outcome == report.Pass || isRounding {
				tightest = model.Name
			}
		}
	}
	return tightest
}

func driftsSlightly(t Trial) bool {
	return t.Verdict.Kind == judge.WrongValue && near(float64(t.Verdict.Element.Got), float64(t.Verdict.Element.Want), 0.5)
}

// explainLoneKey looks at the output for one key, which must be that key's value.
func explainLoneKey(lone Trial) Cause {
	if lone.Got == nil || lone.Problem.Dims().Dv < 8 {
		return Cause{}
	}
	v, roundoff := screen.Flatten(lone.Problem.V).Row(0), lone.Problem.DType().Format().Roundoff()
	ratios := floats.DivTo(make([]float64, len(v)), screen.Flatten(lone.Got[attn.Out]).Row(0), v)
	if ratio := floats.Max(ratios); ratio > 0.98 && ratio < 1-4*roundoff && ratio-floats.Min(ratios) < 4*roundoff {
		return Cause{"denominator-epsilon", fmt.Sprintf("adds about %.0e to the softmax's denominator", 1/ratio-1)}
	}
	return Cause{}
}

// keepsOnly reports whether the error of a failure is about that of so many significant bits.
func (l Lab) keepsOnly(bits int, small Trial) bool {
	t := l.Run(shrink.Refill(small.Problem, 4, recipe.Random.Normal))
	return t.Verdict.Kind == judge.WrongValue && near(float64(t.Verdict.Element.Got), float64(t.Verdict.Element.Want), math.Ldexp(1, 12-bits))
}

func (l Lab) flushesSubnormals(p *attn.Problem) bool {
	subnormal := p.DType().Format().MinNormal / 2
	t := l.Run(edit.With(p, func(p *attn.Problem) { p.V = edit.Map(p.V, func(int, float64) float64 { return subnormal }) }))
	return t.Verdict.Kind == judge.WrongValue && t.Verdict.Element.Got == 0
}

// driftsWithLength reports whether the mean of many equal values is off, by an amount
// that depends on the value. They fit every type, and a lost or repeated key moves
// all alike, so only the sum can do that.
func (l Lab) driftsWithLength(p *attn.Problem) bool {
	d := p.Dims()
	d.Lk, d.D, d.Dv = 4096, 16, 16
	flat := l.like(p, d, func(r *recipe.Recipe) {
		r.Scores, r.Values, r.Causal = recipe.Scores{Kind: recipe.Flat}, recipe.Constant, false
	})
	if flat == nil {
		return false
	}
	flat.V = edit.Map(flat.V, func(_ int, x float64) float64 { return significant(8)(x) })
	t := l.Run(flat)
	if t.Verdict.Kind != judge.WrongValue {
		return false
	}
	ratios := newModel(flat, variant{}).predict(failingRow(t)).out
	floats.DivTo(ratios, screen.Flatten(t.Got[attn.Out]).Row(failingRow(t)), ratios)
	return floats.Max(ratios)-floats.Min(ratios) > 3*flat.DType().Format().Roundoff()
}

func (l Lab) losesSmallProducts(p *attn.Problem) bool {
	return driftsSlightly(l.probe(p, 2, 2, 64, recipe.Scores{Kind: recipe.Cancelling}, recipe.Folded)) &&
		!l.probe(p, 2, 2, 64, recipe.Scores{Level: 0.5}, recipe.Folded).Verdict.Failed()
}

// ignoresLowBits reports whether one key's value comes back with 11 bits, and no fewer.
func (l Lab) ignoresLowBits(small Trial) bool {
	d := small.Problem.Dims()
	t := l.probe(small.Problem, d.Lq, d.Lk, 16, recipe.Scores{Kind: recipe.Flat}, recipe.Constant)
	if t.Verdict.Kind != judge.WrongValue {
		return false
	}
	got := float64(t.Verdict.Element.Got)
	return near(got, significant(11)(got), 0x1p-20) && near(got, float64(t.Verdict.Element.Want), 0x1p-10)
}
