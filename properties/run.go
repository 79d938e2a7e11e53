package properties

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/harness"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/runner"
)

// Run replays the built-in corpus on an engine, then checks every property. It writes
// no file. If ctx ends first, it returns the report so far, marked as stopped.
func Run(ctx context.Context, engine attn.Engine, o Options) (*Report, error) {
	s, err := open(ctx, engine, o)
	if err != nil {
		return nil, err
	}
	s.Report.Effort = string(cmp.Or(o.Effort, Default))
	var trials []runner.Trial
	if o.selects(corpusName) {
		cases, err := corpus.Builtin()
		if err != nil {
			return nil, err
		}
		trials = replayTrials(s.Harness, slices.DeleteFunc(slices.Clone(cases), func(c *corpus.Case) bool {
			return s.Spaces[c.Problem.DType()] == nil || c.Problem.IsLayer() != (s.Level == attn.LayerLevel)
		}))
	}
	trials = append(trials, s.plan(func(p *property, space *recipe.Space) recipes { return p.recipes(space, o) })...)
	return s.finish(ctx, s.run(ctx, trials))
}

// Replay runs stored cases on an engine. It ignores the answers stored with them.
func Replay(ctx context.Context, engine attn.Engine, cases []*corpus.Case, o Options) (*Report, error) {
	s, err := open(ctx, engine, o)
	if err != nil {
		return nil, err
	}
	s.Report.Unchecked = nil // only the cases matter here, and each says why it did not run
	return s.finish(ctx, s.run(ctx, replayTrials(s.Harness, cases)))
}

// Fuzz searches with fresh random cases until the time is up, or it has found more
// failures than are worth keeping. A zero Seed is replaced by a random one.
func Fuzz(ctx context.Context, engine attn.Engine, d time.Duration, o Options) (*Report, error) {
	const enough = 2000
	o.Seed = cmp.Or(o.Seed, uint64(rand.Uint32())+1)
	s, err := open(ctx, engine, o)
	if err != nil {
		return nil, err
	}
	s.Deadline = time.Now().Add(d)
	seeds := rand.New(rand.NewPCG(o.Seed, 0))
	for err == nil && ctx.Err() == nil && time.Now().Before(s.Deadline) && s.Report.Stopped == "" && len(s.Report.Cases) < enough {
		seed := seeds.Uint64()
		trials := s.plan(func(p *property, space *recipe.Space) recipes { return p.draw(space, seed, 2+p.draws/8) })
		if len(trials) == 0 {
			break
		}
		seeds.Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
		err = s.run(ctx, trials)
		s.ForgetPasses()
	}
	return s.finish(ctx, err)
}

// session is one engine under test.
type session struct {
	runner.Runner
	options Options
	done    int
}

func open(ctx context.Context, engine attn.Engine, o Options) (*session, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	h, err := harness.Open(ctx, engine, o.Declare, o.Timeout)
	if err != nil {
		return nil, fmt.Errorf("the engine's declaration: %w", err)
	}
	s := &session{options: o, Runner: runner.Runner{Harness: h, Known: o.Known, FailFast: o.FailFast, Report: &Report{
		Schema: report.SchemaVersion, Engine: h.Describe(), Seed: o.Seed, Shard: o.Shard, Traits: h.Traits, Unchecked: h.Unchecked,
	}}}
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
			if gap := p.name + ": " + cmp.Or(obstacle, "no case fits the engine's limits"); len(trials) == before && !slices.Contains(s.Report.Unchecked, gap) {
				s.Report.Unchecked = append(s.Report.Unchecked, gap)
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
	if ctx.Err() != nil {
		s.Report.Stopped = "interrupted"
	}
	if err := s.Explain(ctx); err != nil {
		return nil, err
	}
	order := func(t report.Tally) int {
		return slices.IndexFunc(List(), func(i Info) bool { return i.Name == t.Property })
	}
	slices.SortStableFunc(s.Report.Tallies, func(a, b report.Tally) int { return order(a) - order(b) })
	s.noteUntestedOptions()
	s.Report.Warn(s.Notes()...)
	runner.WarnIfVacuous(s.Report)
	return s.Report, nil
}

// noteUntestedOptions covers the options that have no property of their own to be missed.
func (s *session) noteUntestedOptions() {
	var missing []string
	for _, f := range []attn.Feature{attn.Scale, attn.Mask, attn.KeyPadding} {
		if s.Level.Has(f) && !slices.Contains(s.Report.Engine.Features, f) {
			missing = append(missing, string(f))
		}
	}
	if len(missing) > 0 && s.Report.Effort != "" {
		s.Report.Unchecked = append(s.Report.Unchecked, strings.Join(missing, ", ")+": not taken by the engine")
	}
}
