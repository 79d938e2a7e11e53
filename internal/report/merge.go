package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
)

// Merge joins the shards of one run. It refuses any other set of reports, which
// could pass for a whole run while leaving cases out.
func Merge(shards []*Report) (*Report, error) {
	if len(shards) == 0 {
		return nil, errors.New("there is no report to merge")
	}
	shards = slices.SortedFunc(slices.Values(shards), func(a, b *Report) int { return a.Shard.Index - b.Shard.Index })
	if err := checkShards(shards); err != nil {
		return nil, err
	}
	first := shards[0]
	whole := &Report{
		Schema: first.Schema, Conform: first.Conform, Command: first.Command,
		Engine: first.Engine, Seed: first.Seed, Effort: first.Effort, Selection: first.Selection,
	}
	if first.Scope != nil {
		whole.Scope = new(*first.Scope)
		whole.Scope.Usage = nil
	}
	for _, shard := range shards {
		whole.Add(shard)
	}
	whole.Failures = regroup(whole.Failures)
	// What one shard left out, another may have exercised.
	whole.Unchecked = slices.DeleteFunc(whole.Unchecked, func(gap string) bool {
		return slices.ContainsFunc(shards, func(shard *Report) bool { return !slices.Contains(shard.Unchecked, gap) })
	})
	return whole, nil
}

func checkShards(sorted []*Report) error {
	first := sorted[0]
	if len(sorted) == 1 && first.Shard == (Shard{}) {
		return nil
	}
	for i, r := range sorted {
		switch {
		case r.Shard.Index < 1 || r.Shard.Index > r.Shard.Count:
			return errors.New("a report is not a shard: make each with --shard i/n")
		case r.Shard.Count != first.Shard.Count:
			return fmt.Errorf("shards %s and %s are of different splits", first.Shard, r.Shard)
		case i > 0 && r.Shard == sorted[i-1].Shard:
			return fmt.Errorf("shard %s is given twice", r.Shard)
		}
		want := first.identity()
		for j, got := range r.identity() {
			if got != want[j] {
				return fmt.Errorf("shards %s and %s are of different runs: the %s is %s in one and %s in the other",
					first.Shard, r.Shard, got.Label, want[j].Value, got.Value)
			}
		}
	}
	for i := range first.Shard.Count {
		if i == len(sorted) || sorted[i].Shard.Index != i+1 {
			return fmt.Errorf("shard %s is missing", Shard{i + 1, first.Shard.Count})
		}
	}
	return nil
}

// identity is all that the shards of one run have in common.
func (r *Report) identity() []fact {
	return []fact{
		{"version of conform", r.Conform}, {"command", r.Command}, {"seed", fmt.Sprint(r.Seed)}, {"effort", r.Effort},
		{"engine", fmt.Sprintf("%+v", r.Engine)}, {"selection", fmt.Sprint(r.Selection)},
	}
}

// Add takes in the results of other cases on the same engine.
func (r *Report) Add(other *Report) {
	for _, tally := range other.Tallies {
		i := slices.IndexFunc(r.Tallies, func(t Tally) bool { return t.Property == tally.Property && t.DType == tally.DType })
		if i < 0 {
			i = len(r.Tallies)
			r.Tallies = append(r.Tallies, Tally{Property: tally.Property, DType: tally.DType})
		}
		r.Tallies[i].add(tally)
	}
	for _, trait := range other.Traits {
		if i := slices.IndexFunc(r.Traits, func(t Trait) bool { return t.Name == trait.Name }); i >= 0 {
			r.Traits[i].Holds = r.Traits[i].Holds && trait.Holds
		} else {
			r.Traits = append(r.Traits, trait)
		}
	}
	for _, fault := range other.Faults {
		if i := slices.IndexFunc(r.Faults, func(f KnownFault) bool { return f.Entry == fault.Entry }); i >= 0 {
			r.Faults[i].Cases = slices.Concat(r.Faults[i].Cases, fault.Cases)
		} else {
			r.Faults = append(r.Faults, fault)
		}
	}
	if r.Scope != nil && other.Scope != nil {
		r.Scope.Add(other.Scope)
	}
	for dtype, precision := range other.Engine.Precision {
		if allowsMore(precision, r.Engine.Precision[dtype], dtype) {
			r.Engine.Precision[dtype] = precision
		}
	}
	r.Engine.Measured = r.Engine.Measured || other.Engine.Measured
	r.Cases = append(r.Cases, other.Cases...)
	r.Failures = append(r.Failures, other.Failures...)
	r.Unchecked = union(r.Unchecked, other.Unchecked)
	r.Warn(other.Warnings...)
	r.Stale = union(r.Stale, other.Stale)
	r.Stopped = cmp.Or(r.Stopped, other.Stopped)
}

// allowsMore reports whether a precision is looser than another, which may be absent.
func allowsMore(precision, than string, dtype attn.DType) bool {
	if than == "" || than == precision || !dtype.IsFloat() {
		return true
	}
	a, aErr := budget.Parse(precision, dtype)
	b, bErr := budget.Parse(than, dtype)
	return aErr == nil && bErr == nil && !b.Allows(a)
}

// Warn adds the warnings that the report does not have yet.
func (r *Report) Warn(warnings ...string) { r.Warnings = union(r.Warnings, warnings) }

func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// regroup joins the failures that several shards found for one cause.
func regroup(failures []Failure) []Failure {
	var groups []Failure
	for _, f := range failures {
		i := slices.IndexFunc(groups, func(g Failure) bool {
			return g.Cause == f.Cause && (f.Cause != "" || g.Property == f.Property && g.DType == f.DType && g.Kind == f.Kind && g.Summary == f.Summary)
		})
		if i < 0 {
			groups = append(groups, f)
		} else {
			groups[i].Cases = slices.Concat(groups[i].Cases, f.Cases)
		}
	}
	return groups
}
