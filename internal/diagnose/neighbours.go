package diagnose

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// neighbours runs problems like the small one, to tell apart the hypotheses that agree on it.
func (l Lab) neighbours(p *attn.Problem) (trials []Trial) {
	if l.Run == nil {
		return nil
	}
	problems := l.grown(p)
	if !p.Drops() { // new values would make the dropout unreadable
		problems = append(problems, shrink.Refill(p, 1, recipe.Random.Normal), shrink.Refill(p, 2, recipe.Random.Normal))
		problems = append(problems, rescaled(p)...)
	}
	for _, f := range []attn.Feature{attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding} {
		if slices.Contains(p.Features(), f) { // a cause that has no use for it is then less likely
			problems = append(problems, edit.Without(p, f))
		}
	}
	for _, p := range problems {
		if p != nil && screen.IsFinite(p.Q) {
			trials = append(trials, l.Run(p))
		}
	}
	return trials
}

// rescaled keeps the pattern of the scores, and moves them through each range of exp.
func rescaled(p *attn.Problem) (problems []*attn.Problem) {
	if p.IsLayer() {
		return nil
	}
	factors, largest := []float64{1, -1, 16}, 0.0
	m := newModel(p, variant{})
	for _, k := range m.keys(screen.Row{}) {
		largest = max(largest, math.Abs(m.Scale*k.dot))
	}
	if largest > 0 {
		factors = append(factors, 40/largest, 200/largest, -200/largest, 1000/largest, -1000/largest)
	}
	v := shrink.Refill(p, 3, recipe.Random.Normal).V
	for _, factor := range factors {
		problems = append(problems, edit.With(p, func(p *attn.Problem) {
			p.Q, p.V = edit.Map(p.Q, func(_ int, x float64) float64 { return factor * x }), v
		}))
	}
	return problems
}

// grown keeps the options, and adds to each axis in turn.
func (l Lab) grown(p *attn.Problem) (problems []*attn.Problem) {
	d := p.Dims()
	wide := d
	wide.D, wide.Dv = max(d.D, 5), max(d.Dv, 5+d.Dv-d.D, 5)
	long := wide
	long.Lq, long.Lk = max(d.Lq, 7), max(d.Lk, 7)
	uneven := long
	uneven.Lq, uneven.Lk = long.Lq+3*min(1, max(0, d.Lq-d.Lk)), long.Lk+5*min(1, max(0, d.Lk-d.Lq))
	many := uneven
	many.B, many.Hq, many.Hkv = max(d.B, 3), d.Hq/d.Hkv*max(d.Hkv, 3), max(d.Hkv, 3)
	deep := wide
	deep.Lk = max(d.Lk, 11)
	if sparse := d; d.Lk > 16 && !p.Drops() { // in a long row, one key shows only through sparse values
		sparse.D, sparse.Dv = max(d.D, 32), max(d.Dv, 32)
		problems = append(problems, l.like(p, sparse, func(r *recipe.Recipe) { r.Values = recipe.Folded }))
	}
	for _, level := range []float64{200, -200, -2e4} {
		problems = append(problems, l.like(p, d, func(r *recipe.Recipe) { r.Scores = recipe.Scores{Kind: recipe.Shifted, Level: level} }))
	}
	for _, dims := range []attn.Dims{d, wide, long, uneven, many, deep} {
		if recipe.Work(dims) > 1<<25 {
			continue
		}
		problems = append(problems, l.like(p, dims, func(*recipe.Recipe) {}))
		if p.Window != nil {
			problems = append(problems, l.like(p, dims, func(r *recipe.Recipe) { r.Window = &attn.Window{3, 1} }))
		}
		if p.Mask != nil {
			problems = append(problems, l.like(p, dims, func(r *recipe.Recipe) { r.Mask.Kind = recipe.Open }))
		}
	}
	return problems
}

// like builds a problem of other sizes and data with the same options, or returns nil.
func (l Lab) like(p *attn.Problem, dims attn.Dims, change func(*recipe.Recipe)) *attn.Problem {
	r := recipe.Recipe{Dims: dims, Options: p.Options, Sized: true, Weights: recipe.Dense}
	features := slices.DeleteFunc(p.Features(), func(f attn.Feature) bool {
		return f == attn.GQA || f == attn.CrossLength || f == attn.ValueSize
	})
	r = r.With(features...)
	if p.KeyPadding != nil {
		r.Padding.Kind = recipe.Scattered
	}
	if p.BlockTable != nil {
		r.Page = p.K.Shape[2]
	}
	if p.Drops() {
		r.D, r.Dv, r.Values, r.Weights = max(r.D, r.Lk), max(r.D, r.Lk), recipe.Markers, ""
	}
	change(&r)
	r, ok := l.Space.Fit(r, features...)
	if !ok {
		return nil
	}
	maker := recipe.NewMaker(r, l.Space)
	return maker.Finish(maker.Build())
}
