package harness

import (
	"context"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
)

// measureClass finds the tightest class that explains the engine's plain path: a call of
// middling size with no option. Every other path is then held to it. A probe that no class
// explains shows a fault and not a class, so it is left to the properties.
func (p *prober) measureClass(ctx context.Context, classes []*budget.Model) *budget.Model {
	loosest := 0
	for _, r := range p.classProbes() {
		problem := p.build(r, r.Features()...)
		if problem == nil || loosest == len(classes)-1 {
			continue
		}
		if reply := p.ask(ctx, problem); reply.Err == nil {
			rules := judge.Rules{Unconfirmed: true} // so there is no error
			if verdict, fits, _ := judge.Tightest(problem, reply.Outputs, rules, classes); !verdict.Failed() {
				loosest = max(loosest, slices.Index(classes, fits))
			}
		}
	}
	return classes[loosest]
}

// classProbes show each weight through V. Scores that are all large show any rounding of a
// score, and scores far apart any rounding of Q, K or the scale.
func (p *prober) classProbes() (probes []recipe.Recipe) {
	probe := func(size int, scores recipe.Scores) recipe.Recipe {
		r := p.base
		r.B, r.Hq, r.Hkv, r.Lq, r.Lk, r.D, r.Dv, r.Scores, r.Values = 1, 2, 2, 40, 40, size, size, scores, recipe.Folded
		r.Sized = true
		r, _ = p.space.Fit(r)
		return r
	}
	apart := recipe.Scores{Level: 2.5}
	probes = append(probes, probe(32, recipe.Scores{Kind: recipe.Shifted, Level: 24}), probe(32, recipe.Scores{Kind: recipe.Shifted, Level: -9}), probe(32, apart))
	// A scale that is a power of two rounds nothing, so look for one that is not.
	for _, size := range slices.Concat([]int{24}, p.space.HeadSizes, []int{6}) {
		if r := probe(size, apart); r.D > 0 && math.Mod(math.Log2(float64(r.D)), 2) != 0 {
			return append(probes, r)
		}
	}
	if p.space.Supports(attn.Scale) {
		probes[2].Scale = new(0.3)
	}
	return probes
}
