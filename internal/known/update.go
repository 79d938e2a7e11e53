package known

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/report"
)

const heading = "# Known failures of"

// A case's comment that only gives its shapes was written by conform, and goes with the case.
var caseSummary = regexp.MustCompile(`^# (B=\d+ H=\d+|\w+\[\d)[\w=.,+\[\] -]*$`)

// Update returns the list's text after a run that accepted every failure. It has the run's
// scope and faults, and no stale entry. Comments stay, and so do entries that the run did
// not reach. A case keeps a line of its own only if it is one of the user's files.
func (k *List) Update(r Run) []byte {
	var text []string
	if len(k.lines) == 0 {
		text = append(text, fmt.Sprintf("%s %s, for conform's --known-failures.", heading, r.Title()))
	}
	additions := r.entries()
	// write puts an addition where the line that it replaces stood.
	write := func(key, comment string) bool {
		i := slices.IndexFunc(additions, func(a addition) bool { return a.key == key })
		if i >= 0 {
			text = append(text, additions[i].with(comment))
			additions = slices.Delete(additions, i, i+1)
		}
		return i >= 0
	}
	for _, l := range k.lines {
		if l.id != "" && caseSummary.MatchString(l.comment) {
			l.comment = ""
		}
		key, reached := r.successor(l)
		switch {
		case write(key, l.comment):
		case !reached && (r.outdates(l) == "" || l.err != nil):
			text = append(text, l.text)
		case l.comment != "" && !strings.HasPrefix(l.comment, ownComment):
			text = append(text, l.comment)
		}
	}
	for _, a := range additions {
		text = append(text, a.with(""))
	}
	return []byte(strings.Join(text, "\n") + "\n")
}

// ownComment starts the comment that conform writes beside a fault, and drops with it.
const ownComment = "# conform: "

// addition is an entry that a run calls for.
type addition struct{ key, entry, comment string }

func (a addition) with(comment string) string {
	if comment == "" {
		comment = a.comment
	}
	return strings.TrimSpace(a.entry + "  " + comment)
}

func (r *Run) entries() (all []addition) {
	for _, dtype := range attn.FloatTypes() {
		if s, ran := scopeOf(r.Report, dtype); ran && r.Stopped == "" {
			all = append(all, addition{key: s.key(), entry: s.String()})
		}
	}
	first := len(all)
	for _, f := range r.Faults {
		all = append(all, addition{f.Entry, f.Entry, ownComment + report.OneLine(f.Description)})
	}
	for _, c := range r.Cases {
		if entry := report.OneLine(c.ID + ":" + c.Kind); c.Required && (c.Outcome == report.Fail || c.Outcome == report.Known) {
			all = append(all, addition{entry, entry, "# " + report.OneLine(c.Summary)})
		}
	}
	slices.SortFunc(all[first:], func(a, b addition) int { return strings.Compare(a.entry, b.entry) })
	return all
}

// successor gives the key of the addition that stands for a line, if the run reached it.
func (r *Run) successor(l line) (key string, reached bool) {
	switch {
	case l.fault != nil:
		return l.fault.String(), false
	case l.scope != nil:
		return l.scope.key(), false
	case l.id != "":
		for _, f := range r.Faults {
			if slices.Contains(f.Cases, l.id) {
				return f.Entry, true
			}
		}
	}
	return l.entry, false
}
