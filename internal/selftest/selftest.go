// Package selftest scores the suite against the catalogue of faulty and correct engines.
package selftest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/mutants"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/properties"
)

// Result is how one engine fared in one dtype.
type Result struct {
	mutants.Mutant
	DType  attn.DType
	Report *properties.Report
}

// Run checks one engine in one dtype. The corpus is left out unless it is selected,
// since it holds these engines' own failures.
func Run(ctx context.Context, m mutants.Mutant, dtype attn.DType, o properties.Options) (Result, error) {
	o.Declare.DTypes = []attn.DType{dtype}
	if len(o.Select) == 0 && m.Faulty {
		for _, info := range properties.List() {
			if info.Name != "corpus" {
				o.Select = append(o.Select, info.Name)
			}
		}
	}
	r, err := properties.Run(ctx, m.New(), o)
	if err != nil {
		return Result{}, fmt.Errorf("%s in %s: %w", m.Name, dtype, err)
	}
	return Result{m, dtype, r}, nil
}

// Right reports whether a faulty engine failed, or a correct one conformed.
func (r Result) Right() bool {
	if r.Faulty {
		return r.Report.Verdict() == report.Fails
	}
	return r.Report.Verdict() == report.Conforms
}

// CaughtBy lists the properties that failed.
func (r Result) CaughtBy() (names []string) {
	for _, tally := range r.Report.Tallies {
		if tally.Outcomes[report.Fail] > 0 {
			names = append(names, tally.Property)
		}
	}
	return names
}

// Diagnosis grades the causes that were named.
type Diagnosis string

// The grades.
const (
	RightCause Diagnosis = "right"
	Symptom    Diagnosis = "symptom" // true of the engine, and less than its cause
	NoCause    Diagnosis = "none"
	WrongCause Diagnosis = "wrong"
)

// Causes lists the causes that were named.
func (r Result) Causes() (names []string) {
	for _, f := range r.Report.Failures {
		if f.Cause != "" && !slices.Contains(names, f.Cause) {
			names = append(names, f.Cause)
		}
	}
	return names
}

// Diagnosis is the grade of the worst cause named, if it is wrong, and else of the best.
func (r Result) Diagnosis() Diagnosis {
	causes := r.Causes()
	switch {
	case slices.ContainsFunc(causes, func(c string) bool { return c != r.Cause && !diagnose.IsSymptom(c) }):
		return WrongCause
	case slices.Contains(causes, r.Cause):
		return RightCause
	case len(causes) > 0:
		return Symptom
	}
	return NoCause
}

// String gives the result on one line.
func (r Result) String() string {
	status, detail := "ok", fmt.Sprintf("%d cases pass", r.Report.Count(report.Pass))
	switch {
	case r.Faulty && r.Right():
		status, detail = "caught", "by "+strings.Join(r.CaughtBy(), " ")
		if causes := r.Causes(); len(causes) > 0 {
			detail += fmt.Sprintf("; cause %s (%s)", strings.Join(causes, ", "), r.Diagnosis())
		}
	case r.Faulty:
		status = "MISSED"
	case !r.Right():
		status, detail = "ALARM", "from "+strings.Join(r.CaughtBy(), " ")
	}
	return fmt.Sprintf("%-7s %-5s %-40s %s", status, r.DType, r.Name, detail)
}

// Score sums results.
type Score struct {
	Faults, Caught  int
	Correct, Passed int
	Diagnoses       map[Diagnosis]int
}

// Add counts one result.
func (s *Score) Add(r Result) {
	switch {
	case !r.Faulty:
		if s.Correct++; r.Right() {
			s.Passed++
		}
	case r.Right():
		if s.Diagnoses == nil {
			s.Diagnoses = map[Diagnosis]int{}
		}
		s.Diagnoses[r.Diagnosis()]++
		s.Caught++
		fallthrough
	default:
		s.Faults++
	}
}

// Perfect reports whether every fault was caught and no correct engine failed.
func (s *Score) Perfect() bool { return s.Caught == s.Faults && s.Passed == s.Correct }

func (s *Score) String() string {
	return fmt.Sprintf("%d of %d faults caught, %d of %d correct engines pass (each counted once a dtype)\n"+
		"causes: %d right, %d symptom only, %d not named, %d wrong", s.Caught, s.Faults, s.Passed, s.Correct,
		s.Diagnoses[RightCause], s.Diagnoses[Symptom], s.Diagnoses[NoCause], s.Diagnoses[WrongCause])
}
