package judge

import (
	"cmp"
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
	simulated     string // what the second test found, if that is what failed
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

// Why an element may hold any value, or NaN.
const (
	excuseRounding  = "rounding alone could explain any value"
	excuseOverflow  = "a score or a sum may overflow"
	excuseNonFinite = "an input that reaches it is not finite"
	excuseEmptyRow  = "a row that sees no key reaches it, and the empty-row policy allows that"
)

// ledger gathers what the screen finds in one output.
type ledger struct {
	model *budget.Model

	elements    int
	informative int // judged, and not trivially zero
	vacuous     int
	blind       int     // rows that are far off, and that neither test could fail
	swamped     bool    // rounding could move some row's scores too far to simulate
	resolution  float64 // the fraction of a row to which the second test checks it, if that was gauged
	excuse      string  // for the vacuous elements, if it is more than rounding

	worst   float64 // among the elements that the screen passed
	sampled float64 // elements whose ratio is surely below this are not worth computing
	doubts  []finding
	wrong   *finding // the worst element that is beyond doubt
	broken  *finding // the first broken rule
	sample  *finding // a passed element, for the audit

	mostKeys int     // that a row sees
	peak     float64 // the largest magnitude of a row's top score
}

// ledgers has one for each output, so that none can stand in for another.
type ledgers map[string]*ledger

func (t *trial) newLedgers() ledgers {
	all := make(ledgers, len(t.got))
	for output := range t.got {
		all[output] = &ledger{model: t.Model}
	}
	return all
}

func (all ledgers) merge(others ledgers) {
	for output, l := range all {
		l.merge(others[output])
	}
}

func (all ledgers) foundWrong() bool {
	for _, l := range all {
		if l.wrong != nil {
			return true
		}
	}
	return false
}

// weigh records an element that sums n terms of the given total magnitude.
func (l *ledger) weigh(f finding, mass float64, n int) {
	if math.IsInf(f.budget, 1) && !screen.Finite(f.got) {
		l.skip(excuseOverflow)
		return
	}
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

func (l *ledger) skip(excuse string) {
	l.count(false, 0)
	l.excuse = cmp.Or(l.excuse, excuse)
}

func (l *ledger) noteRow(keys int, top float64) {
	if l.mostKeys = max(l.mostKeys, keys); math.Abs(top) > l.peak {
		l.peak = math.Abs(top)
	}
}

// inconclusive reports whether most of what there was to learn stayed unknown.
func (l *ledger) inconclusive() bool { return l.vacuous > l.informative }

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
	l.excuse, l.blind, l.resolution = cmp.Or(l.excuse, other.excuse), l.blind+other.blind, max(l.resolution, other.resolution)
	l.swamped = l.swamped || other.swamped
	l.noteRow(other.mostKeys, other.peak)
	l.doubts = append(l.doubts, other.doubts...)
	if other.worst > l.worst {
		l.worst, l.sample = other.worst, other.sample
	}
	l.accuse(other.wrong)
	if other.broken != nil {
		l.breakRule(*other.broken)
	}
}
