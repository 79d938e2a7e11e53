package properties

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/runner"
	"github.com/attnconform/attnconform/internal/screen"
)

func (p *property) appliesAt(level attn.Level) bool {
	return (p.level == "" || p.level == level) && !slices.ContainsFunc(p.needs, func(f attn.Feature) bool { return !level.Has(f) })
}

// obstacle says why the property cannot be checked on an engine, or returns "".
func (p *property) obstacle(s *recipe.Space) string {
	switch {
	case !s.Supports(p.needs...):
		return lacksFeatures
	case p.unless != nil:
		return p.unless(s)
	}
	return ""
}

// generator draws the property's random recipes.
func (p *property) generator(s *recipe.Space) *rapid.Generator[recipe.Recipe] {
	var core recipes
	if p.vary == nil {
		core = p.core(s)
	}
	return rapid.Custom(func(t *rapid.T) recipe.Recipe {
		if p.vary == nil {
			r := recipe.Pick(t, core...)
			r.Variant += 8 * recipe.Below(t, 1<<16)
			return r
		}
		r := recipe.Draw(t)
		p.vary(t, &r)
		return r
	})
}

// draw returns n random recipes. rapid.Check is not used: its settings are
// process-wide, and it writes files.
func (p *property) draw(s *recipe.Space, seed uint64, n int) recipes {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, p.name, s.DType, seed)
	generator, drawn := p.generator(s), make(recipes, n)
	for i := range drawn {
		drawn[i] = generator.Example(int(hash.Sum64()>>34) + i)
	}
	return drawn
}

func (p *property) recipes(s *recipe.Space, o Options) recipes {
	core, draws := p.core(s), p.draws
	if s.FewShapes {
		draws /= 4 // each mix of options may cost a compilation too
	}
	switch o.Effort {
	case Core:
		return core
	case Quick:
		var some recipes
		for i, r := range core {
			if (i == 0 || r.Hash()%4 == 0) && r.Work() < 1<<23 {
				some = append(some, r)
			}
		}
		return append(some, p.draw(s, o.Seed, draws/8)...)
	case Thorough:
		return append(core, p.draw(s, o.Seed, 10*max(draws, 20))...)
	default:
		return append(core, p.draw(s, o.Seed, draws)...)
	}
}

// trials fits recipes to the engine, and drops those that then coincide.
func (p *property) trials(s *recipe.Space, from recipes) (trials []runner.Trial) {
	seen := map[string]bool{}
	for _, r := range from {
		fitted, ok := s.Fit(r, p.needs...)
		if !ok {
			continue
		}
		if name := fmt.Sprintf("%010x", fitted.Hash()>>24); !seen[name] {
			seen[name] = true
			trials = append(trials, runner.Trial{
				Property: p.name, DType: s.DType, Name: name, Work: fitted.Work(),
				MustReject: p.mustReject, Gauged: fitted.Gauged,
				Calls: func() ([]*attn.Problem, error) { return p.calls(recipe.NewMaker(fitted, s)) },
			})
		}
	}
	return trials
}

var errEmptyRow = errors.New("it has an empty row, which this engine cannot be given here")

// calls builds a recipe's calls, less any that the engine cannot take. It gives the
// reason too if that leaves no relation: the first call, and another.
func (p *property) calls(m *recipe.Maker) (calls []*attn.Problem, dropped error) {
	related := []*attn.Problem{m.Build()}
	if p.relate != nil {
		related = p.relate(m, related[0])
	}
	if p.mustReject {
		return related, nil
	}
	hasFirst := false
	for i, call := range related {
		call = m.Finish(call)
		refusal := m.Space.Allows(call)
		if refusal == nil && m.AvoidsEmptyRows(call) && screen.HasEmptyRow(call) {
			refusal = errEmptyRow
		}
		if dropped = cmp.Or(dropped, refusal); refusal == nil {
			calls, hasFirst = append(calls, call), hasFirst || i == 0
		}
	}
	if hasFirst && len(calls) > 1 {
		return calls, nil
	}
	return calls, dropped
}
