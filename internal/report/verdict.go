package report

// Verdict is the result of a whole run. Its value is the exit status.
type Verdict int

// The verdicts.
const (
	Conforms  Verdict = 0 // nothing failed, and all that was asked for was judged
	Fails     Verdict = 1
	NoVerdict Verdict = 2 // nothing failed, and something went unjudged
)

func (v Verdict) String() string {
	return [...]string{"conforms", "fails", "no verdict"}[v]
}

// Verdict judges the run. A stale known failure fails it.
func (r *Report) Verdict() Verdict {
	switch {
	case r.Count(Fail) > 0 || len(r.Failures) > 0 || len(r.Stale) > 0:
		return Fails
	case r.Stopped != "" || r.Count(Pass) == 0 || len(r.Unjudged()) > 0:
		return NoVerdict
	}
	return Conforms
}

// Count is the number of cases with an outcome.
func (r *Report) Count(outcome Outcome) int {
	return r.sum(func(Tally) bool { return true }).Outcomes[outcome]
}
