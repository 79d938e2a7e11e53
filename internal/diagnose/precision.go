package diagnose

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// explainPrecision tells coarse arithmetic apart by probes that each leave one kind
// of rounding to do. A declaration is named only if it would make every trial pass.
func (l Lab) explainPrecision(small Trial, evidence []Trial) Cause {
	p := small.Problem
	passesUnder := func(modifier string) bool { return l.passesUnder("auto,"+modifier, evidence) }
	switch {
	case small.Verdict.Kind == judge.WrongEmptyRow:
		return Cause{}
	case passesUnder("ftz"):
		return Cause{"flushes-subnormals", "flushes subnormal values to zero; --precision auto,ftz declares that"}
	case l.Run == nil || p.IsLayer():
		return Cause{}
	case p.DType() == attn.F64 && passesUnder("acc=f32"):
		return narrowAccumulator(attn.F32)
	}
	probe := func(lq, lk, d int, scores recipe.Scores, values recipe.Values) Trial {
		like := l.like(p, attn.Dims{B: 1, Hq: p.Dims().Hq, Hkv: p.Dims().Hkv, Lq: lq, Lk: lk, D: d, Dv: d}, func(r *recipe.Recipe) { r.Scores, r.Values = scores, values })
		if like == nil {
			return Trial{}
		}
		return l.Run(like)
	}
	flat := recipe.Scores{Kind: recipe.Flat}
	if lone := probe(1, 1, 16, flat, recipe.Constant); lone.Verdict.Kind == judge.WrongValue {
		return l.explainLoneKey(lone, passesUnder)
	}
	for _, acc := range []attn.DType{attn.F16, attn.BF16} {
		if passesUnder("acc="+string(acc)) && (l.driftsWithLength(small) || driftsSlightly(probe(2, 2, 64, recipe.Scores{Kind: recipe.Cancelling}, recipe.Folded))) {
			return narrowAccumulator(acc)
		}
	}
	if p.DType() == attn.F32 && passesUnder("tf32") && l.ignoresLowBits(small) {
		return tf32
	}
	// These scores are whole numbers, exact in every type, so only exp is left to err.
	exact := edit.With(small.Problem, func(p *attn.Problem) { *p = *edit.Without(edit.Without(p, attn.Softcap), attn.Bias) })
	if ramp := l.like(exact, attn.Dims{B: 1, Hq: 1, Hkv: 1, Lq: 4, Lk: 8, D: 16, Dv: 16}, func(r *recipe.Recipe) {
		r.Scores, r.Values = recipe.Scores{Kind: recipe.Ramp}, recipe.Folded
	}); ramp != nil && driftsSlightly(l.Run(ramp)) && !probe(4, 7, 16, flat, recipe.Folded).Verdict.Failed() {
		return Cause{"sloppy-exp", "the weights are slightly off even where the scores are exact, and right where they are equal: exp is too rough"}
	}
	return Cause{}
}

var tf32 = Cause{"tf32", "multiplies in tf32, with 11 significant bits; --precision auto,tf32 declares that"}

func narrowAccumulator(acc attn.DType) Cause {
	return Cause{"narrow-accumulator", fmt.Sprintf("accumulates in %s; --precision auto,acc=%[1]s declares that", acc)}
}

func (l Lab) passesUnder(precision string, evidence []Trial) bool {
	rules := l.Rules
	rules.Unconfirmed, rules.Audit = true, false
	var err error
	if rules.Model, err = budget.Parse(precision, l.Rules.Model.IO); err != nil {
		return false
	}
	return !slices.ContainsFunc(evidence, func(t Trial) bool {
		verdict, err := judge.Answer(t.Problem, t.Got, rules)
		return err != nil || verdict.Failed()
	})
}

func driftsSlightly(t Trial) bool {
	return t.Verdict.Kind == judge.WrongValue && near(float64(t.Verdict.Element.Got), float64(t.Verdict.Element.Want), 0.5)
}

// explainLoneKey looks at the output for one key, which must be that key's value.
func (l Lab) explainLoneKey(lone Trial, passesUnder func(modifier string) bool) Cause {
	got, v := lone.Got[attn.Out].Float64s(), lone.Problem.V.Float64s()
	keeps := func(bits int) bool {
		return !slices.ContainsFunc(got, func(x float64) bool { return attn.Format{Bits: bits, Max: math.MaxFloat64}.Round(x) != x })
	}
	ratio, roundoff := got[0]/v[0], l.Rules.Model.IO.Format().Roundoff()
	switch {
	case keeps(8) && l.Rules.Model.IO != attn.BF16 && passesUnder("acc=bf16"):
		return narrowAccumulator(attn.BF16)
	case keeps(11) && l.Rules.Model.IO == attn.F32 && passesUnder("tf32"):
		return tf32
	case keeps(11) && l.Rules.Model.IO == attn.F32 && passesUnder("acc=f16"):
		return narrowAccumulator(attn.F16)
	case ratio > 0.98 && ratio < 1 && near(got[1]/v[1], ratio, 8*roundoff) && near(got[2]/v[2], ratio, 8*roundoff):
		return Cause{"denominator-epsilon", fmt.Sprintf("adds about %.0e to the softmax's denominator", 1/ratio-1)}
	}
	return Cause{}
}

// driftsWithLength reports whether the mean of equal values is off, by an amount that
// depends on the value. A lost or repeated key cannot move it; only the sum can.
func (l Lab) driftsWithLength(small Trial) bool {
	for _, lk := range []int{small.Problem.Dims().Lk, 1000, 5000} {
		d := small.Problem.Dims()
		d.Lk, d.D, d.Dv = lk, max(d.D, 8), max(d.D, 8)
		flat := l.like(small.Problem, d, func(r *recipe.Recipe) { r.Scores, r.Values = recipe.Scores{Kind: recipe.Flat}, recipe.Constant })
		if flat == nil {
			continue
		}
		if t := l.Run(flat); t.Verdict.Kind == judge.WrongValue {
			ratios := floats.DivTo(make([]float64, flat.Dims().Dv), screen.Flatten(t.Got[attn.Out]).Row(failingRow(t)), newModel(flat, variant{}).predict(failingRow(t)).out)
			return floats.Max(ratios)-floats.Min(ratios) > 3*flat.DType().Format().Roundoff()
		}
	}
	return false
}

// ignoresLowBits reports whether the failure goes away once q and k fit in 11 bits.
func (l Lab) ignoresLowBits(small Trial) bool {
	narrow := func(t *attn.Tensor) *attn.Tensor {
		return edit.Map(t, func(_ int, x float64) float64 { return attn.Format{Bits: 11, Max: math.MaxFloat64}.Round(x) })
	}
	return l.Run(edit.With(small.Problem, func(p *attn.Problem) { p.Q, p.K = narrow(p.Q), narrow(p.K) })).Verdict.Outcome == report.Pass
}
