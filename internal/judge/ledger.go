package judge

import (
	"math"

	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/screen"
)

// finding is one element of an output, set against the screen's value for it.
type finding struct {
	output            string
	at                int // flat index
	got, want, budget float64

	kind, message string // set when a rule is broken and there is no number to confirm
}

func (f finding) ratio() float64 {
	switch miss := math.Abs(f.got - f.want); {
	case math.IsInf(f.budget, 1) || miss == 0:
		return 0
	case !screen.Finite(f.got):
		return math.Inf(1)
	default:
		return miss / f.budget
	}
}

// ledger gathers what the screen finds.
type ledger struct {
	model *budget.Model

	elements, vacuous int
	informative       int     // conclusive, and not trivially zero
	worst             float64 // among the elements that the screen passed
	sampled           float64 // elements whose ratio is surely below this are not worth computing
	doubts            []finding
	wrong             *finding // the worst element that is beyond doubt
	broken            *finding // the first broken rule
	sample            *finding // a passed element, for the audit
}

// weigh records an element that sums n terms of the given total magnitude.
func (l *ledger) weigh(f finding, mass float64, n int) {
	l.count(!l.model.Vacuous(f.budget, mass, n), mass)
	share := l.model.ScreenShare()
	switch ratio := f.ratio(); {
	case ratio > 1+share:
		l.accuse(&f)
	case ratio > 1-share:
		l.doubts = append(l.doubts, f)
	case ratio > l.worst:
		l.worst, l.sample = ratio, new(f)
	}
}

func (l *ledger) count(conclusive bool, mass float64) {
	l.elements++
	if !conclusive {
		l.vacuous++
	} else if mass > 0 {
		l.informative++
	}
}

func (l *ledger) skip(elements int) {
	l.elements += elements
	l.vacuous += elements
}

func (l *ledger) accuse(f *finding) {
	if f != nil && (l.wrong == nil || f.ratio() > l.wrong.ratio()) {
		l.wrong = new(*f)
	}
}

func (l *ledger) breakRule(f finding) {
	if l.broken == nil {
		l.broken = &f
	}
}

// settled is the ratio below which an element cannot change the verdict or its worst.
func (l *ledger) settled() float64 {
	if l.wrong != nil {
		return l.wrong.ratio()
	}
	return l.worst
}

func (l *ledger) merge(other *ledger) {
	l.elements += other.elements
	l.vacuous += other.vacuous
	l.informative += other.informative
	l.doubts = append(l.doubts, other.doubts...)
	if other.worst > l.worst {
		l.worst, l.sample = other.worst, other.sample
	}
	l.accuse(other.wrong)
	if other.broken != nil {
		l.breakRule(*other.broken)
	}
}
