package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// status sums up a property, or one dtype of it.
type status string

const (
	passed  status = "ok"
	failed  status = "FAIL"
	known   status = "known"
	skipped status = "skip"
)

var outcomes = []Outcome{Pass, Fail, Known, Inconclusive, Declined, Unsupported}

// table holds the tallies as properties by dtype, for every form of the report.
type table struct {
	DTypes []attn.DType
	Rows   []tableRow
}

type tableRow struct {
	Tally         // over all dtypes
	Cells []Tally // one for each dtype
}

func (r *Report) table() table {
	var t table
	for _, dtype := range attn.FloatTypes() {
		if slices.ContainsFunc(r.Tallies, func(tally Tally) bool { return tally.DType == dtype && tally.judged() > 0 }) {
			t.DTypes = append(t.DTypes, dtype)
		}
	}
	for _, tally := range r.Tallies {
		i := slices.IndexFunc(t.Rows, func(row tableRow) bool { return row.Property == tally.Property })
		if i < 0 {
			i = len(t.Rows)
			t.Rows = append(t.Rows, tableRow{Tally{Property: tally.Property}, make([]Tally, len(t.DTypes))})
		}
		t.Rows[i].add(tally)
		if column := slices.Index(t.DTypes, tally.DType); column >= 0 {
			t.Rows[i].Cells[column].add(tally)
		}
	}
	// A property with no case at all is listed among what was not exercised.
	t.Rows = slices.DeleteFunc(t.Rows, func(row tableRow) bool { return len(row.Outcomes) == 0 })
	return t
}

func (t *Tally) add(other Tally) {
	if t.Outcomes == nil {
		t.Outcomes = map[Outcome]int{}
	}
	for outcome, n := range other.Outcomes {
		t.Outcomes[outcome] += n
	}
	t.Worst = max(t.Worst, other.Worst)
	t.Elements += other.Elements
	t.Vacuous += other.Vacuous
}

// judged counts the cases that the engine took.
func (t Tally) judged() int {
	return t.Outcomes[Pass] + t.Outcomes[Fail] + t.Outcomes[Known] + t.Outcomes[Inconclusive]
}

// decided counts the cases that passed or failed.
func (t Tally) decided() int { return t.judged() - t.Outcomes[Inconclusive] }

// tried counts the cases that the engine was given.
func (t Tally) tried() int { return t.judged() + t.Outcomes[Declined] }

func (t Tally) status() status {
	switch {
	case t.Outcomes[Fail] > 0:
		return failed
	case t.Outcomes[Known] > 0:
		return known
	case t.Outcomes[Pass] > 0:
		return passed
	}
	return skipped
}

// ratio shows the worst error/budget, where anything was measured.
func (t Tally) ratio() string {
	switch worst := float64(t.Worst); {
	case t.judged() == 0, worst == 0 && t.Outcomes[Pass] == 0:
		return "-"
	case math.Abs(worst) < 100:
		return fmt.Sprintf("%.2f", worst)
	case worst > 1e6 && !math.IsInf(worst, 1): // beside an exact zero, whose budget is next to nothing
		return ">1e6"
	}
	return t.Worst.format(2, 64)
}

// counts lists the outcomes that occurred, as in "3 failed, 1 declined".
func (t Tally) counts(of []Outcome) string {
	words := map[Outcome]string{Pass: "passed", Fail: "failed", Known: "known to fail"}
	var parts []string
	for _, outcome := range of {
		word, ok := words[outcome]
		if !ok {
			word = string(outcome)
		}
		if n := t.Outcomes[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, word))
		}
	}
	return strings.Join(parts, ", ")
}

// cells gives a header, and then the name, case count, ratios and exceptions of each property.
func (t table) cells() [][]string {
	header := []string{"property", "cases"}
	for _, dtype := range t.DTypes {
		header = append(header, string(dtype))
	}
	rows := [][]string{append(header, "")}
	for _, row := range t.Rows {
		cells := []string{OneLine(row.Property), fmt.Sprint(row.judged())}
		for _, cell := range row.Cells {
			cells = append(cells, cell.ratio())
		}
		rows = append(rows, append(cells, row.counts(outcomes[1:])))
	}
	return rows
}
