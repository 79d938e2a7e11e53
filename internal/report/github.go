package report

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	commandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// Annotations returns GitHub workflow commands, one for each thing that needs
// attention. They point at file, the engine's source, unless it is empty.
func (r *Report) Annotations(file string) string {
	var b strings.Builder
	annotate := func(level, title, message string) {
		where := ""
		if file != "" {
			where = "file=" + commandProperty.Replace(file) + ","
		}
		fmt.Fprintf(&b, "::%s %stitle=%s::%s\n", level, where, commandProperty.Replace(title), commandData.Replace(message))
	}
	for _, f := range r.Failures {
		var p printer
		p.findings(&f)
		p.commands(&f)
		annotate("error", f.headline(), strings.TrimRight(p.String(), "\n"))
	}
	for _, entry := range r.Stale {
		annotate("error", "Stale known failure", OneLine(entry))
	}
	for _, warning := range r.Warnings {
		annotate("warning", "conform", OneLine(warning))
	}
	if r.Verdict() == NoVerdict {
		annotate("error", "conform", r.conclusion())
	}
	return b.String()
}

// Markdown is the report for a GitHub step summary.
func (r *Report) Markdown() string {
	var p printer
	p.line("## conform: " + markdownText(r.Title()) + "\n")
	p.line("**" + markdownText(r.conclusion()) + "**\n")
	for _, fact := range r.conventions() {
		p.line("- " + fact.Label + ": " + markdownText(fact.Value))
	}
	p.markdownTable(r.table())
	for i := range r.Failures {
		var failure printer
		failure.failure(&r.Failures[i], i < failuresInFull)
		fence := "```"
		for strings.Contains(failure.String(), fence) {
			fence += fence
		}
		p.line("\n" + fence + "text\n" + failure.String() + fence)
	}
	for _, list := range r.lists(true) {
		p.line("\n### " + list.Title + "\n")
		for _, item := range list.Items {
			p.line("- " + markdownText(item))
		}
	}
	return p.String() + "\n"
}

func (p *printer) markdownTable(t table) {
	row := func(first string, cells []string) {
		for _, cell := range cells {
			first += " | " + markdownText(cell)
		}
		p.line("| " + first + " |")
	}
	cells := t.cells()
	p.line("\nEach dtype's column holds the worst error/budget.\n")
	row("", cells[0])
	p.line("|---|---|" + strings.Repeat("--:|", len(t.DTypes)+1) + "---|")
	marks := map[status]string{passed: "✅", failed: "❌", known: "⚠️", skipped: "➖"}
	for i, property := range t.Rows {
		row(marks[property.status()], cells[i+1])
	}
}

var markup = regexp.MustCompile("[\\\\`*_<>\\[\\]|~&#$!@]")

func markdownText(text string) string { return markup.ReplaceAllString(text, `\$0`) }
