package report

// Verdict is the result of a whole run. Its value is the exit status.
type Verdict int

// The verdicts.
const (
	Conforms  Verdict = 0 // something passed and nothing failed
	Fails     Verdict = 1
	NoVerdict Verdict = 2 // nothing passed, or the run was cut short before any failure
)

func (v Verdict) String() string {
	return [...]string{"conforms", "fails", "no verdict"}[v]
}

// Verdict judges the run. A stale known failure fails it.
func (r *Report) Verdict() Verdict {
	switch {
	case r.Count(Fail) > 0 || len(r.Failures) > 0 || len(r.Stale) > 0:
		return Fails
	case r.Stopped != "" || r.Count(Pass) == 0:
		return NoVerdict
	}
	return Conforms
}

// Count is the number of cases with an outcome.
func (r *Report) Count(outcome Outcome) int {
	n := 0
	for _, tally := range r.Tallies {
		n += tally.Outcomes[outcome]
	}
	return n
}
