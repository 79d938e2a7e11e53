package runner

import (
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
)

// probeProperty is the name under which a crash or hang during probing is reported.
const probeProperty = "probes"

// RecordIncidents turns what went wrong during probing into failed cases.
func (r *Runner) RecordIncidents(shard report.Shard) {
	for i, incident := range r.Incidents {
		res := result{Trial: &Trial{
			Property: probeProperty, DType: incident.Problem.DType(), Name: fmt.Sprint(i + 1),
			Calls: func() ([]*attn.Problem, error) { return []*attn.Problem{incident.Problem}, nil },
		}}
		if !shard.Has(res.ID()) {
			continue
		}
		res.describe(incident.Problem, incident.Verdict)
		if r.record(res) == report.Fail && incident.Verdict.Kind == judge.TimedOut {
			r.hangs++
		}
	}
}

func (r *Runner) record(res result) report.Outcome {
	if res.verdict.Failed() && r.isKnown(res.Trial, res.verdict.Kind) {
		res.verdict.Outcome = report.Known
	}
	r.results = append(r.results, &res)
	Record(r.Report, res.Trial, res.summary, res.verdict)
	if r.Progress != nil {
		r.Progress()
	}
	return res.verdict.Outcome
}

// Record adds one verdict to a report.
func Record(to *report.Report, t *Trial, summary string, v judge.Verdict) {
	to.Cases = append(to.Cases, report.Case{
		ID: t.ID(), Property: t.Property, DType: t.DType, Summary: summary,
		Outcome: v.Outcome, Kind: v.Kind, Detail: v.Message, Worst: report.Number(v.Worst),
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

// ForgetPasses drops all but the tallies of what did not fail, so that a long
// search runs in constant memory.
func (r *Runner) ForgetPasses() {
	r.results = slices.DeleteFunc(r.results, func(res *result) bool { return !res.verdict.Failed() })
	r.Report.Cases = slices.DeleteFunc(r.Report.Cases, func(c report.Case) bool { return c.Outcome != report.Fail })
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
