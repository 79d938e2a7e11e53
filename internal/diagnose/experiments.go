package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/shrink"
)

// explainEmptyRow recognises a row with no key that is still an average of values:
// adding a constant to V then adds as much to the row.
func (l Lab) explainEmptyRow(small Trial) Cause {
	cause := Cause{"empty-row-mean", "a row that sees no key averages the hidden values, as it does when a finite value stands in for −∞"}
	element, p := small.Verdict.Element, small.Problem
	if l.Space != nil && l.Space.Supports(attn.Causal, attn.KeyPadding) {
		cause.Sentence += "; so under causal, a left-padded row can read the future"
	}
	if math.IsNaN(float64(element.Got)) || element.Got == 0 {
		return Cause{"empty-row-inconsistent", fmt.Sprintf("this way of emptying a row gives %v, against the policy that the engine is held to", element.Got)}
	}
	if l.Run == nil || p.IsLayer() {
		uniform := newModel(p, variant{weights: func(_ *model, _ screen.Row, logits []float64) []float64 { return softmax(make([]float64, len(logits))) }})
		e := newExhibit(small)
		if n := failingRow(small); e.excess(n, uniform.predict(n), e.truth.predict(n)) <= 2 || p.IsLayer() && l.readsHiddenTokens(small) {
			return cause
		}
		return Cause{}
	}
	ones := l.Run(edit.With(p, func(p *attn.Problem) { p.V = edit.Map(p.V, func(int, float64) float64 { return 1 }) }))
	if ones.Verdict.Kind == judge.WrongEmptyRow && near(float64(ones.Verdict.Element.Got), 1, 0.02) {
		return cause
	}
	return Cause{}
}

// readsHiddenTokens makes every token alike, so that any average of values is that token's.
func (l Lab) readsHiddenTokens(small Trial) bool {
	if l.Run == nil {
		return false
	}
	d, n := small.Problem.Dims(), failingRow(small)
	alike := l.Run(edit.With(small.Problem, func(p *attn.Problem) { p.X = p.X.Take(1, slices.Repeat([]int{n % d.Lq}, d.Lq)) }))
	if alike.Verdict.Kind != judge.WrongEmptyRow {
		return false
	}
	e := newExhibit(alike)
	return e.excess(n, newModel(edit.Without(alike.Problem, attn.KeyPadding), variant{}).predict(n), e.truth.predict(n)) <= 2
}

// failingRow is the row of the flattened output that holds the failing element.
func failingRow(t Trial) (n int) {
	index := t.Verdict.Element.Index
	for axis, i := range index[:len(index)-1] {
		n = n*t.Got[attn.Out].Shape[axis] + i
	}
	return n
}

func (l Lab) explainStaleSlots(small Trial) Cause {
	p := shrink.Refill(small.Problem, 1, recipe.Random.Normal)
	if small.Verdict.Kind != judge.NotFinite {
		return Cause{}
	}
	scrub := func(_ int, x float64) float64 {
		if math.IsNaN(x) {
			return 7
		}
		return x
	}
	if !l.passes(edit.With(p, func(p *attn.Problem) { p.K, p.V = edit.Map(p.K, scrub), edit.Map(p.V, scrub) })) {
		return Cause{}
	}
	return Cause{"stale-slots-read", "loads cache slots past kv_len and gives them weight 0, and 0·NaN is NaN"}
}

func (l Lab) explainDropout(evidence []Trial) Cause {
	p := evidence[0].Problem
	if !p.Training && l.passes(edit.Without(p, attn.Dropout)) {
		return Cause{"dropout-in-eval", "applies dropout though it is not training"}
	}
	var weights, dropped, failed int
	for _, t := range evidence {
		element := t.Verdict.Element
		if element == nil || t.Verdict.Keep == nil {
			continue
		}
		if element.Want == 0 || !near(float64(element.Got), float64(element.Want)*(1-p.Dropout), 0.02) {
			return Cause{}
		}
		failed++
		s := screen.New(t.Problem)
		for r := range s.Rows {
			for j := range s.Keys(r) {
				weights++
				dropped += 1 - int(t.Verdict.Keep.Data[s.Index(r)*s.Lk+j])
			}
		}
	}
	switch {
	case failed > 1 && dropped > 0:
		return Cause{"dropout-unscaled", "does not divide the kept weights by 1−p"}
	case float64(weights)*p.Dropout > 20 && dropped == 0:
		return Cause{"dropout-rate", "drops nothing, though it is training"}
	}
	return Cause{}
}
