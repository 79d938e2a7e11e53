package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
)

// failuresInFull is how many failures are shown with their inputs and weights.
const failuresInFull = 8

// Text is the report as on a terminal, without colour.
func (r *Report) Text() string { return r.Terminal(false) }

// Terminal is [Report.Text], in colour if asked.
func (r *Report) Terminal(colour bool) string {
	p := printer{colour: colour}
	p.line(p.paint(bold, r.title()))
	for _, fact := range r.conventions() {
		p.field(fact.Label, fact.Value)
	}
	p.table(r.table())
	for i := range r.Failures {
		p.line("")
		p.failure(&r.Failures[i], i < failuresInFull)
	}
	for _, list := range r.lists() {
		p.line("")
		p.line(p.paint(bold, list.Title))
		for _, item := range list.Items {
			p.line("  - " + item)
		}
	}
	p.line("")
	p.line(p.paint([...]paint{green, red, yellow}[r.Verdict()], r.conclusion()))
	return p.String()
}

func (r *Report) title() string {
	return oneLine(cmp.Or(r.Engine.Name, "engine") + " " + r.Engine.Version)
}

// fact is one labelled line.
type fact struct{ Label, Value string }

// conventions says what the engine was held to.
func (r *Report) conventions() []fact {
	e := r.Engine
	var held, run []string
	for _, s := range []struct {
		name string
		Setting
	}{{"level", Setting{Value: string(e.Level)}}, {"layout", Setting{Value: string(e.Layout)}}, {"align", e.Align}, {"empty rows", e.EmptyRows}} {
		switch {
		case s.Probed && s.Value != "":
			held = append(held, s.name+" "+s.Value+" (probed)")
		case s.Value != "":
			held = append(held, s.name+" "+s.Value)
		}
	}
	if !r.storedCasesOnly() {
		run = append(run, fmt.Sprintf("seed %d", r.Seed))
		if r.Effort != "" {
			run = append(run, "effort "+r.Effort)
		}
	}
	if len(r.Selection) > 0 {
		run = append(run, "only "+strings.Join(r.Selection, " "))
	}
	if r.Shard != (Shard{}) {
		run = append(run, "shard "+r.Shard.String())
	}
	facts := []fact{
		{"held to", oneLine(strings.Join(held, ", "))},
		{"precision", oneLine(e.precision())},
		{"features", oneLine(join(e.Features, " "))},
		{"run", oneLine(strings.Join(run, ", "))},
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func (e Engine) precision() string {
	var parts []string
	for _, dtype := range attn.FloatTypes() {
		if model, ok := e.Precision[dtype]; ok {
			parts = append(parts, string(dtype)+" "+model)
		}
	}
	return strings.Join(parts, "; ")
}

func (r *Report) storedCasesOnly() bool { return r.Command == "replay" || r.Command == "verify" }

// list is a titled set of remarks.
type list struct {
	Title string
	Items []string
}

func (r *Report) lists() []list {
	var notPassed, traits []string
	for _, c := range r.Cases {
		if r.storedCasesOnly() && c.Outcome != Pass {
			notPassed = append(notPassed, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", c.ID, c.Outcome, firstLine(c.Detail)), ": "))
		}
	}
	for _, trait := range r.Traits {
		traits = append(traits, trait.Name+": "+map[bool]string{true: "yes", false: "no"}[trait.Holds])
	}
	var lists []list
	for _, l := range []list{
		{"Cases that did not pass", notPassed},
		{"Traits", traits},
		{"Not exercised", r.Unchecked},
		{"Warnings", r.Warnings},
		{"Stale known failures, to remove from the list", r.Stale},
	} {
		items := make([]string, len(l.Items))
		for i, item := range l.Items {
			items[i] = oneLine(item)
		}
		if len(items) > 0 {
			lists = append(lists, list{l.Title, items})
		}
	}
	return lists
}

// conclusion is the verdict and its grounds, on one line.
func (r *Report) conclusion() string {
	var total Tally
	for _, tally := range r.Tallies {
		total.add(tally)
	}
	grounds := []string{cmp.Or(total.counts(outcomes), "no case ran")}
	if len(r.Stale) > 0 {
		grounds = append(grounds, plural(len(r.Stale), "stale known failure"))
	}
	if r.Stopped != "" {
		grounds = append(grounds, "incomplete: "+firstLine(r.Stopped))
	} else if r.Verdict() == NoVerdict {
		grounds = append(grounds, "nothing passed")
	}
	return [...]string{"PASS", "FAIL", "NO VERDICT"}[r.Verdict()] + ": " + strings.Join(grounds, "; ")
}

// paint is the number of a terminal's text attribute.
type paint int

const (
	bold   paint = 1
	faint  paint = 2
	red    paint = 31
	green  paint = 32
	yellow paint = 33
)

type printer struct {
	strings.Builder
	colour bool
}

func (p *printer) paint(with paint, text string) string {
	if !p.colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", with, text)
}

func (p *printer) line(text string) { p.WriteString(strings.TrimRight(text, " ") + "\n") }

// field prints lines beside a label, or nothing if they are empty.
func (p *printer) field(label string, lines ...string) {
	if len(lines) == 0 || len(lines) == 1 && lines[0] == "" {
		return
	}
	for _, text := range lines {
		p.line("  " + p.paint(faint, fmt.Sprintf("%-11s", label)) + " " + text)
		label = ""
	}
}

func (p *printer) table(t table) {
	if len(t.Rows) == 0 {
		return
	}
	cells := t.cells()
	last := len(cells[0]) - 1
	if len(t.DTypes) > 0 {
		cells[0][last] = "(worst error/budget)"
	}
	lines := align(cells, "  ", 0, last)
	p.line("")
	p.line("      " + p.paint(faint, lines[0]))
	paints := map[status]paint{passed: green, failed: red, known: yellow, skipped: faint}
	for i, row := range t.Rows {
		p.line(p.paint(paints[row.status()], fmt.Sprintf("%-5s", row.status())) + " " + lines[i+1])
	}
}
