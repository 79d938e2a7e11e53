// Package judge gives the verdict on one answer.
//
// A float64 screen, whose own error is accounted for, decides the bulk. Whatever
// it would fail, or cannot tell, goes to the big.Float oracle, which has the last word.
package judge

import (
	"fmt"
	"slices"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
)

// The ways in which a call fails.
const (
	WrongValue    = "value"
	NotFinite     = "nan"
	WrongEmptyRow = "empty-row"
	LostNaN       = "lost-nan"
	DropoutRate   = "dropout-rate"
	DropoutShared = "dropout-shared"
	Unnormalised  = "unnormalised"
	BadOutput     = "bad-output"
	Refused       = "error"
	Crashed       = "crash"
	TimedOut      = "timeout"
	ModifiedInput = "modified-input"
	Accepted      = "accepted"
	Unrepeatable  = "nondeterministic"
)

// The two tests of a value.
const (
	Budget     = "budget"
	Simulation = "simulation"
)

// Rules are what an answer is held to.
type Rules struct {
	Model *budget.Model
	// EmptyRows, if unset, allows either zero or NaN throughout.
	EmptyRows     attn.EmptyRows
	HiddenNaNSafe bool

	// Unconfirmed takes the screen's word for a failure, while searching among many.
	Unconfirmed bool
	// Audit checks one row of the screen against the oracle.
	Audit bool
	// Gauge asks how fine an error the second test could have seen.
	Gauge bool

	queriesOnly bool // dk and dv are not those of this problem, and are not judged
}

// Verdict is the result of judging one call.
type Verdict struct {
	Outcome      report.Outcome
	Kind         string
	Test         string // that a wrong value failed: Budget or Simulation
	Message      string
	Element      *report.Element
	WrongOutputs []string // in which a value is surely wrong

	Worst             float64 // error/budget
	Elements, Vacuous int
	MostKeys          int     // that one row sees
	Peak              float64 // the largest magnitude of a row's top score
	Resolution        float64 // the fraction of a row to which it was checked, if that was gauged
	// Keep is the dropout mask that the answer shows.
	Keep *attn.Tensor

	swamped bool
}

// Failed reports whether the answer is wrong.
func (v Verdict) Failed() bool { return v.Outcome == report.Fail }

// Failure is the verdict on a call that failed other than by a number.
func Failure(kind, format string, args ...any) Verdict {
	return Verdict{Outcome: report.Fail, Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Answer judges the outputs of a valid BHLD problem. An error is the suite's own.
func Answer(p *attn.Problem, got attn.Outputs, rules Rules) (Verdict, error) {
	if err := CheckShapes(p, got); err != nil {
		return Failure(BadOutput, "%v", err), nil
	}
	t := newTrial(screen.New(p), got, rules)
	if p.IsLayer() && (t.nonFinite || !screen.IsFinite(p.DOut)) {
		return Verdict{Outcome: report.Inconclusive, Message: "a layer is not judged on non-finite input"}, nil
	}
	if p.Drops() && !t.inferKeep() {
		return judgeUnreadableDropout(p, got, rules)
	}
	outputs := t.attention
	if p.IsLayer() {
		outputs = t.layer
	}
	verdict, err := t.conclude(outputs())
	verdict.Keep = t.keep
	if err == nil && p.Drops() && !verdict.Failed() {
		if failure := t.checkDropoutStatistics(); failure.Failed() {
			return failure, nil
		}
	}
	return verdict, err
}

// CheckShapes reports an output that is missing, or of the wrong type or shape.
func CheckShapes(p *attn.Problem, got attn.Outputs) error {
	for _, spec := range p.Specs() {
		switch t := got[spec.Name]; {
		case t == nil:
			return fmt.Errorf("%s is missing", spec.Name)
		case t.DType != spec.DType || !slices.Equal(t.Shape, spec.Shape):
			return fmt.Errorf("%s is %v, and must be %s%v", spec.Name, t, spec.DType, spec.Shape)
		case len(t.Data) != t.Len()*t.DType.Size():
			return fmt.Errorf("%s is %v, and holds %d bytes", spec.Name, t, len(t.Data))
		}
	}
	return nil
}

// trial is what every part of one judgement reads.
type trial struct {
	*screen.Scene
	Rules
	got       map[string][]float64
	nonFinite bool
	keep      *attn.Tensor
	// legible marks the weights large enough that a zero shows them dropped.
	legible    []bool
	qkv        screen.Matrix // a layer's projections
	sinks      []float64
	backward   *gradients
	budgetOnly bool
	// outputSources is, for each output of a layer, the one merged column it copies, or −1.
	outputSources []int
}

func newTrial(s *screen.Scene, got attn.Outputs, rules Rules) *trial {
	p := s.Problem
	t := &trial{Scene: s, Rules: rules, got: map[string][]float64{}, nonFinite: s.HasNonFinite()}
	for _, spec := range p.Specs() {
		t.got[spec.Name] = got[spec.Name].Float64s()
	}
	if p.Sinks != nil {
		t.sinks = p.Sinks.Float64s()
	}
	if p.IsLayer() {
		t.qkv = rules.Model.Project(screen.Flatten(p.X), screen.Flatten(p.WQKV)).Matrix
	}
	if t.EmptyRows == "" {
		t.EmptyRows = attn.EmptyZero
		if r, found := s.FirstEmptyRow(); found && !screen.Finite(t.got[attn.Out][t.outputStart(r)]) {
			t.EmptyRows = attn.EmptyNaN
		}
	}
	return t
}

// outputStart is the flat index at which a row's output begins.
func (t *trial) outputStart(r screen.Row) int {
	if t.Problem.IsLayer() {
		return t.OutputRow(r) * t.Hq * t.Dv
	}
	return t.OutputRow(r) * t.Dv
}

// outputRow is the engine's output for a row; in a layer, for its token.
func (t *trial) outputRow(r screen.Row) []float64 {
	return t.got[attn.Out][t.outputStart(r):t.outputStart(screen.Row{B: r.B, H: r.H, I: r.I + 1})]
}
