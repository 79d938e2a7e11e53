package runner

import (
	"cmp"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/report"
)

// Expectations say which failures are known.
type Expectations struct {
	Known  func(entry string) bool // single cases; may be nil
	Faults []known.Fault
	// Accept takes every other failure for a new known fault.
	Accept bool
}

// MayExcuse reports whether any failure can be known.
func (e Expectations) MayExcuse() bool { return len(e.Faults) > 0 || e.Known != nil || e.Accept }

// Lists reports whether a failed trial is known as a single case, as the user's own files are.
func (e Expectations) Lists(t *Trial, kind string) bool {
	if e.Accept {
		return t.Required
	}
	return e.Known != nil && e.Known(t.ID()+":"+kind)
}

// expects reports whether a failure may turn out to be known.
func (e Expectations) expects(t *Trial, kind string, has known.Conditions) bool {
	return e.Accept || e.Lists(t, kind) || slices.ContainsFunc(e.Faults, func(f known.Fault) bool { return f.MayExplain(t.DType, kind, has) })
}

// standApart chooses failures to shrink on their own, when a group may be excused: the
// largest ones, since a second fault that needs size would hide among them.
func (r *Runner) standApart(failed []*result) map[*result]bool {
	apart := map[*result]bool{}
	if !r.MayExcuse() {
		return apart
	}
	type class struct{ dtype, kind, size string }
	taken := map[class][]int{}
	for _, size := range []string{"Lq", "Lk", "D"} {
		for _, res := range slices.SortedStableFunc(slices.Values(failed), func(a, b *result) int { return b.has[size] - a.has[size] }) {
			c := class{string(res.DType), res.verdict.Kind, size}
			if len(taken[c]) < 2 && !slices.Contains(taken[c], res.has[size]) && c.kind != judge.WrongEmptyRow && c.kind != judge.TimedOut {
				taken[c], apart[res] = append(taken[c], res.has[size]), true
			}
		}
	}
	return apart
}

// fault describes a group as a known-failures list does.
func (g *group) fault() known.Fault {
	source := g.source()
	f := known.Fault{DType: source.DType, Kind: source.verdict.Kind, Cause: g.Cause, Needs: g.exactConditions(), Example: source.Property + "/" + source.Name, Seed: source.Seed}
	for _, res := range g.members {
		f.Outputs = append(f.Outputs, res.verdict.WrongOutputs...)
	}
	slices.Sort(f.Outputs)
	// A wrong output spoils all that follows from it, and dbias is dq's and dk's own source.
	if f.Outputs = slices.Compact(f.Outputs); slices.Contains(source.verdict.WrongOutputs, attn.Out) {
		f.Outputs = nil
	} else if len(f.Outputs) > 1 {
		f.Outputs = slices.DeleteFunc(f.Outputs, func(output string) bool { return output == attn.DBias || output == attn.Out })
	}
	if g.flaky || g.needsHistory {
		f.Needs, f.Outputs = nil, nil // what one call has says nothing of these
	}
	if source.Required {
		f.Example = ""
	}
	return f
}

// withoutKnown drops the groups that are known. A listed case of the suite's own stands for
// its fault, so that a list of cases outlives the suite's growth.
func (r *Runner) withoutKnown(groups []*group) []*group {
	for _, g := range groups {
		if slices.ContainsFunc(g.members, func(res *result) bool { return res.excused }) {
			r.Faults = append(slices.Clip(r.Faults), g.fault())
		}
	}
	return slices.DeleteFunc(groups, r.excuse)
}

// excuse reports whether a group is a known fault, and if so records its cases as known.
func (r *Runner) excuse(g *group) bool {
	found := g.fault()
	i := slices.IndexFunc(r.Faults, func(f known.Fault) bool { return f.Example == found.Example && f.Is(found) })
	if i < 0 {
		i = slices.IndexFunc(r.Faults, func(f known.Fault) bool {
			// With no smallest case to compare, the conditions decide.
			return f.Is(found) || !g.shrunk && g.Cause == "" && !slices.ContainsFunc(g.members, func(res *result) bool {
				return !f.MayExplain(res.DType, res.verdict.Kind, res.has)
			})
		})
	}
	if i < 0 && r.Accept {
		i, r.Faults = len(r.Faults), append(slices.Clip(r.Faults), found)
	}
	if i < 0 {
		return false
	}
	fault := report.KnownFault{Entry: r.Faults[i].String(), Description: cmp.Or(g.Diagnosis, Summary(g.problem)+": "+firstLine(g.verdict.Message))}
	for _, res := range g.members {
		if fault.Cases = append(fault.Cases, res.ID()); res.excused {
			continue
		}
		res.excused = true
		outcomes := Tally(r.Report, res.Property, res.DType).Outcomes
		if outcomes[report.Fail]--; outcomes[report.Fail] == 0 {
			delete(outcomes, report.Fail)
		}
		outcomes[report.Known]++
		r.Report.Cases[res.index].Outcome = report.Known
	}
	r.Report.Add(&report.Report{Faults: []report.KnownFault{fault}})
	return true
}
