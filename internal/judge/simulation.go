package judge

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
	"github.com/attnconform/attnconform/internal/screen"
	"github.com/attnconform/attnconform/internal/simulate"
)

// The second test: a row's error may be a few times what simulated rounding does to it.
// The budget is a worst case, which a long row's answer shrinks far below.

// tested is a row that the second test has to look at.
type tested struct {
	output    string
	at        int // flat index of its first element
	got, want []float64
	miss      float64 // ‖got − want‖
	size      float64 // ‖want‖
	mass      float64 // the norm of its terms' magnitudes
	slack     float64 // what it may miss by with no simulation
	vacuous   int     // its elements of which the budget says nothing
	gauged    bool    // it is simulated to learn the test's resolution

	simulated float64 // the largest error so far
	least     float64 // and the least
	swamped   bool
	done      bool
}

func (s *tested) limit() float64 { return simulate.Margin*s.simulated + s.slack }

func (s *tested) take(o simulate.Output) {
	var squares float64
	for c, x := range o.Values {
		e := math.Abs(x - s.want[c])
		if o.Drift != nil {
			e += o.Drift[c]
		}
		squares += e * e
	}
	s.least = min(s.least, math.Sqrt(squares))
	s.simulated, s.swamped = max(s.simulated, math.Sqrt(squares)), s.swamped || o.Swamped || !(squares <= math.MaxFloat64)
}

// secondTest holds the rows that share their simulated runs.
type secondTest struct {
	*trial
	rows map[string]map[int]*tested // by output, and by flat index
	all  []*tested
}

// simulates reports whether the second test can say more than the budget. In f64 it cannot,
// nor on short sums in f32, where the budget is a few parts in 10⁵.
func (t *trial) simulates() bool {
	r := t.Model.Roundings()
	terms := t.Lk
	if t.Problem.DOut != nil {
		terms = max(terms, t.Hq/t.Hkv*t.Lq)
	}
	return !t.budgetOnly && t.Model.Acc != attn.F64 && (t.Gauge || max(r.IO.Roundoff(), r.Product) > 0x1p-16 || terms > 256)
}

func (t *trial) newSecondTest() *secondTest {
	if !t.simulates() {
		return nil
	}
	return &secondTest{trial: t, rows: map[string]map[int]*tested{}}
}

// So many rows of each output are simulated to gauge it.
const rowsGauged = 16

// consider enters a row of sums of n terms, unless it is plainly right.
func (s *secondTest) consider(output string, at int, want, mass []float64, n, vacuous int, gauge bool) {
	if s == nil || s.rows[output][at] != nil {
		return
	}
	r, got := s.Model.Roundings(), s.got[output][at:at+len(want)]
	row := tested{output: output, at: at, got: got, size: screen.Norm(want), mass: screen.Norm(mass), vacuous: vacuous, least: math.Inf(1)}
	for c, x := range got {
		row.miss += (x - want[c]) * (x - want[c])
	}
	row.miss, row.gauged = math.Sqrt(row.miss), gauge && s.Gauge && row.size > 0
	// The last rounding; additions between the simulation's checkpoints; and underflow.
	underflow := r.IO.MinNormal * r.IO.Roundoff()
	if r.FlushesSubnormals {
		underflow = 2 * r.IO.MinNormal
	}
	row.slack = r.IO.Roundoff()*row.size + 2*r.Sum*(16+math.Sqrt(float64(n)))*row.mass + 2*math.Sqrt(float64(len(want)))*(underflow+0x1p-64*float64(n))
	// A sum that may drift by this much of itself could come out as anything.
	row.want, row.swamped = want, 2*r.Sum*float64(n) > 1.0/8
	if !screen.Finite(row.miss, row.slack) || row.passesAfter(0) && !row.isBlind() {
		return
	}
	row.want = slices.Clone(want)
	if s.rows[output] == nil {
		s.rows[output] = map[int]*tested{}
	}
	entered := new(row)
	s.rows[output][at], s.all = entered, append(s.all, entered)
}

func (s *secondTest) take(output string, at int, o simulate.Output) {
	if row := s.rows[output][at]; row != nil && !row.done {
		row.take(o)
	}
}

const mostRuns = 64

// failsAfter reports whether more runs could not be expected to lift the row's limit to its error.
func (s *tested) failsAfter(runs int) bool {
	over, due := map[int]float64{8: 8, 16: 2.5, 32: 1.4, mostRuns: 1}[runs]
	if s.simulated < 1.5*s.least { // an error of many independent parts is much the same in every run
		over = min(over, 1.2)
	}
	return due && s.miss > over*s.limit()
}

// A limit is not quoted before so many runs.
const runsToGauge = 4

// passesAfter reports whether a row needs no more runs.
func (s *tested) passesAfter(runs int) bool {
	switch {
	case s.swamped:
		return true
	case s.miss > s.limit(), s.gauged && runs < runsToGauge, s.vacuous > 0 && runs < 2:
		return false
	}
	return !s.isBlind() || runs == mostRuns
}

// isBlind reports whether a row is far off, and only the test's margin or its giving up lets it through.
func (s *tested) isBlind() bool {
	if s.swamped {
		return (s.output == attn.Out || s.vacuous < len(s.want)) && s.miss > s.size/2 && s.miss > s.mass/1024
	}
	return s.miss > s.size/4 && s.miss > simulate.Margin/2*s.simulated+s.slack
}

// settle makes runs until every row is within its limit, or one has failed.
func (s *secondTest) settle(all ledgers, run func(number int, open []*tested)) {
	if s == nil || all.foundWrong() {
		return
	}
	var worst *tested
	for runs, open := 0, slices.Clone(s.all); worst == nil; runs++ {
		open = slices.DeleteFunc(open, func(row *tested) bool {
			row.done = row.passesAfter(runs)
			return row.done
		})
		if len(open) == 0 {
			break
		}
		for _, row := range open {
			if row.failsAfter(runs) && (worst == nil || row.miss/row.limit() > worst.miss/worst.limit()) {
				worst = row
			}
		}
		if worst == nil {
			run(runs, open)
		}
	}
	if worst != nil {
		all[worst.output].accuse(worst.finding())
		return
	}
	s.account(all)
}

// finding is the row's worst element, with its share of the limit.
func (s *tested) finding() *finding {
	c := floats.MaxIdx(magnitudes(nil, floats.SubTo(make([]float64, len(s.want)), s.got, s.want)))
	message := fmt.Sprintf("a row of %s is off by %s of its size, and simulated rounding explains up to %s", s.output, report.Percent(s.miss/s.size), report.Percent(s.limit()/s.size))
	if s.limit() > s.size {
		message = fmt.Sprintf("a row of %s is off by %.3g, and simulated rounding explains up to %.3g", s.output, s.miss, s.limit())
	}
	return &finding{
		output: s.output, at: s.at + c, got: s.got[c], want: s.want[c], budget: math.Abs(s.got[c]-s.want[c]) * s.limit() / s.miss, simulated: message,
	}
}

// account credits the rows that the simulation checked where the budget could not, and
// notes those that neither could tell from zero.
func (s *secondTest) account(all ledgers) {
	resolutions := map[string][]float64{}
	for _, row := range s.all {
		// Flushing may lose all of a long row's weights.
		row.swamped = row.swamped || s.Model.Roundings().FlushesSubnormals && row.limit() > row.size
		l := all[row.output]
		switch l.swamped = l.swamped || row.swamped; {
		case row.isBlind():
			l.blind++
		case !row.swamped && row.limit() <= row.mass/4:
			l.vacuous, l.informative = l.vacuous-row.vacuous, l.informative+row.vacuous
		}
		// A row that cancels to nothing, as dq does for a constant V, has no size to measure by.
		if row.gauged && !row.swamped && row.size > row.limit()/16 {
			resolutions[row.output] = append(resolutions[row.output], min(1, row.limit()/row.size))
		}
	}
	for output, fractions := range resolutions {
		slices.Sort(fractions)
		all[output].resolution = max(all[output].resolution, fractions[len(fractions)/2])
	}
}
