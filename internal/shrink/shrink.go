// Package shrink cuts a failing problem down to one that a person can read.
package shrink

import (
	"reflect"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/edit"
	"github.com/attnconform/attnconform/internal/recipe"
)

// Problem returns the simplest problem it finds for which fails holds. It holds for
// start, is given valid problems only, and stops the search by always returning false.
func Problem(start *attn.Problem, fails func(*attn.Problem) bool) *attn.Problem {
	s := &shrinker{best: start, fails: fails}
	for range 4 {
		before := s.best
		s.leap()
		s.dropFeatures()
		s.crop()
		s.simplifyOptions()
		if s.best == before {
			break
		}
	}
	s.simplifyValues()
	s.dropFeatures()
	s.crop()
	return s.best
}

type shrinker struct {
	best  *attn.Problem
	fails func(*attn.Problem) bool
}

// try moves to a candidate if it still fails.
func (s *shrinker) try(candidate *attn.Problem) bool {
	if candidate.Validate() != nil || reflect.DeepEqual(candidate, s.best) || !s.fails(candidate) {
		return false
	}
	s.best = candidate
	return true
}

func (s *shrinker) dropFeatures() {
	for _, feature := range s.best.Features() {
		// New values keep a feature from seeming needed for how it shifted the old ones.
		if without := edit.Without(s.best, feature); !s.try(without) {
			s.try(Refill(without, 0, recipe.Random.Normal))
		}
	}
}

func (s *shrinker) simplifyOptions() {
	change := func(f func(*attn.Problem)) bool { return s.try(edit.With(s.best, f)) }
	if s.best.Scale != nil && *s.best.Scale != 1 {
		_ = change(func(p *attn.Problem) { p.Scale = new(1.0) }) || *s.best.Scale < 0 && change(func(p *attn.Problem) { p.Scale = new(-1.0) })
	}
	if s.best.Softcap != 0 {
		change(func(p *attn.Problem) { p.Softcap = 1 })
	}
	for side := 0; side < 2 && s.best.Window != nil; side++ {
		for _, reach := range []int{-1, 0, 1, 2, s.best.Window[side] / 4, s.best.Window[side] / 2} {
			window := *s.best.Window
			if reach < window[side] {
				window[side] = reach
				change(func(p *attn.Problem) { p.Window = &window })
			}
		}
	}
	for name, t := range s.best.Inputs() {
		for axis := 0; axis < 3 && (name == "mask" || name == "bias"); axis++ {
			if t.Shape[axis] > 1 && s.replace(name, t.Take(axis, []int{0})) {
				t = t.Take(axis, []int{0})
			}
		}
	}
}

func (s *shrinker) replace(name string, t *attn.Tensor) bool {
	return s.try(edit.With(s.best, func(p *attn.Problem) { p.SetInput(name, t) }))
}
