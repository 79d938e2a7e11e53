package harness

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/oracle"
)

// Alignment shows only where one of the first features meets one of the second.
var alignedPairs = [][]attn.Feature{
	{attn.Causal, attn.CrossLength}, {attn.Windowed, attn.CrossLength}, {attn.Causal, attn.KVLen}, {attn.Windowed, attn.KVLen},
}

// settleAlign reads the alignment once, and holds every dtype to it.
func (p *prober) settleAlign(ctx context.Context) {
	if p.space.Supports(attn.EitherAlign) {
		if p.align.Value == "" {
			p.align.Value = "either"
		}
		return
	}
	for _, pair := range alignedPairs {
		if p.align.Value == "" {
			p.align = p.readAlign(ctx, pair)
		}
	}
	if p.align.Value != "" {
		p.space.Align = attn.Align(p.align.Value)
		return
	}
	if slices.ContainsFunc(alignedPairs, func(pair []attn.Feature) bool { return p.space.Supports(pair...) }) {
		p.leaveUnchecked("causal and window with Lq ≠ Lk: the alignment could not be probed; declare it with --align")
	}
	p.space.Exclusive = append(p.space.Exclusive, alignedPairs...)
}

// readAlign takes the nearer of the two answers, so that a faulty engine is still
// held to the convention that it meant.
func (p *prober) readAlign(ctx context.Context, pair []attn.Feature) report.Setting {
	r := p.base
	r.Scores = recipe.Scores{Kind: recipe.Flat}
	problem := p.build(r, pair...)
	if problem == nil {
		return report.Setting{}
	}
	// Each row then gives the mean position of the keys that it sees.
	d := problem.Dims()
	problem.V = edit.Map(problem.V, func(at int, _ float64) float64 { return float64(at / d.Dv % d.Lk) })
	reply := p.ask(ctx, problem)
	if reply.Err != nil {
		return report.Setting{}
	}
	distance := func(align attn.Align) float64 {
		want, err := oracle.Attend(edit.With(problem, func(p *attn.Problem) { p.Align = align }), oracle.Options{})
		if err != nil {
			return math.Inf(1)
		}
		return floats.Distance(want[attn.Out].Float64s(), reply.Outputs[attn.Out].Float64s(), 2)
	}
	if distance(attn.BottomRight) < distance(attn.TopLeft) {
		return report.Setting{Value: string(attn.BottomRight), Probed: true}
	}
	return report.Setting{Value: string(attn.TopLeft), Probed: true}
}

// settleEmptyRows reads the policy once, and holds every dtype to it. An engine that
// has none is held to zero, so that its leak fails.
func (p *prober) settleEmptyRows(ctx context.Context) {
	p.space.EmptyRows = attn.EmptyZero // lets the probes be built with empty rows
	for _, r := range recipe.EmptyRowRecipes(p.base) {
		if problem := p.build(r, r.Features()...); p.emptyRows.Value == "" && problem != nil && screen.HasEmptyRow(problem) {
			p.readEmptyRows(ctx, problem)
		}
	}
	p.space.EmptyRows, p.space.LeaksEmptyRows = attn.EmptyRows(p.emptyRows.Value), p.emptyRows.Assumed
	switch p.space.EmptyRows {
	case "":
		p.space.EmptyRows = attn.EmptyUndefined
	case attn.EmptyUndefined:
		p.leaveUnchecked("rows that see no key: the policy is undefined, so they are never judged")
	default:
	}
}

func (p *prober) readEmptyRows(ctx context.Context, problem *attn.Problem) {
	policy, leaks := attn.EmptyZero, false
	switch reply := p.ask(ctx, problem); {
	case reply.Err == nil:
		s := screen.New(problem)
		r, _ := s.FirstEmptyRow()
		row := screen.Flatten(reply.Outputs[attn.Out]).Row(s.OutputRow(r))
		if math.IsNaN(row[0]) {
			policy = attn.EmptyNaN
		} else {
			leaks = floats.Norm(row, 1) != 0
		}
	case reply.answered(), reply.Died(), reply.skipped(), errors.Is(reply.Err, attn.ErrDefect):
		return
	default:
		policy = attn.EmptyError
	}
	p.emptyRows = report.Setting{Value: string(policy), Probed: !leaks, Assumed: leaks}
}

// probeTraits records behaviour that is worth knowing and is not required.
func (p *prober) probeTraits(ctx context.Context) {
	r := p.base
	r.Lq, r.Lk = max(r.Lq, 67), max(r.Lk, 67)
	if problem := p.build(r); problem != nil {
		if first, second := p.ask(ctx, problem), p.ask(ctx, problem); first.Err == nil && second.Err == nil {
			p.recordTrait("a repeated call gives the same bits", first.Outputs[attn.Out].Equal(second.Outputs[attn.Out]))
		}
	}
	for _, f := range []attn.Feature{attn.Causal, attn.Mask, attn.KeyPadding} {
		maker := p.maker(p.base, f)
		if maker == nil || p.Level == attn.LayerLevel {
			continue
		}
		problem := edit.Hidden(maker.Build(), 0, func(_, _, v []float64) { v[0] = math.NaN() })
		if reply := p.ask(ctx, problem); reply.Err == nil {
			firstRows := reply.Outputs[attn.Out].Take(2, []int{0})
			p.recordTrait("NaN in a hidden value stays out of the output", screen.Finite(firstRows.Float64s()...))
		}
	}
}

func (p *prober) recordTrait(name string, holds bool) {
	if i := slices.IndexFunc(p.Traits, func(t report.Trait) bool { return t.Name == name }); i >= 0 {
		p.Traits[i].Holds = p.Traits[i].Holds && holds
		return
	}
	p.Traits = append(p.Traits, report.Trait{Name: name, Holds: holds})
}
