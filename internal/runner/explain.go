package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
)

// Limits on explaining. The counts keep reports repeatable; the times are for slow engines.
const (
	maxShrunk      = 24
	callsPerShrink = 600
	timePerShrink  = 8 * time.Second
	timeToExplain  = 40 * time.Second
)

// group is the failed trials that one witness stands for.
type group struct {
	witness
	members []*result // the first is where the witness came from
	shrunk  bool
	flaky   bool
	report.Failure
}

// Explain groups the failures by cause, and adds each group's smallest case to the report.
func (r *Runner) Explain(ctx context.Context) error {
	deadline := time.Now().Add(timeToExplain)
	pending := slices.DeleteFunc(slices.Clone(r.results), func(res *result) bool { return !res.verdict.Failed() })
	slices.SortStableFunc(pending, clearestFirst)
	var groups []*group
	for len(pending) > 0 {
		g, err := r.newGroup(pending[0])
		if err != nil {
			return err
		}
		if len(groups) < maxShrunk && time.Now().Before(deadline) && ctx.Err() == nil {
			r.investigate(ctx, g)
		}
		covers := r.coverage(g)
		pending = slices.DeleteFunc(pending[1:], func(res *result) bool {
			if covers(res) || !g.shrunk && g.sameSource(res) {
				g.members = append(g.members, res)
				return true
			}
			return false
		})
		groups = addGroup(groups, g)
	}
	groups = r.confirm(ctx, groups, deadline.Add(timePerShrink))
	for _, g := range groups {
		if err := r.writeUp(g); err != nil {
			return err
		}
		r.Report.Failures = append(r.Report.Failures, g.Failure)
	}
	return nil
}

// clearestFirst puts decisive failures before marginal ones and empty rows, generated cases before
// the corpus's copies of other engines' faults, and then small before large.
func clearestFirst(a, b *result) int {
	key := func(res *result) (rank int) {
		if res.verdict.Kind == judge.WrongValue && res.verdict.Worst < clearRatio || res.verdict.Kind == judge.WrongEmptyRow {
			rank += 2
		}
		if res.Stored {
			rank++
		}
		return rank
	}
	return cmp.Or(key(a)-key(b), recipe.Work(a.dims)-recipe.Work(b.dims))
}

func (r *Runner) newGroup(res *result) (*group, error) {
	calls, err := res.Calls()
	if err != nil {
		return nil, err
	}
	g := &group{members: []*result{res}, witness: witness{problem: calls[res.decisive], verdict: res.verdict}}
	if res.Stored || res.verdict.Kind == judge.Unrepeatable {
		g.before = calls[:res.decisive]
	}
	return g, nil
}

func (g *group) source() *result { return g.members[0] }

func (g *group) sameSource(res *result) bool {
	return res.Property == g.source().Property && res.verdict.Kind == g.source().verdict.Kind
}

// coverage decides which other failures a shrunk witness stands for: those of its
// kind that have all it needs. If most such cases pass, the fault also needs certain
// values, so it stands only for failures of its own property.
func (r *Runner) coverage(g *group) func(*result) bool {
	if !g.shrunk {
		return func(*result) bool { return false }
	}
	source := g.source()
	matches := g.conditions().metBy
	var met, failed int
	for _, res := range r.results {
		if res.DType == source.DType && res.summary != "" && matches(res) {
			met++
			if res.verdict.Failed() {
				failed++
			}
		}
	}
	widespread := 2*failed >= met || g.verdict.Kind != judge.WrongValue && g.verdict.Kind != judge.NotFinite
	return func(res *result) bool {
		return res.DType == source.DType && res.verdict.Kind == source.verdict.Kind && matches(res) &&
			(widespread || res.Property == source.Property)
	}
}

// addGroup joins a group to an earlier one with the same cause or, where no cause
// is known, with the same symptom and needs.
func addGroup(groups []*group, g *group) []*group {
	for _, other := range groups {
		sameSymptom := other.verdict.Kind == g.verdict.Kind && (g.Cause == "" || other.Cause == g.Cause) &&
			other.conditions().impliedBy(g.conditions())
		if other.shrunk && (g.Cause != "" && other.Cause == g.Cause || sameSymptom && (g.Cause != "" || other.Cause == "" || !g.shrunk)) {
			other.members = append(other.members, g.members...)
			return groups
		}
	}
	return append(groups, g)
}

// conditions are the features and least sizes of a shrunk witness.
type conditions struct {
	features []attn.Feature
	dims     attn.Dims
}

func (g *group) conditions() conditions {
	if g.source().MustReject {
		return conditions{}
	}
	// Unequal sizes are mostly an accident of cutting one axis further than another.
	features := slices.DeleteFunc(g.problem.Features(), func(f attn.Feature) bool {
		return f == attn.CrossLength && !g.needsCrossLength || f == attn.ValueSize && !g.needsValueSize
	})
	return conditions{features, g.problem.Dims()}
}

func (c conditions) metBy(res *result) bool { return c.impliedBy(conditions{res.features, res.dims}) }

func (c conditions) impliedBy(other conditions) bool {
	// Sizes up to this are too small to be what a fault needs.
	const trivial = 4
	a, b := c.dims, other.dims
	within := func(need, have int) bool { return need <= max(have, trivial) }
	return within(a.B, b.B) && within(a.Hq, b.Hq) && within(a.Lq, b.Lq) && within(a.Lk, b.Lk) && within(a.D, b.D) && within(a.Dv, b.Dv) &&
		!slices.ContainsFunc(c.features, func(f attn.Feature) bool { return !slices.Contains(other.features, f) })
}
