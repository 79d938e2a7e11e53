package runner

import (
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
)

// RecordIncidents turns what went wrong during probing into failed cases.
func (r *Runner) RecordIncidents(shard report.Shard) {
	for i, incident := range r.Incidents {
		res := result{Trial: &Trial{
			Property: report.ProbeProperty, DType: incident.Problem.DType(), Name: fmt.Sprint(i + 1),
			Calls: func() ([]*attn.Problem, error) { return []*attn.Problem{incident.Problem}, nil },
		}}
		res.describe(incident.Problem, incident.Verdict)
		if incident.Verdict.Kind == judge.TimedOut && !r.expects(res.Trial, judge.TimedOut, res.has) {
			r.hangs++
		}
		if shard.Has(res.ID()) {
			r.record(res, res.rebuild())
		}
	}
}

func (r *Runner) record(res result, calls []*attn.Problem) {
	res.index, res.excused = len(r.Report.Cases), res.verdict.Failed() && r.Lists(res.Trial, res.verdict.Kind)
	res.isExample = slices.ContainsFunc(r.Faults, func(f known.Fault) bool { return f.DType == res.DType && f.ExampleID() == res.ID() })
	r.results = append(r.results, &res)
	verdict := res.verdict
	if res.excused {
		verdict.Outcome = report.Known
	}
	Record(r.Report, res.Trial, calls, res.summary, verdict)
	if r.Progress != nil {
		r.Progress()
	}
}

// coverage is what one trial adds to a report's scope.
func (t *Trial) coverage(calls []*attn.Problem, v judge.Verdict) *report.Scope {
	s, usage := &report.Scope{Usage: map[attn.Feature]report.Usage{}}, report.Usage{Cases: 1}
	if t.MustReject || v.Outcome == report.Unsupported {
		return s
	}
	judged := v.Outcome != report.Declined && v.Outcome != report.Inconclusive
	if judged {
		s.MostKeys = v.MostKeys
	}
	// With one key most features change nothing.
	if judged && (v.MostKeys > 1 || v.Outcome != report.Pass || t.Required) {
		usage.Judged = 1
	}
	if v.Resolution > 0 && v.Outcome == report.Pass {
		s.Resolution = map[attn.DType]report.Resolution{t.DType: {Fraction: v.Resolution, Keys: v.MostKeys}}
	}
	for _, p := range calls {
		for _, f := range p.Features() {
			if f != attn.Dropout || p.Drops() {
				s.Usage[f] = usage
			}
		}
		if judged {
			s.Add(&report.Scope{Largest: p.Dims()})
		}
	}
	return s
}

// Record adds the verdict on a trial's calls to a report.
func Record(to *report.Report, t *Trial, calls []*attn.Problem, summary string, v judge.Verdict) {
	to.Scope.Add(t.coverage(calls, v))
	to.Cases = append(to.Cases, report.Case{
		ID: t.ID(), Property: t.Property, DType: t.DType, Summary: summary,
		Outcome: v.Outcome, Kind: v.Kind, Detail: v.Message, Worst: report.Number(v.Worst), Required: t.Required,
	})
	tally := Tally(to, t.Property, t.DType)
	tally.Outcomes[v.Outcome]++
	tally.Worst = max(tally.Worst, report.Number(v.Worst))
	tally.Elements += v.Elements
	tally.Vacuous += v.Vacuous
}

// Tally finds a property's tally in one dtype, adding it if it is new.
func Tally(in *report.Report, property string, dtype attn.DType) *report.Tally {
	i := slices.IndexFunc(in.Tallies, func(t report.Tally) bool { return t.Property == property && t.DType == dtype })
	if i < 0 {
		i = len(in.Tallies)
		in.Tallies = append(in.Tallies, report.Tally{Property: property, DType: dtype, Outcomes: map[report.Outcome]int{}})
	}
	return &in.Tallies[i]
}

// ForgetPasses drops all but the tallies of what did not fail or is known, so that a long
// search runs in constant memory.
func (r *Runner) ForgetPasses() {
	r.results = slices.DeleteFunc(r.results, func(res *result) bool { return !res.verdict.Failed() || res.excused })
	r.Report.Cases = slices.DeleteFunc(r.Report.Cases, func(c report.Case) bool { return c.Outcome != report.Fail })
	for i, res := range r.results {
		res.index = i
	}
	for i := range r.Report.Faults {
		r.Report.Faults[i].Cases = r.Report.Faults[i].Cases[:1]
	}
}

// WarnIfVacuous warns when a precision leaves most of a dtype's elements inconclusive.
func WarnIfVacuous(in *report.Report) {
	for _, dtype := range attn.FloatTypes() {
		var elements, vacuous int
		for _, tally := range in.Tallies {
			if tally.DType == dtype {
				elements, vacuous = elements+tally.Elements, vacuous+tally.Vacuous
			}
		}
		if 2*vacuous > elements {
			in.Warn(fmt.Sprintf("under precision %s, %d%% of the %s elements were inconclusive: rounding alone could explain any value",
				in.Engine.Precision[dtype], 100*vacuous/elements, dtype))
		}
	}
}
