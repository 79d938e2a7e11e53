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

// Terminal is [Report.Text], in colour if asked. It ends with the scope and the verdict.
func (r *Report) Terminal(colour bool) string { return r.terminal(colour, false) }

// Verbose is [Report.Terminal] with a line for each property, and all that was not exercised.
func (r *Report) Verbose(colour bool) string { return r.terminal(colour, true) }

// A list is cut to so many items, unless the report is verbose.
const itemsShown = 12

func (r *Report) terminal(colour, verbose bool) string {
	p := printer{colour: colour}
	if verbose {
		p.table(r.table())
	}
	for i := range r.Failures {
		p.failure(&r.Failures[i], i < failuresInFull)
		p.line("")
	}
	for _, list := range r.lists(verbose) {
		p.line(p.paint(bold, list.Title))
		for i, item := range list.Items {
			if i == itemsShown && !verbose {
				p.line(fmt.Sprintf("  and %d more; --verbose lists them", len(list.Items)-i))
				break
			}
			p.line("  - " + item)
		}
		p.line("")
	}
	p.line(p.paint(bold, r.Title()))
	for _, fact := range r.conventions() {
		p.field(fact.Label, fact.Value)
	}
	p.line(p.paint([...]paint{green, red, yellow}[r.Verdict()], r.conclusion()))
	return p.String()
}

// Title names the engine.
func (r *Report) Title() string {
	return OneLine(cmp.Or(r.Engine.Name, "engine") + " " + r.Engine.Version)
}

// fact is one labelled line.
type fact struct{ Label, Value string }

// conventions says what the engine was held to, and how far the run went.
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
		case s.Assumed:
			held = append(held, s.name+" "+s.Value+" (the default: the engine follows no policy)")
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
	facts := []fact{{"held to", strings.Join(held, ", ")}, {"precision", e.precision()}}
	facts = append(facts, r.extent()...)
	facts = append(facts, fact{"run", strings.Join(run, ", ")})
	for _, warning := range r.Warnings[:min(len(r.Warnings), itemsShown)] {
		facts = append(facts, fact{"warning", warning})
	}
	if len(r.Failures) > 0 && !slices.ContainsFunc(r.Failures, func(f Failure) bool { return f.Kind != "empty-row" }) {
		facts = append(facts, fact{"hint", "only rows that see no key are wrong; if your callers discard those rows, pass --empty-rows undefined"})
	}
	for i := range facts {
		facts[i].Value = OneLine(facts[i].Value)
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

const underHalf = " (under half of their cases were judged)"

// extent says which features, sizes and properties were judged.
func (r *Report) extent() []fact {
	s, features, sizes := r.Scope, r.Engine.Features, ""
	if s == nil {
		s = &Scope{}
	} else {
		features = slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool { return s.Usage[f].Judged == 0 })
	}
	if d := s.Largest; d.B > 0 {
		sizes = fmt.Sprintf("up to B=%d H=%d Lq=%d Lk=%d D=%d Dv=%d", d.B, d.Hq, d.Lq, d.Lk, d.D, d.Dv)
	}
	var resolutions, idle []string
	rare := slices.DeleteFunc(attn.AllFeatures(), func(f attn.Feature) bool { return 2*s.Usage[f].Judged >= s.Usage[f].Cases })
	for _, dtype := range attn.FloatTypes() {
		if r, gauged := s.Resolution[dtype]; gauged {
			resolutions = append(resolutions, fmt.Sprintf("%s of the answer in %s, at %s", Percent(r.Fraction), dtype, plural(r.Keys, "key")))
		}
	}
	for _, tally := range r.Tallies {
		name := tally.Property
		if !slices.Contains(idle, name) && r.sum(func(t Tally) bool { return t.Property == name }).decided() == 0 {
			idle = append(idle, name)
		}
	}
	return []fact{
		{"features", cmp.Or(join(features, " "), "none")}, {"sizes", sizes}, {"checked to", strings.Join(resolutions, "; ")},
		{"thin", strings.TrimPrefix(join(rare, " ")+underHalf, underHalf)}, {"refused", strings.Join(s.Refused, "; ")}, {"not judged", strings.Join(idle, " ")},
	}
}

func (e Engine) precision() string {
	var parts []string
	for _, dtype := range attn.FloatTypes() {
		if model, ok := e.Precision[dtype]; ok {
			if e.Measured && dtype.Size() < attn.F32.Size() {
				model += " (measured)"
			}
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

func (r *Report) lists(verbose bool) []list {
	var notPassed, faults, traits, unchecked, warnings []string
	for _, c := range r.Cases {
		if verbose && r.storedCasesOnly() && c.Outcome != Pass || c.Required && c.Outcome == Pass && c.Detail != "" {
			notPassed = append(notPassed, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", c.ID, c.Outcome, firstLine(c.Detail)), ": "))
		}
	}
	if verbose {
		unchecked, warnings = r.Unchecked, r.Warnings[min(len(r.Warnings), itemsShown):]
		for _, f := range r.Faults {
			faults = append(faults, fmt.Sprintf("%s (%s): %s", f.Entry, plural(len(f.Cases), "case"), f.Description))
		}
		for _, trait := range r.Traits {
			traits = append(traits, trait.Name+": "+map[bool]string{true: "yes", false: "no"}[trait.Holds])
		}
	}
	var lists []list
	for _, l := range []list{
		{"Cases that did not pass in full", notPassed},
		{"Known faults", faults},
		{"Traits", traits},
		{"Not exercised", unchecked},
		{"More warnings", warnings},
		{"Stale known failures; if that is meant, --write-known-failures updates the list", r.Stale},
		{"Asked for and not judged", r.Unjudged()},
	} {
		items := make([]string, len(l.Items))
		for i, item := range l.Items {
			items[i] = OneLine(item)
		}
		if len(items) > 0 {
			lists = append(lists, list{l.Title, items})
		}
	}
	return lists
}

// conclusion is the verdict and its grounds, on one line.
func (r *Report) conclusion() string {
	total := r.sum(func(Tally) bool { return true })
	grounds := []string{cmp.Or(total.counts(outcomes), "no case ran")}
	if len(r.Stale) > 0 {
		grounds = append(grounds, plural(len(r.Stale), "stale known failure"))
	}
	switch unjudged := r.Unjudged(); {
	case r.Stopped != "":
		grounds = append(grounds, "incomplete: "+firstLine(r.Stopped))
	case r.Verdict() != NoVerdict:
	case len(unjudged) > 0:
		grounds = append(grounds, unjudged[0])
	default:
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
	p.line("      " + p.paint(faint, lines[0]))
	paints := map[status]paint{passed: green, failed: red, known: yellow, skipped: faint}
	for i, row := range t.Rows {
		p.line(p.paint(paints[row.status()], fmt.Sprintf("%-5s", row.status())) + " " + lines[i+1])
	}
	p.line("")
}
