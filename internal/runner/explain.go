package runner

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
)

// Limits on explaining. They count calls, and never time, so that reports repeat.
const (
	maxShrunk      = 24
	callsPerShrink = 600
	callsToExplain = 20_000
)

// group is the failed trials that one witness stands for.
type group struct {
	witness
	members []*result // the first is where the witness came from
	shrunk  bool
	// flaky and needsHistory are set for a failure that a call alone does not repeat.
	flaky, needsHistory bool
	report.Failure
}

// Explain groups the failures by cause, sets aside those that are known, and gives the
// report the smallest case of each other group.
func (r *Runner) Explain(ctx context.Context) error {
	r.spent, r.Report.Failures = 0, nil
	if !slices.ContainsFunc(r.results, func(res *result) bool { return res.verdict.Failed() && !res.excused }) {
		return r.Err
	}
	pending := slices.DeleteFunc(slices.Clone(r.results), func(res *result) bool { return !res.verdict.Failed() || res.excused && res.Required })
	slices.SortStableFunc(pending, clearestFirst)
	apart := r.standApart(pending)
	var groups []*group
	for len(pending) > 0 {
		g := newGroup(pending[0])
		if len(merge(groups)) < maxShrunk+len(r.Faults) && r.spent < callsToExplain && ctx.Err() == nil {
			r.investigate(ctx, g)
		}
		covers := r.coverage(g, apart)
		pending = slices.DeleteFunc(pending[1:], func(res *result) bool {
			if !covers(res) {
				return false
			}
			g.members = append(g.members, res)
			return true
		})
		groups = append(groups, g)
	}
	for _, g := range merge(r.withoutKnown(r.confirm(ctx, groups))) {
		if err := r.writeUp(g); err != nil {
			return err
		}
		r.Report.Failures = append(r.Report.Failures, g.Failure)
	}
	return r.Err
}

// clearestFirst puts the examples of known faults first, as they were when they were written.
// Then come decisive failures before marginal ones and empty rows, generated cases before
// the corpus's copies of other engines' faults, and small before large.
func clearestFirst(a, b *result) int {
	key := func(res *result) (rank int) {
		if !res.isExample {
			rank += 4
		}
		if res.verdict.Kind == judge.WrongValue && res.verdict.Worst < clearRatio || res.verdict.Kind == judge.WrongEmptyRow {
			rank += 2
		}
		if res.Stored || res.Property == report.ProbeProperty {
			rank++
		}
		return rank
	}
	return cmp.Or(key(a)-key(b), recipe.Work(a.dims)-recipe.Work(b.dims))
}

func newGroup(res *result) *group {
	calls := res.rebuild()
	g := &group{members: []*result{res}, witness: witness{problem: calls[res.decisive], verdict: res.verdict}}
	if res.Stored || res.verdict.Kind == judge.Unrepeatable {
		g.before = calls[:res.decisive]
	}
	return g
}

func (g *group) source() *result { return g.members[0] }

var figures = regexp.MustCompile(`[\d\W]+`)

// symptom is the kind of a failure and, for an error, its words.
func symptom(v judge.Verdict) string {
	if v.Kind != judge.Refused {
		return v.Kind
	}
	return figures.ReplaceAllString(firstLine(v.Message), " ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// coverage decides which other failures a witness stands for: those with its symptom that
// have all it needs. If most such cases pass, the fault also needs certain values, so it
// stands only for failures of its own property, and not for those that stand apart.
func (r *Runner) coverage(g *group, apart map[*result]bool) func(*result) bool {
	source, needs := g.source(), g.conditions()
	alike := func(res *result) bool {
		return res.DType == source.DType && !res.isExample && symptom(res.verdict) == symptom(source.verdict)
	}
	if !g.shrunk && g.verdict.Kind != judge.TimedOut {
		return func(res *result) bool { return alike(res) && res.Property == source.Property }
	}
	var met, failed int
	for _, res := range r.results {
		if res.DType == source.DType && res.summary != "" && needs.MetBy(res.has) {
			met++
			if res.verdict.Failed() {
				failed++
			}
		}
	}
	widespread := 2*failed >= met || g.verdict.Kind != judge.WrongValue && g.verdict.Kind != judge.NotFinite
	return func(res *result) bool {
		return alike(res) && needs.MetBy(res.has) && (widespread || res.Property == source.Property) && (!apart[res] || 10*failed >= 9*met)
	}
}

// merge joins each group to an earlier one with the same cause or, where no cause is
// known, with the same symptom and needs. It leaves its arguments as they are.
func merge(groups []*group) (merged []*group) {
	for _, g := range groups {
		i := slices.IndexFunc(merged, func(other *group) bool {
			switch {
			case g.Cause != "":
				return other.Cause == g.Cause
			case !other.shrunk || other.verdict.Kind != g.verdict.Kind || other.Cause != "" && g.shrunk:
				return false
			}
			return other.conditions().MetBy(g.conditions())
		})
		if i < 0 {
			merged = append(merged, new(*g))
		} else {
			merged[i].members = slices.Concat(merged[i].members, g.members)
		}
	}
	return merged
}
