package diagnose

import (
	"math"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// hypothesis is a cause, and a variant of attention that it would give.
type hypothesis struct {
	Cause
	variant
	handicap int
	// fitted makes the variant for one exhibit, where it has a free parameter.
	fitted func(*exhibit) variant
}

// Handicaps. A special case of another hypothesis loses a tie with it. A loose one
// fits many things, and is accepted only when no other fits.
const (
	special = 1
	loose   = 1 << 20
)

// exhibit is a trial, with some of its rows sorted into wrong and right.
type exhibit struct {
	problem      *attn.Problem
	got          screen.Matrix
	truth        *model
	wrong, right []int
	passed       bool
}

// So many wrong rows, and as many right ones, are enough to tell hypotheses apart.
const rowsExamined = 24

func newExhibit(t Trial) *exhibit {
	e := &exhibit{problem: t.Problem, got: screen.Flatten(t.Got[attn.Out]), truth: newModel(t.Problem, variant{})}
	e.passed = t.Verdict.Outcome == report.Pass
	// The failing row comes first; a stride that shares no factor with a tile visits the others.
	first, affordable := 0, max(4, (1<<22)/(e.truth.Lk*(e.truth.D+e.truth.Dv)))
	if element := t.Verdict.Element; element != nil && element.Output == attn.Out {
		first = failingRow(t)
	}
	const stride = 7919
	for step := range min(e.got.Rows, affordable, 16*rowsExamined) {
		n := (first + step*stride) % e.got.Rows
		want := e.truth.predict(n)
		switch excess := e.excess(n, want, want); {
		case e.isEmptyRow(n) || !screen.Finite(want.out...):
		case excess > 2 && t.Verdict.Failed() && len(e.wrong) < rowsExamined:
			e.wrong = append(e.wrong, n)
		case excess <= 1 && len(e.right) < rowsExamined:
			e.right = append(e.right, n)
		}
	}
	return e
}

// grid is the shape of the scores.
func (e *exhibit) grid() [4]int { return [4]int{e.truth.B, e.truth.Hq, e.truth.Lq, e.truth.Lk} }

func (e *exhibit) isEmptyRow(n int) bool {
	s := e.truth.Scene
	if e.problem.IsLayer() {
		return s.IsEmpty(screen.Row{B: n / s.Lq, I: n % s.Lq})
	}
	return s.IsEmpty(s.RowAt(n))
}

// excess is how many times the noise a row of the engine's is from a prediction.
func (e *exhibit) excess(n int, predicted, truth prediction) (worst float64) {
	for c, got := range e.got.Row(n) {
		switch finite := screen.Finite(predicted.out[c]); {
		case finite != screen.Finite(got):
			return math.Inf(1)
		case finite && got != predicted.out[c]:
			noise := predicted.noise[c]
			// A plain miss needs no exact match, but one tiny number does not match another.
			noise = max(noise, min(math.Abs(got-truth.out[c]), math.Abs(got))/64)
			worst = max(worst, math.Abs(got-predicted.out[c])/noise)
		}
	}
	return worst
}

// test reports whether a hypothesis gives every wrong row, and counts the right rows
// that it would have made wrong.
func (e *exhibit) test(h hypothesis) (explains bool, misses int) {
	v := h.variant
	if h.fitted != nil && len(e.wrong) > 0 {
		v = h.fitted(e)
	}
	m := newModel(e.problem, v)
	if m == nil {
		return len(e.wrong) == 0, 0
	}
	m.shareOperands(e.truth)
	for _, n := range e.wrong {
		truth := e.truth.predict(n)
		if excess := e.excess(n, m.predict(n), truth); !(excess <= 2) {
			return false, 0
		}
	}
	for _, n := range e.right {
		if !(e.excess(n, m.predict(n), e.truth.predict(n)) <= 2) {
			misses++
		}
	}
	return true, misses
}

// match is the hypothesis that fits best, if one stands out.
type match struct {
	Cause
	// patchy is set when it would also spoil rows that are right, in a failure of the small case's shape.
	patchy bool
}

// bestHypothesis finds the cause that explains all the evidence with the fewest
// misses. A fault on one code path makes misses, so only those on that path rule one out.
func bestHypothesis(evidence []Trial) (best match) {
	var exhibits []*exhibit
	for _, t := range evidence {
		exhibits = append(exhibits, newExhibit(t))
	}
	small := exhibits[0]
	if evidence[0].Verdict.Kind == judge.WrongEmptyRow {
		// A hypothesis about other rows counts only if they are wrong too, and it gives this one.
		if !slices.ContainsFunc(exhibits, func(e *exhibit) bool { return len(e.wrong) > 0 }) {
			return match{}
		}
		small.wrong = append(small.wrong, failingRow(evidence[0]))
	}
	if len(small.wrong) == 0 {
		return match{}
	}
	bestScore, tied, rivalled := []int{math.MaxInt}, false, false
	for _, h := range hypotheses() {
		score, patchy := rate(h, exhibits)
		switch order := slices.Compare(score, bestScore); {
		case score == nil:
		case order < 0:
			best, bestScore, tied, rivalled = match{h.Cause, patchy && h.handicap != loose}, score, false, false
		case order == 0:
			tied, rivalled = tied || h.Name != best.Name, rivalled || h.Sentence != best.Sentence
		}
	}
	if tied {
		return match{}
	}
	if rivalled {
		best.Sentence += " (or the like)"
	}
	return best
}

// rate scores a hypothesis, lower being better, or returns nil if the evidence refutes
// it. The first exhibit is the small case.
func rate(h hypothesis, exhibits []*exhibit) (score []int, patchy bool) {
	small, numbers := exhibits[0], 0
	if h.fitted != nil {
		h.variant = h.fitted(small) // for the exhibits with nothing wrong to fit
	}
	score = []int{h.handicap, 0}
	for _, e := range exhibits {
		explains, misses := e.test(h)
		failed, alike := len(e.wrong) > 0, e.grid() == small.grid()
		if !explains || e.passed && misses > 0 && (e.isTwinOf(small) || alike && h.handicap == loose) {
			return nil, false
		}
		// Another shape that comes out right may have taken another code path, so its misses only break ties.
		if patchy = patchy || failed && alike && misses > 0; failed || alike {
			score[0] += 2 * misses
		} else {
			score[1] += misses
		}
		numbers += max(0, len(e.wrong)*e.got.Cols-1)
	}
	if h.fitted != nil && numbers < 16 {
		return nil, false // a free parameter fits any few numbers
	}
	return score, patchy
}

// isTwinOf reports whether two exhibits differ only in their numbers, and so took one code path.
func (e *exhibit) isTwinOf(other *exhibit) bool {
	a, b := e.problem, other.problem
	sameBias := a.Bias == nil || b.Bias != nil && slices.Equal(a.Bias.Shape, b.Bias.Shape) && screen.IsFinite(a.Bias) == screen.IsFinite(b.Bias)
	return e.truth.Dims == other.truth.Dims && slices.Equal(a.Features(), b.Features()) && sameBias && a.Window == b.Window &&
		a.Mask.Equal(b.Mask) && a.KeyPadding.Equal(b.KeyPadding) && a.KVLen.Equal(b.KVLen) && a.QOffset.Equal(b.QOffset)
}

func hypotheses() []hypothesis {
	return slices.Concat(scaleSlips(), positionSlips(), maskSlips(), formulaSlips(), rangeSlips(), roundingSlips(), tileSlips(), layoutSlips(), layerSlips())
}

// slip is a hypothesis that a variant is what the engine computes.
func slip(name, sentence string, v variant) hypothesis {
	return hypothesis{Cause: Cause{name, sentence}, variant: v}
}

func (h hypothesis) as(handicap int) hypothesis {
	h.handicap = handicap
	return h
}

// when restates the attention of problems that use a feature, or of all if it is "".
func when(f attn.Feature, change func(p *attn.Problem, d attn.Dims)) variant {
	return variant{inner: func(p *attn.Problem) *attn.Problem {
		if f != "" && !slices.Contains(p.Features(), f) {
			return nil
		}
		return edit.With(p, func(p *attn.Problem) { change(p, p.Dims()) })
	}}
}

// ignoring is attention less one feature.
func ignoring(f attn.Feature) variant {
	return when(f, func(p *attn.Problem, _ attn.Dims) { *p = *edit.Without(p, f) })
}

// scoring is attention with another logit for problems that use a feature.
func scoring(f attn.Feature, logit func(m *model, k key) float64) variant {
	v := when(f, func(*attn.Problem, attn.Dims) {})
	v.logit = logit
	return v
}

// weighing is attention with another softmax, for problems with no sink.
func weighing(weights func(m *model, r screen.Row, logits []float64) []float64) variant {
	return variant{weights: weights, inner: func(p *attn.Problem) *attn.Problem {
		if p.Sinks != nil {
			return nil
		}
		return p
	}}
}
