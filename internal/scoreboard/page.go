package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

const (
	pagePath  = "docs/engines.md"
	pageBegin = "<!-- scoreboard -->\n"
	pageEnd   = "<!-- end of scoreboard -->\n"
)

// writePage replaces the engines' rows in the marked part of the page, and keeps the rest.
func writePage(b *bench, engines []engine) error {
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(page), pageBegin)
	old, foot, marked := strings.Cut(rest, pageEnd)
	if !marked {
		return fmt.Errorf("%s lacks %q and %q", pagePath, pageBegin, pageEnd)
	}
	table := []string{
		"| Engine | Version | Types | Pass | Fail | Inconclusive | Not run | Failed cases, by property |\n",
		"|---|---|---|--:|--:|--:|--:|---|\n",
	}
	for _, e := range b.engines() {
		if !slices.ContainsFunc(engines, func(chosen engine) bool { return chosen.name == e.name }) {
			table = append(table, regexp.MustCompile("(?m)^\\| `"+e.name+"` .*\n").FindString(old))
			continue
		}
		r, err := b.check(e)
		if err != nil {
			return err
		}
		table = append(table, row(r))
	}
	return os.WriteFile(pagePath, []byte(head+pageBegin+strings.Join(table, "")+pageEnd+foot), 0o666)
}

func row(r *report.Report) string {
	var dtypes, failing []string
	for _, dtype := range attn.FloatTypes() {
		if _, tested := r.Engine.Precision[dtype]; tested {
			dtypes = append(dtypes, string(dtype))
		}
	}
	failed := map[string]int{}
	for _, tally := range r.Tallies {
		if n := tally.Outcomes[report.Fail]; n > 0 {
			failed[tally.Property] += n
		}
	}
	for _, property := range slices.Sorted(maps.Keys(failed)) {
		failing = append(failing, fmt.Sprintf("%s %d", property, failed[property]))
	}
	return fmt.Sprintf("| `%s` | %s | %s | %d | %d | %d | %d | %s |\n",
		r.Engine.Name, r.Engine.Version, strings.Join(dtypes, " "), r.Count(report.Pass), r.Count(report.Fail),
		r.Count(report.Inconclusive), r.Count(report.Unsupported)+r.Count(report.Declined), strings.Join(failing, ", "))
}
