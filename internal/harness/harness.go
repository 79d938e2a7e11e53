// Package harness puts one engine under test: it learns what the engine can take,
// calls it safely, and judges each reply by the rules that apply to it.
package harness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/judge"
	"github.com/attnconform/attnconform/internal/recipe"
	"github.com/attnconform/attnconform/internal/report"
)

// Harness is an engine and what is known about it. Only Judge may be called concurrently.
type Harness struct {
	attn.Capabilities // as declared, with defaults filled in

	Spaces    map[attn.DType]*recipe.Space
	Incidents []Incident
	Traits    []report.Trait
	Unchecked []string

	engine           attn.Engine
	timeout          time.Duration
	models           map[attn.DType]*budget.Model
	align, emptyRows report.Setting
	called           bool
	leaksEmptyRows   bool
	workCeiling      int // the engine is too slow for this much; 0 is no limit
}

// Incident is a crash, a hang or a passing error during a probe.
type Incident struct {
	Problem *attn.Problem
	Verdict judge.Verdict
}

// Declare overrides an engine's declaration with the user's, and fills in defaults.
func Declare(engine, user attn.Capabilities) (attn.Capabilities, error) {
	c := engine
	c.Name = cmp.Or(c.Name, "engine")
	c.Level = cmp.Or(user.Level, c.Level, attn.AttentionLevel)
	c.Layout = cmp.Or(user.Layout, c.Layout, attn.BHLD)
	c.Align, c.EmptyRows = cmp.Or(user.Align, c.Align), cmp.Or(user.EmptyRows, c.EmptyRows)
	c.Precision = cmp.Or(user.Precision, c.Precision, "auto")
	if len(user.DTypes) > 0 {
		c.DTypes = user.DTypes
	} else if len(c.DTypes) == 0 {
		c.DTypes = []attn.DType{attn.F32}
	}
	if err := c.Validate(); err != nil {
		return c, err
	}
	c.DTypes = slices.DeleteFunc(attn.FloatTypes(), func(d attn.DType) bool { return !slices.Contains(c.DTypes, d) })
	_, err := budget.Parse(c.Precision, attn.F32)
	return c, err
}

// Open probes an engine in each of its dtypes.
func Open(ctx context.Context, engine attn.Engine, user attn.Capabilities, timeout time.Duration) (*Harness, error) {
	declared, err := Declare(engine.Capabilities(), user)
	if err != nil {
		return nil, err
	}
	h := &Harness{
		Capabilities: declared, engine: engine, timeout: cmp.Or(timeout, time.Minute),
		Spaces: map[attn.DType]*recipe.Space{}, models: map[attn.DType]*budget.Model{},
		align: report.Setting{Value: string(declared.Align)}, emptyRows: report.Setting{Value: string(declared.EmptyRows)},
	}
	for _, dtype := range h.DTypes {
		if h.models[dtype], err = budget.Parse(h.Precision, dtype); err != nil {
			return nil, err
		}
		h.Spaces[dtype] = h.probe(ctx, dtype)
	}
	return h, nil
}

// Describe says what the engine is held to.
func (h *Harness) Describe() report.Engine {
	e := report.Engine{
		Name: h.Name, Version: h.Version, Level: h.Level, Layout: h.Layout,
		Align: h.align, EmptyRows: h.emptyRows, Precision: map[attn.DType]string{},
	}
	e.Features = slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool {
		return !slices.ContainsFunc(h.DTypes, func(d attn.DType) bool { return h.Spaces[d].Supports(f) })
	})
	for _, dtype := range h.DTypes {
		e.Precision[dtype] = h.Precision
	}
	return e
}

// Notes returns what the engine's adapter has to tell the user.
func (h *Harness) Notes() []string {
	if noter, ok := h.engine.(interface{ Notes() []string }); ok {
		return noter.Notes()
	}
	return nil
}

// Reset makes the engine forget its earlier calls, if it can.
func (h *Harness) Reset(ctx context.Context) error {
	if resetter, ok := h.engine.(attn.Resetter); ok {
		return resetter.Reset(ctx)
	}
	return nil
}

func (h *Harness) leaveUnchecked(gap string) {
	if !slices.Contains(h.Unchecked, gap) {
		h.Unchecked = append(h.Unchecked, gap)
	}
}
