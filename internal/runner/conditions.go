package runner

import (
	"maps"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/known"
	"github.com/attnconform/attnconform/internal/screen"
)

// measure says what a call has that a fault could need.
func (t *Trial) measure(p *attn.Problem, verdict judge.Verdict) known.Conditions {
	if t.MustReject {
		return nil
	}
	has := known.Sizes(p.Dims())
	for _, f := range p.Features() {
		has[string(f)] = 1
	}
	if p.Scale != nil && *p.Scale <= 0 {
		has[known.NonPositiveScale] = 1
	}
	if !screen.IsFinite(p.Q) || !screen.IsFinite(p.K) || !screen.IsFinite(p.V) {
		has[known.NonFiniteInput] = 1
	}
	if verdict.Failed() && verdict.Kind != judge.WrongEmptyRow && p.DOut != nil && screen.HasEmptyRow(p) {
		has[known.EmptyRow] = 1
	}
	has[known.Score] = int(min(verdict.Peak, 1<<30))
	return has
}

const (
	// Sizes up to this are too small to be what a fault needs.
	trivialSize = 4
	// A smallest case that keeps a score this large needs large scores: those above a quarter of it.
	largeScore = 64
)

// conditions are what shrinking could not take away from a witness, small sizes aside.
func (g *group) conditions() known.Conditions {
	needs := g.exactConditions()
	for size := range known.Sizes(attn.Dims{}) {
		if needs[size] <= trivialSize {
			delete(needs, size)
		}
	}
	return needs
}

// exactConditions keep the small sizes too, where every member of the group has them.
func (g *group) exactConditions() known.Conditions {
	if g.source().MustReject || !g.shrunk {
		return maps.Clone(g.source().has)
	}
	needs := g.source().measure(g.problem, g.verdict)
	if needs[known.Score] >= largeScore && g.source().has[known.Score] >= largeScore/4 {
		needs[known.Score] = largeScore / 4
	} else {
		delete(needs, known.Score)
	}
	// An error that only just shows also shows, now and then, in smaller cases.
	marginal := g.verdict.Kind == judge.WrongValue && g.verdict.Worst < 4*clearRatio
	for size, n := range known.Sizes(g.problem.Dims()) {
		if marginal {
			n /= 4
		}
		// Shrinking may leave a size above that of a case which failed too.
		for _, res := range g.members {
			n = min(n, res.has[size])
		}
		// It takes two keys or channels to show most things, and which of them is chance.
		if needs[size] = n; n <= 1 || n == 2 && size != "B" && size != "H" {
			delete(needs, size)
		}
	}
	// Unequal sizes are mostly an accident of cutting one axis further than another.
	if !g.needsCrossLength {
		delete(needs, string(attn.CrossLength))
	}
	if !g.needsValueSize {
		delete(needs, string(attn.ValueSize))
	}
	return needs
}

// features lists those among the conditions.
func features(c known.Conditions) []attn.Feature {
	return slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool { return c[string(f)] == 0 })
}
