package properties

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/runner"
)

// Run replays the built-in corpus on an engine, then checks every property. It writes
// no file. If ctx ends first, it returns the report so far, marked as stopped.
func Run(ctx context.Context, engine attn.Engine, o Options) (*Report, error) {
	s, trials, err := prepare(ctx, engine, o)
	if err != nil {
		return nil, err
	}
	return s.finish(ctx, s.run(ctx, trials))
}

// prepare probes the engine, and lists the trials of a run.
func prepare(ctx context.Context, engine attn.Engine, o Options) (*session, []runner.Trial, error) {
	s, err := open(ctx, engine, o)
	if err != nil {
		return nil, nil, err
	}
	s.Report.Effort = string(cmp.Or(o.Effort, Default))
	var trials []runner.Trial
	if o.selects(corpusName) {
		cases, err := corpus.Builtin()
		if err != nil {
			return nil, nil, err
		}
		trials = replayTrials(s.Harness, slices.DeleteFunc(slices.Clone(cases), func(c *corpus.Case) bool {
			return s.Spaces[c.Problem.DType()] == nil || c.Problem.IsLayer() != (s.Level == attn.LayerLevel)
		}))
	}
	trials = append(trials, s.plan(func(p *property, space *recipe.Space) recipes { return p.recipes(space, o) })...)
	if len(o.Select) == 0 {
		s.Report.Scope.RequiredDTypes, s.Report.Scope.RequiredFeatures = s.DTypes, s.Report.Scope.Declared
	}
	return s, s.withExamples(trials), nil
}

// Replay runs stored cases on an engine. There is no pass unless each is judged, but for
// those of the built-in corpus.
func Replay(ctx context.Context, engine attn.Engine, cases []*corpus.Case, o Options) (*Report, error) {
	if err := checkCases(cases); err != nil {
		return nil, err
	}
	o.Select = nil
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
		if s.ForgetPasses(); err == nil && len(s.Report.Cases) >= enough && len(o.Faults) > 0 {
			err = s.Explain(ctx) // to make room, if they are known
			s.ForgetPasses()
		}
	}
	return s.finish(ctx, err)
}
