package properties

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

// session is one engine under test.
type session struct {
	runner.Runner
	options Options
	done    int
	skipped map[string][]string // properties, by the reason
}

func open(ctx context.Context, engine attn.Engine, o Options) (*session, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	h, err := harness.Open(ctx, engine, o.Declare, o.Timeout)
	if err != nil {
		return nil, err
	}
	scope := &report.Scope{Reach: map[attn.DType]report.Reach{}, Usage: map[attn.Feature]report.Usage{}, RequiredDTypes: o.Declare.DTypes}
	for _, dtype := range h.DTypes {
		scope.Reach[dtype] = h.Reach(dtype)
	}
	for _, gap := range h.Unchecked {
		what, _, _ := strings.Cut(gap, ":")
		if !slices.Contains(scope.Refused, what) {
			scope.Refused = append(scope.Refused, what)
		}
	}
	s := &session{options: o, skipped: map[string][]string{}, Runner: runner.Runner{Harness: h, Expectations: o.expectations(), FailFast: o.FailFast, Report: &Report{
		Schema: report.SchemaVersion, Engine: h.Describe(), Seed: o.Seed, Shard: o.Shard, Selection: slices.Compact(slices.Sorted(slices.Values(o.Select))),
		Traits: h.Traits, Unchecked: h.Unchecked, Scope: scope,
	}}}
	scope.Declared = slices.DeleteFunc(slices.Clone(s.Report.Engine.Features), func(f attn.Feature) bool {
		return f == attn.EitherAlign || !slices.Contains(h.Features, f)
	})
	s.RecordIncidents(o.Shard)
	return s, nil
}

// plan lists the trials of each selected property, and notes those that cannot be checked.
func (s *session) plan(choose func(*property, *recipe.Space) recipes) (trials []runner.Trial) {
	for _, p := range catalogue {
		if !s.options.selects(p.name) || !p.appliesAt(s.Level) {
			continue
		}
		for _, dtype := range s.DTypes {
			runner.Tally(s.Report, p.name, dtype)
			space, before := s.Spaces[dtype], len(trials)
			obstacle := p.obstacle(space)
			if obstacle == "" {
				trials = append(trials, p.trials(space, choose(p, space))...)
			}
			if len(trials) == before {
				s.skip(p.name, cmp.Or(obstacle, "no case fits the engine's limits"))
			}
		}
	}
	return trials
}

// withExamples adds the example of each known fault that the trials lack, so that a fault
// which does not show has been fixed. If this version of the suite has no such case, its
// property stands in.
func (s *session) withExamples(trials []runner.Trial) []runner.Trial {
	planned := map[string]bool{}
	for i := range trials {
		trials[i].Seed, planned[trials[i].ID()] = s.options.Seed, true
	}
	for _, f := range s.Faults {
		i, space := slices.IndexFunc(catalogue, func(p *property) bool { return p.name == f.Property() }), s.Spaces[f.DType]
		if planned[f.ExampleID()] || i < 0 || space == nil || !s.options.selects(f.Property()) || !catalogue[i].appliesAt(s.Level) || catalogue[i].obstacle(space) != "" {
			continue
		}
		at := func(effort Effort) []runner.Trial {
			return catalogue[i].trials(space, catalogue[i].recipes(space, Options{Seed: f.Seed, Effort: effort}))
		}
		extra := slices.DeleteFunc(at(Thorough), func(t runner.Trial) bool { return t.ID() != f.ExampleID() })
		if len(extra) == 0 {
			extra = at(Default)
		}
		for _, t := range extra {
			if t.Seed = f.Seed; !planned[t.ID()] {
				trials, planned[t.ID()] = append(trials, t), true
			}
		}
	}
	return trials
}

func (s *session) run(ctx context.Context, trials []runner.Trial) error {
	trials = slices.DeleteFunc(trials, func(t runner.Trial) bool { return !s.options.Shard.Has(t.ID()) })
	if s.FailFast {
		slices.SortStableFunc(trials, func(a, b runner.Trial) int { return a.Work - b.Work })
	}
	total := len(trials)
	if !s.Deadline.IsZero() {
		total = 0
	}
	s.Progress = func() {
		if s.done++; s.options.Progress != nil {
			s.options.Progress(s.done, total)
		}
	}
	return s.Run(ctx, trials)
}

func (s *session) finish(ctx context.Context, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	s.Report.Scope.TooSlow = s.TooSlow()
	if err := s.Explain(ctx); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		s.Report.Stopped = "interrupted"
	}
	order := func(t report.Tally) int {
		return slices.IndexFunc(List(), func(i Info) bool { return i.Name == t.Property })
	}
	slices.SortStableFunc(s.Report.Tallies, func(a, b report.Tally) int { return order(a) - order(b) })
	s.noteGaps()
	s.Report.Warn(s.Notes()...)
	runner.WarnIfVacuous(s.Report)
	return s.Report, nil
}

func (s *session) skip(property, reason string) {
	if !slices.Contains(s.skipped[reason], property) {
		s.skipped[reason] = append(s.skipped[reason], property)
	}
}

// noteGaps lists the features and properties that a run of properties did not exercise.
func (s *session) noteGaps() {
	var gaps, missing []string
	for _, f := range attn.AllFeatures() {
		if s.Level.Has(f) && f != attn.EitherAlign && !slices.Contains(s.Report.Engine.Features, f) {
			missing = append(missing, string(f))
		}
	}
	if len(missing) > 0 && (s.Report.Effort != "" || !s.Deadline.IsZero()) {
		gaps = append(gaps, strings.Join(missing, ", ")+": the engine does not take these features")
	}
	for _, reason := range slices.Sorted(maps.Keys(s.skipped)) {
		gaps = append(gaps, strings.Join(s.skipped[reason], ", ")+": "+reason)
	}
	s.Report.Unchecked = slices.Concat(gaps, s.Report.Unchecked)
}
