// Package report holds the result of a run, and writes it for people and for CI.
package report

import (
	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/corpus"
)

// SchemaVersion changes when a field of the JSON report is removed or changes meaning.
const SchemaVersion = 1

// Report is the result of a run. It holds no times, so that a seed gives one report.
type Report struct {
	Schema  int    `json:"schema"`
	Conform string `json:"conform,omitempty"` // the version of the suite
	Command string `json:"command,omitempty"` // "run", "replay", "fuzz" or "verify"

	Engine Engine `json:"engine"`
	Seed   uint64 `json:"seed"`
	Effort string `json:"effort,omitempty"`
	Shard  Shard  `json:"shard,omitzero"`
	// Selection holds the names of the properties that were asked for; empty is all.
	Selection []string `json:"selection,omitempty"`

	Tallies  []Tally   `json:"tallies"`  // one for each property and dtype that was selected
	Cases    []Case    `json:"cases"`    // in the order they ran, and by ID in JSON; a fuzz run keeps only those that failed
	Failures []Failure `json:"failures"` // one for each cause, known failures aside
	// Faults are the known faults that the run met.
	Faults []KnownFault `json:"known_faults,omitempty"`
	Scope  *Scope       `json:"scope,omitempty"`

	Traits    []Trait  `json:"traits,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"` // what was not exercised, and why
	Warnings  []string `json:"warnings,omitempty"`
	Stale     []string `json:"stale,omitempty"`   // known failures that now pass or match nothing
	Stopped   string   `json:"stopped,omitempty"` // why the run ended early
}

// Engine is what the engine was held to.
type Engine struct {
	Name      string                `json:"name"`
	Version   string                `json:"version,omitempty"`
	Level     attn.Level            `json:"level"`
	Layout    attn.Layout           `json:"layout"`
	Align     Setting               `json:"align"`
	EmptyRows Setting               `json:"empty_rows"`
	Precision map[attn.DType]string `json:"precision"`
	Measured  bool                  `json:"measured,omitempty"` // auto chose the precision of the half types
	Features  []attn.Feature        `json:"features"`
}

// Setting is a convention of the engine. Value is empty where none applies.
type Setting struct {
	Value  string `json:"value"`
	Probed bool   `json:"probed,omitempty"`
	// Assumed is set where the probe found that the engine follows no convention.
	Assumed bool `json:"assumed,omitempty"`
}

// ProbeProperty is the name under which a probe that failed is reported.
const ProbeProperty = "probes"

// KnownFault is an entry of a known-failures list, and the failed cases that it stands for.
type KnownFault struct {
	Entry       string   `json:"entry"`
	Description string   `json:"description"`
	Cases       []string `json:"cases"`
}

// Shard is part Index, counted from 1, of Count. The zero value is the whole run.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Outcome is the verdict on one case. Only Pass counts as one.
type Outcome string

// The outcomes.
const (
	Pass         Outcome = "pass"
	Fail         Outcome = "fail"
	Known        Outcome = "known"        // failed, and is on the known-failures list
	Inconclusive Outcome = "inconclusive" // the budget was vacuous
	Unsupported  Outcome = "unsupported"
	Declined     Outcome = "declined"
)

// Tally sums the cases of one property in one dtype.
type Tally struct {
	Property string          `json:"property"`
	DType    attn.DType      `json:"dtype"`
	Outcomes map[Outcome]int `json:"outcomes"`
	Worst    Number          `json:"worst"`    // the largest error/budget
	Elements int             `json:"elements"` // how many were judged
	Vacuous  int             `json:"vacuous"`  // how many of those were inconclusive
}

// Case is the result of one case.
type Case struct {
	// ID is "property/dtype/name".
	ID       string     `json:"id"`
	Property string     `json:"property"`
	DType    attn.DType `json:"dtype"`
	Summary  string     `json:"summary"` // shapes and options, on one line
	Outcome  Outcome    `json:"outcome"`
	Kind     string     `json:"kind,omitempty"`   // how it failed, in one word, such as "value", "nan" or "crash"
	Detail   string     `json:"detail,omitempty"` // why it did not pass, or what in it went unjudged
	Worst    Number     `json:"worst"`
	Required bool       `json:"required,omitempty"` // the user named it, so there is no pass unless it is judged
}

// Failure is a group of failed cases with one cause, shown by its smallest.
type Failure struct {
	Property string     `json:"property"`
	DType    attn.DType `json:"dtype"`
	Kind     string     `json:"kind"`
	Cases    []string   `json:"cases"`          // the IDs in the group
	Summary  string     `json:"summary"`        // the small case's shapes and options
	Message  string     `json:"message"`        // what went wrong; may end with lines of the engine's log
	Test     string     `json:"test,omitempty"` // that a wrong value failed: "budget" or "simulation"
	Flaky    bool       `json:"flaky,omitempty"`

	Cause     string   `json:"cause,omitempty"`     // the stable name of the hypothesis that fits
	Diagnosis string   `json:"diagnosis,omitempty"` // the same as a sentence
	Needs     []string `json:"needs,omitempty"`     // conditions, such as "causal" and "Lk = 129"
	Element   *Element `json:"element,omitempty"`
	Weights   *Weights `json:"weights,omitempty"`

	// Case is the small case, with Got and, where the oracle has one, Expected.
	Case *corpus.Case `json:"-"`

	// These are set when the case is saved.
	File   string `json:"file,omitempty"`
	Replay string `json:"replay,omitempty"` // the command that replays File
	Script string `json:"script,omitempty"` // the path of a standalone reproducer
}

// Element is the worst element of a failed case.
type Element struct {
	Output string `json:"output"`
	Index  []int  `json:"index"` // in BHLD order
	Got    Number `json:"got"`
	Want   Number `json:"want"`
	Budget Number `json:"budget"` // zero where the value must be exact or must be NaN
}

// Weights are one head's attention weights near the failure, read through V.
type Weights struct {
	Batch    int        `json:"batch"`
	Head     int        `json:"head"`
	FirstRow int        `json:"first_row"`
	FirstKey int        `json:"first_key"`
	Got      [][]Number `json:"got"` // at most 16 rows of 16 keys
	Want     [][]Number `json:"want"`
}

// Trait is behaviour that is reported, and fails only an engine that promised it.
type Trait struct {
	Name  string `json:"name"`
	Holds bool   `json:"holds"`
}

// Number is a float64 whose JSON form is "nan", "inf" or "-inf" when it is not finite.
type Number float64
