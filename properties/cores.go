package properties

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/recipe"
)

// The words in which the properties' cores are written.

type recipes = []recipe.Recipe

// shape takes the batch, heads, Lq, Lk and D.
var shape = recipe.Shape

// options are the features that combine freely in a forward call.
var options = []attn.Feature{
	attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding, attn.Bias, attn.Softcap, attn.Scale, attn.GQA, attn.ValueSize,
}

// hiders are the features that hide keys.
var hiders = []attn.Feature{attn.Causal, attn.Windowed, attn.Mask, attn.KeyPadding}

// each returns every base with every value set on it.
func each[T any](bases recipes, set func(*recipe.Recipe, T), values ...T) (product recipes) {
	for _, base := range bases {
		for _, value := range values {
			r := base
			set(&r, value)
			product = append(product, r)
		}
	}
	return product
}

// withEach returns every base, alone and with each one of the features.
func withEach(bases recipes, features ...attn.Feature) recipes {
	return slices.Concat(bases, each(bases, add, features...))
}

// sized marks recipes whose sizes are their point.
func sized(bases ...recipe.Recipe) recipes {
	return each(bases, func(r *recipe.Recipe, _ bool) { r.Sized = true }, true)
}

// ladder returns the sizes, or only the few for an engine that compiles each shape.
func ladder(s *recipe.Space, sizes []int, few ...int) []int {
	if s.FewShapes {
		return few
	}
	return sizes
}

func add(r *recipe.Recipe, f attn.Feature)          { *r = r.With(f) }
func setScores(r *recipe.Recipe, s recipe.Scores)   { r.Scores = s }
func setValues(r *recipe.Recipe, v recipe.Values)   { r.Values = v }
func setMask(r *recipe.Recipe, p recipe.Pattern)    { r.Mask = p }
func setPadding(r *recipe.Recipe, p recipe.Pattern) { r.Padding = p }
func setBias(r *recipe.Recipe, b recipe.Bias)       { r.Bias = b }
func setWindow(r *recipe.Recipe, w attn.Window)     { r.Window = &w }
func setScale(r *recipe.Recipe, scale float64)      { r.Scale = &scale }
func setSoftcap(r *recipe.Recipe, softcap float64)  { r.Softcap = softcap }
func setLength(r *recipe.Recipe, n int)             { r.Lq, r.Lk = n, n }
func setKeys(r *recipe.Recipe, n int)               { r.Lk = n }
func setHeadSize(r *recipe.Recipe, n int)           { r.D, r.Dv = n, n }

// levels lists one kind of scores at each level.
func levels(kind recipe.ScoreKind, values ...float64) (scores []recipe.Scores) {
	for _, level := range values {
		scores = append(scores, recipe.Scores{Kind: kind, Level: level})
	}
	return scores
}

// folded gives recipes values through which single keys show.
func folded(bases ...recipe.Recipe) recipes { return each(bases, setValues, recipe.Folded) }

// usualShapes cover the paths that engines tell apart: one tile and several, square,
// decode, wide and tall.
func usualShapes() recipes {
	return folded(shape(2, 2, 6, 6, 8), shape(2, 1, 131, 131, 16), shape(2, 2, 1, 150, 16), shape(2, 2, 19, 70, 16), shape(2, 2, 11, 5, 8))
}

// extremeSizes take each axis in turn to its least and well past a tile, for outputs
// besides the first, which have paths of their own.
func extremeSizes(s *recipe.Space) recipes {
	if s.FewShapes {
		return nil
	}
	return folded(sized(shape(2, 2, 1, 1, 8), shape(1, 1, 290, 290, 4), shape(1, 2, 5, 5, 128), shape(9, 9, 2, 2, 4))...)
}

// small is a vary function for properties that make many calls of each recipe.
func small(_ *rapid.T, r *recipe.Recipe) { r.Trim(1 << 18) }

// using returns a vary function that adds features to a small recipe.
func using(features ...attn.Feature) func(*rapid.T, *recipe.Recipe) {
	return func(t *rapid.T, r *recipe.Recipe) {
		*r = r.With(features...)
		small(t, r)
	}
}

// The usual reasons why a property is not checked.
const (
	lacksFeatures = "these properties need features that the engine does not take"
	unpromised    = "these properties hold only an engine that declares deterministic, hidden_nan_safe or rejects_bad_shapes"
)

// unlessAny returns an unless function for a property that needs one of several features.
func unlessAny(features ...attn.Feature) func(*recipe.Space) string {
	return func(s *recipe.Space) string {
		if slices.ContainsFunc(features, func(f attn.Feature) bool { return s.Supports(f) }) {
			return ""
		}
		return lacksFeatures
	}
}

// unlessPromised returns an unless function for a promise that an engine may make.
func unlessPromised(promised func(*recipe.Space) bool) func(*recipe.Space) string {
	return func(s *recipe.Space) string {
		if promised(s) {
			return ""
		}
		return unpromised
	}
}

// A hidden key with this score takes all the weight if it leaks.
const loudScore = 32
