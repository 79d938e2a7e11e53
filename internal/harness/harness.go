// Package harness puts one engine under test: it learns what the engine can take,
// calls it safely, and judges each reply by the rules that apply to it.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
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

	Err      error  // a fault of the machine, after which no call is made
	Lost     string // why the engine can take no more calls, if it cannot
	Restarts int
	Timeout  time.Duration
	// ExpectsHang withdraws the allowance for compiling, while a hang is known to come.
	ExpectsHang bool

	engine           attn.Engine
	models           map[attn.DType]*budget.Model
	align, emptyRows report.Setting
	canary           *canary
	slow             *slowness
	measured         bool // a probe chose a precision class
	probeDeaths      int
	brokenPairs      []string
}

// Incident is a probe that failed: an error that is no refusal, a crash or a hang.
type Incident struct {
	Problem *attn.Problem
	Verdict judge.Verdict
}

// Declare overrides an engine's declaration with the user's, and fills in defaults.
func Declare(engine, user attn.Capabilities) (attn.Capabilities, error) {
	c := engine
	for field, value := range reflect.ValueOf(user).Fields() {
		if !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0) {
			reflect.ValueOf(&c).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	c.Name, c.Level, c.Layout = cmp.Or(c.Name, "engine"), cmp.Or(c.Level, attn.AttentionLevel), cmp.Or(c.Layout, attn.BHLD)
	if c.Precision = cmp.Or(c.Precision, "auto"); len(c.DTypes) == 0 {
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
	if engine == nil {
		return nil, errors.New("there is no engine")
	}
	declared, err := Declare(engine.Capabilities(), user)
	if err != nil {
		return nil, fmt.Errorf("the engine's declaration: %w", err)
	}
	h := &Harness{
		Capabilities: declared, engine: engine, Timeout: cmp.Or(timeout, time.Minute),
		Spaces: map[attn.DType]*recipe.Space{}, models: map[attn.DType]*budget.Model{},
		align: report.Setting{Value: string(declared.Align)}, emptyRows: report.Setting{Value: string(declared.EmptyRows)},
	}
	for _, dtype := range h.DTypes {
		classes, err := budget.Classes(h.Precision, dtype)
		if err != nil {
			return nil, err
		}
		h.Spaces[dtype] = h.probe(ctx, dtype, classes)
	}
	return h, h.Err
}

// Describe says what the engine is held to.
func (h *Harness) Describe() report.Engine {
	e := report.Engine{
		Name: h.Name, Version: h.Version, Level: h.Level, Layout: h.Layout,
		Align: h.align, EmptyRows: h.emptyRows, Precision: map[attn.DType]string{}, Measured: h.measured,
	}
	e.Features = slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool {
		return !slices.ContainsFunc(h.DTypes, func(d attn.DType) bool { return h.Spaces[d].Supports(f) })
	})
	for _, dtype := range h.DTypes {
		e.Precision[dtype] = h.models[dtype].Name
	}
	return e
}

// Reach says what the engine takes in a dtype, once probing has settled it.
func (h *Harness) Reach(dtype attn.DType) report.Reach {
	s := h.Spaces[dtype]
	r := report.Reach{Features: s.Features, HeadSizes: s.HeadSizes, Limits: map[string]int{}}
	for _, set := range s.Exclusive {
		if !slices.ContainsFunc(set, func(f attn.Feature) bool { return !slices.Contains(s.Features, f) }) {
			r.Exclusive = append(r.Exclusive, slices.Sorted(slices.Values(set)))
		}
	}
	for name, limit := range map[string]int{
		"length_multiple": s.LengthMultiple, "max_length": s.MaxLength, "max_head_size": s.MaxHeadSize, "max_heads": s.MaxHeads, "max_batch": s.MaxBatch,
	} {
		if limit > 0 {
			r.Limits[name] = limit
		}
	}
	for name, holds := range map[string]bool{
		"deterministic": s.Deterministic, "hidden_nan_safe": s.HiddenNaNSafe, "rejects_bad_shapes": s.RejectsBadShapes, "non_causal": !s.AlwaysCausal,
	} {
		if holds {
			r.Promises = append(r.Promises, name)
		}
	}
	slices.Sort(r.Promises)
	return r
}

// Notes returns what the probes and the engine's adapter have to tell the user.
func (h *Harness) Notes() (notes []string) {
	if noter, ok := h.engine.(interface{ Notes() []string }); ok {
		notes = noter.Notes()
	}
	if pairs := slices.Compact(slices.Sorted(slices.Values(h.brokenPairs))); len(pairs) > 0 {
		notes = append(notes, "the engine raises on "+strings.Join(pairs, ", ")+"; if that is meant, decline such cases, or list the pairs under exclusive")
	}
	return notes
}

func (h *Harness) leaveUnchecked(gap string) {
	if !slices.Contains(h.Unchecked, gap) {
		h.Unchecked = append(h.Unchecked, gap)
	}
}
