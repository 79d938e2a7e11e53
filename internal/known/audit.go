package known

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

// Run is a report, and what a list must know of its run besides.
type Run struct {
	*report.Report
	Properties  []string // all that exist, selected or not
	Partial     bool     // it was never meant to reach every case of its properties
	ChoseDTypes bool     // the user, and not the engine, left any other dtype out

	cases map[string]report.Case
}

func (r *Run) find(id string) (report.Case, bool) {
	if r.cases == nil {
		r.cases = make(map[string]report.Case, len(r.Cases))
		for _, c := range r.Cases {
			r.cases[c.ID] = c
		}
	}
	c, ran := r.cases[id]
	return c, ran
}

func (r *Run) selected(property string, dtype attn.DType) bool {
	_, hasDType := r.Engine.Precision[dtype]
	return hasDType && (property == "" || property == report.ProbeProperty ||
		slices.ContainsFunc(r.Tallies, func(t report.Tally) bool { return t.Property == property }))
}

// Audit records in the report the entries that no longer earn their place.
func (k *List) Audit(r Run) {
	for _, l := range k.lines {
		entry := l.entry
		if l.scope != nil {
			entry = scopeWord + " " + string(l.scope.dtype)
		}
		if reason := r.outdates(l); reason != "" && !slices.Contains(r.Stale, entry+" ("+reason+")") {
			r.Stale = append(r.Stale, entry+" ("+reason+")")
		}
	}
}

// outdates says why a line is stale, or returns "". An entry that the run had no chance
// to reach is not.
func (r *Run) outdates(l line) string {
	switch {
	case l.err != nil:
		return "matches nothing: " + l.err.Error()
	case l.fault != nil:
		return r.outdatesFault(*l.fault)
	case l.scope != nil:
		return r.outdatesScope(*l.scope)
	case l.id != "":
		return r.outdatesCase(l.id, l.kind)
	}
	return ""
}

func (r *Run) outdatesFault(f Fault) string {
	example, ran := r.find(f.ExampleID())
	switch found := slices.ContainsFunc(r.Faults, func(found report.KnownFault) bool { return found.Entry == f.String() }); {
	case found, r.Stopped != "", example.Outcome == report.Known:
		return ""
	case ran && example.Outcome == report.Fail:
		return "now fails in another way"
	case ran:
		return change(example, f.Kind)
	case r.Effort != "" && r.IsWhole() && r.selected(f.Property(), f.DType) && (f.Example != "" || len(r.Selection) == 0):
		return "no case shows it"
	}
	return ""
}

func (r *Run) outdatesScope(s scope) string {
	run, ran := scopeOf(r.Report, s.dtype)
	switch {
	case r.Stopped != "" || r.Scope == nil || s.isOfEngine() != (r.Scope.Reach != nil) || !ran && (r.ChoseDTypes || !s.isOfEngine()):
		return ""
	case !ran:
		return "the run checks less: this dtype is not tested"
	}
	if lost := s.lostIn(run); len(lost) > 0 {
		return "the run checks less: " + strings.Join(lost, "; ")
	}
	return ""
}

func (r *Run) outdatesCase(id, kind string) string {
	parts := strings.SplitN(id, "/", 3)
	c, ran := r.find(id)
	switch selected := r.selected(parts[0], attn.DType(parts[1])); {
	case ran && selected:
		return change(c, kind)
	case ran, r.Stopped != "", !r.Shard.Has(id):
	case !slices.Contains(r.Properties, parts[0]) && parts[0] != report.ProbeProperty:
		return "matches nothing"
	case selected && !r.Partial:
		return "matches nothing at this seed and effort; --write-known-failures restates the list for any"
	}
	return ""
}

// change says how a case has moved on from failing in the listed way, if it has.
func change(c report.Case, kind string) string {
	switch {
	case c.Outcome == report.Pass:
		return "now passes"
	case c.Outcome != report.Known && c.Outcome != report.Fail:
		return fmt.Sprintf("is now %s", c.Outcome)
	case c.Kind != kind:
		return "now fails as " + c.Kind
	}
	return ""
}
