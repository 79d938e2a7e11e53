package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
)

// prober settles, on tiny problems, what an engine takes in one dtype.
type prober struct {
	*Harness
	space *recipe.Space
	base  recipe.Recipe // a problem that the engine answers
}

var shapeFeatures = []attn.Feature{attn.GQA, attn.CrossLength, attn.ValueSize}

func (h *Harness) probe(ctx context.Context, dtype attn.DType, classes []*budget.Model) *recipe.Space {
	h.models[dtype] = classes[0]
	space := &recipe.Space{Capabilities: h.Capabilities, DType: dtype}
	space.Exclusive = slices.Concat(h.Exclusive, [][]attn.Feature{{attn.BlockTable, attn.Gradients}})
	space.Features = slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool {
		return !slices.Contains(slices.Concat(h.Features, h.Probe, shapeFeatures), f) ||
			slices.Contains(h.Unsupported, f) || !h.Level.Has(f) || h.SquareOnly && f == attn.CrossLength
	})
	// Until the conventions are known, probes have no empty row under either alignment.
	space.Align, space.EmptyRows = attn.TopLeft, attn.EmptyError
	p := &prober{Harness: h, space: space}
	if p.findBase(ctx) {
		p.learnLimits(ctx)
		p.probePairs(ctx, p.probeSingles(ctx))
		if len(classes) > 1 {
			h.models[dtype], h.measured = p.measureClass(ctx, classes), true
		}
	}
	p.settleAlign(ctx)
	p.settleEmptyRows(ctx)
	p.probeTraits(ctx)
	return space
}

// findBase looks for a plain problem that the engine does not decline.
func (p *prober) findBase(ctx context.Context) bool {
	shapes := []recipe.Recipe{
		recipe.Shape(2, 3, 5, 5, 8), recipe.Shape(1, 2, 64, 64, 64), recipe.Shape(1, 1, 128, 128, 128), recipe.Shape(1, 1, 32, 32, 32),
	}
	for _, features := range [][]attn.Feature{nil, {attn.Causal}} {
		for _, shape := range shapes {
			p.base = shape.With(features...)
			if problem := p.build(p.base, features...); problem != nil {
				if reply := p.ask(ctx, problem); !errors.Is(reply.Err, attn.ErrDeclined) {
					p.space.AlwaysCausal = p.base.Causal
					return reply.answered()
				}
			}
		}
	}
	p.base = shapes[0]
	return false
}

// build makes a probe, or returns nil if the engine's limits rule it out.
func (p *prober) build(r recipe.Recipe, features ...attn.Feature) *attn.Problem {
	maker := p.maker(r, features...)
	if maker == nil {
		return nil
	}
	return maker.Finish(maker.Build())
}

func (p *prober) maker(r recipe.Recipe, features ...attn.Feature) *recipe.Maker {
	r.Sized = true
	// Fitting first keeps a second length or head size from being rounded onto the first.
	r, _ = p.space.Fit(r)
	if r.D == 0 && p.Level == attn.LayerLevel {
		r.D, r.Dv, r.Weights = 1, 1, recipe.Dense
	}
	wanted := r.With(features...)
	if slices.Contains(features, attn.ValueSize) && (len(p.space.HeadSizes) > 0 && r.D == slices.Max(p.space.HeadSizes) || r.D == p.MaxHeadSize) {
		wanted.Dv = 1
	}
	if fitted, ok := p.space.Fit(wanted, features...); ok {
		return recipe.NewMaker(fitted, p.space)
	}
	return nil
}

// Each costs a restart, so after so many crashes, or one hang, probing ends.
const maxProbeDeaths = 3

// ask makes one probing call. An error means "unsupported" only if it is the engine's
// settled answer: a crash, a hang, a defect or an error that passes is an incident.
func (p *prober) ask(ctx context.Context, problem *attn.Problem) Reply {
	if p.probeDeaths >= maxProbeDeaths {
		return Reply{Err: fmt.Errorf("%w, after the engine crashed or hung", errNotCalled)}
	}
	reply := p.Call(ctx, problem)
	switch {
	case reply.answered(), reply.skipped():
		return reply
	case errors.Is(reply.Err, attn.ErrTimeout):
		p.probeDeaths = maxProbeDeaths
	case !reply.raised():
		p.probeDeaths++
	case !errors.Is(reply.Err, attn.ErrDefect):
		again := p.Call(ctx, problem)
		if again.Err == nil {
			p.report(problem, reply.Err)
		}
		return again
	}
	p.report(problem, reply.Err)
	return reply
}

func (p *prober) report(problem *attn.Problem, err error) {
	p.Incidents = append(p.Incidents, Incident{problem, judge.Failure(failureKind(err), "%v", err)})
}

// probeSingles drops the undeclared features that the engine refuses, and returns
// those that it answers.
func (p *prober) probeSingles(ctx context.Context) (answered []attn.Feature) {
	for _, f := range slices.Clone(p.space.Features) {
		problem := p.build(p.base, f)
		if problem == nil {
			continue
		}
		if reply := p.ask(ctx, problem); reply.answered() {
			answered = append(answered, f)
		} else if !slices.Contains(p.Features, f) && !errors.Is(reply.Err, attn.ErrDefect) {
			p.space.Features = slices.DeleteFunc(p.space.Features, func(g attn.Feature) bool { return g == f })
			p.leaveUnchecked(refusal([]attn.Feature{f}, reply))
		}
	}
	return answered
}

func (p *prober) probePairs(ctx context.Context, features []attn.Feature) {
	for i, second := range features {
		for _, first := range features[:i] {
			pair := []attn.Feature{first, second}
			problem := p.build(p.base, pair...)
			if problem == nil {
				continue
			}
			switch reply := p.ask(ctx, problem); {
			case reply.answered(), errors.Is(reply.Err, attn.ErrDefect):
			case reply.raised() && p.promises(first, second):
				p.report(problem, reply.Err)
				p.brokenPairs = append(p.brokenPairs, recipe.Join(pair))
			default:
				p.space.Exclusive = append(p.space.Exclusive, pair)
				p.leaveUnchecked(refusal(pair, reply))
			}
		}
	}
}

// promises reports whether two features that each work must also work together: both are
// declared, or one is a declared backward pass, which owes every shape that the forward takes.
func (p *prober) promises(first, second attn.Feature) bool {
	return slices.Contains(p.Features, second) &&
		(slices.Contains(p.Features, first) || second == attn.Gradients && slices.Contains(shapeFeatures, first))
}

func refusal(features []attn.Feature, reply Reply) string {
	reason, _, _ := strings.Cut(reply.Err.Error(), "\n")
	return fmt.Sprintf("%s: unsupported (%.120s)", recipe.Join(features), reason)
}
