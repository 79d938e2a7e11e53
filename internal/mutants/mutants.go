// Package mutants is a catalogue of faulty and correct engines, against which the
// suite is scored.
//
// To add a fault, add an entry to the file of its kind. Most faults are a rewrite
// of the problem or of the answer around impl (solver.go). Those that live inside
// the softmax loop set a hook of the kernel emulator (kernel.go).
package mutants

import (
	"context"
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Mutant is one engine of the catalogue.
type Mutant struct {
	Name   string
	Kind   string // of fault, or "correct"
	Note   string // what the engine does
	Source string // a public report of a fault like it, if there is one
	Cause  string // what a diagnosis should name
	Faulty bool
	DTypes []attn.DType // in which a fault exceeds rounding, or a correct engine runs
	New    func() attn.Engine
}

// All returns the catalogue, kind by kind.
func All() []Mutant {
	const correctKind = "correct"
	var all []Mutant
	for _, kind := range []struct {
		name    string
		entries []entry
	}{
		{"textbook slip", textbookSlips},
		{"dropped option", droppedOptions},
		{"misplaced edge", misplacedEdges},
		{"empty row or tile", emptyRowFaults},
		{"hidden data", leaks},
		{"tile tail", tileFaults},
		{"numeric range", rangeFaults},
		{"score formula", formulaFaults},
		{"layout or broadcast", layoutFaults},
		{"index overflow", indexOverflows},
		{"state between calls", stateFaults},
		{"precision cheat", precisionCheats},
		{"layer", layerFaults},
		{"dropout", dropoutFaults},
		{"gradient", gradientFaults},
		{"serving", servingFaults},
		{correctKind, correctEngines},
	} {
		for _, e := range kind.entries {
			all = append(all, Mutant{
				Name: e.name, Kind: kind.name, Note: e.note, Source: e.source, Cause: e.cause,
				Faulty: kind.name != correctKind, DTypes: e.capabilities().DTypes, New: e.newEngine,
			})
		}
	}
	return all
}

// An entry describes an engine. It has either solve or start.
type entry struct {
	name, cause, note, source string

	needs    features          // besides the common ones
	only     []attn.DType      // nil is f32, f16 and bf16
	declares attn.Capabilities // anything else; the alignment is top-left unless set

	solve      solver
	start      func() solver // makes a solver that remembers earlier calls
	neverReset bool          // its memory stands for chance, which no reset rewinds
}

type features = []attn.Feature

var (
	commonFeatures = features{attn.GQA, attn.CrossLength, attn.ValueSize, attn.Scale, attn.Causal}

	halfTypes = []attn.DType{attn.F16, attn.BF16}
	onlyF32   = []attn.DType{attn.F32}
	onlyF16   = []attn.DType{attn.F16}
	onlyBF16  = []attn.DType{attn.BF16}
	notF16    = []attn.DType{attn.F32, attn.BF16}
	notBF16   = []attn.DType{attn.F32, attn.F16}

	bottomRight = attn.Capabilities{Align: attn.BottomRight}
	asFused     = attn.Capabilities{Precision: "fused"}
	asLayer     = attn.Capabilities{Level: attn.LayerLevel}
)

func (e entry) capabilities() attn.Capabilities {
	c := e.declares
	c.Name, c.DTypes = e.name, slices.Clone(e.only)
	if c.DTypes == nil {
		c.DTypes = []attn.DType{attn.F32, attn.F16, attn.BF16}
	}
	if c.Align == "" {
		c.Align = attn.TopLeft
	}
	c.Features = slices.DeleteFunc(slices.Concat(commonFeatures, e.needs), func(f attn.Feature) bool {
		return !c.Level.Has(f) || slices.Contains(c.Unsupported, f)
	})
	return c
}

func (e entry) newEngine() attn.Engine {
	if e.start == nil {
		return &engine{e.capabilities(), e.solve}
	}
	started := &engine{e.capabilities(), e.start()}
	if e.neverReset {
		return started
	}
	return statefulEngine{started, e.start}
}

type engine struct {
	capabilities attn.Capabilities
	solve        solver
}

func (e *engine) Capabilities() attn.Capabilities { return e.capabilities }

func (e *engine) Attend(ctx context.Context, p *attn.Problem) (attn.Outputs, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, feature := range p.Features() {
		if !slices.Contains(e.capabilities.Features, feature) {
			return nil, fmt.Errorf("%s does not take %s", e.capabilities.Name, feature)
		}
	}
	c := newCall(*p)
	c.Align = e.capabilities.Align
	if !e.capabilities.RejectsBadShapes { // such a promise is the solver's to keep or break
		if err := c.Validate(); err != nil {
			return nil, err
		}
	}
	return e.solve(c)
}

type statefulEngine struct {
	*engine
	start func() solver
}

func (e statefulEngine) Reset(context.Context) error {
	e.solve = e.start()
	return nil
}
