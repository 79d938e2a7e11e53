package report

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/attnconform/attnconform/attn"
)

// KnownFailures is a list of the cases that are expected to fail, and how. It has
// no patterns, so that a known fault cannot hide a new one.
type KnownFailures struct {
	lines  []knownLine
	listed map[string]bool
}

type knownLine struct {
	text  string
	entry string // empty on a comment or a blank line
}

var (
	entryLine = regexp.MustCompile(`^(.*?:[\w-]+)\s*(#.*)?$`)
	entryForm = regexp.MustCompile(`^(([^/]+)/([^/]+)/.+):[\w-]+$`)
)

// ParseKnownFailures reads one entry a line. # starts a comment.
func ParseKnownFailures(data []byte) (*KnownFailures, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || slices.Contains(data, 0) {
		return nil, errors.New("not a known-failures list: it is not UTF-8 text")
	}
	k := &KnownFailures{listed: map[string]bool{}}
	for text := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		line := knownLine{strings.TrimSuffix(text, "\n"), strings.TrimSpace(text)}
		if strings.HasPrefix(line.entry, "#") {
			line.entry = ""
		} else if match := entryLine.FindStringSubmatch(line.entry); match != nil {
			line.entry = match[1]
		}
		k.lines = append(k.lines, line)
		k.listed[line.entry] = true
	}
	return k, nil
}

// Has reports whether an entry, a case's ID + ":" + its Kind, is on the list.
func (k *KnownFailures) Has(entry string) bool { return k.listed[entry] }

// Scope is what the list must know of a run beyond its report.
type Scope struct {
	Properties []string // all that exist, selected or not
	Partial    bool     // the run was never meant to reach every case of its properties
}

// Audit records in the report the entries that no longer earn their place.
func (k *KnownFailures) Audit(r *Report, scope Scope) {
	reasons := k.stale(r, scope)
	for _, line := range k.lines {
		if reason, ok := reasons[line.entry]; ok {
			r.Stale = append(r.Stale, fmt.Sprintf("%s (%s)", line.entry, reason))
			delete(reasons, line.entry)
		}
	}
}

// stale maps each stale entry to the reason. An entry that the run had no
// chance to reach is not stale.
func (k *KnownFailures) stale(r *Report, scope Scope) map[string]string {
	ran := make(map[string]Case, len(r.Cases))
	for _, c := range r.Cases {
		ran[c.ID] = c
	}
	reasons := map[string]string{}
	for entry := range k.listed {
		parts := entryForm.FindStringSubmatch(entry)
		if parts == nil {
			if entry != "" {
				reasons[entry] = "matches nothing: an entry is property/dtype/name:kind"
			}
			continue
		}
		id, property, dtype := parts[1], parts[2], attn.DType(parts[3])
		c, didRun := ran[id]
		switch selected := r.selected(property, dtype); {
		case didRun && selected && c.change(entry) != "":
			reasons[entry] = c.change(entry)
		case didRun, r.Stopped != "", !r.Shard.Has(id):
		case !slices.Contains(scope.Properties, property), !dtype.IsFloat():
			reasons[entry] = "matches nothing"
		case selected && !scope.Partial:
			reasons[entry] = "matches nothing at this seed and effort"
		}
	}
	return reasons
}

// change says how a case has moved on from its entry, if it has.
func (c Case) change(entry string) string {
	switch {
	case c.Outcome == Pass:
		return "now passes"
	case c.Outcome != Known && c.Outcome != Fail:
		return "is now " + string(c.Outcome)
	case c.entry() != entry:
		return "now fails as " + c.Kind
	}
	return ""
}

func (c Case) entry() string { return c.ID + ":" + c.Kind }

func (r *Report) selected(property string, dtype attn.DType) bool {
	_, hasDType := r.Engine.Precision[dtype]
	return hasDType && slices.ContainsFunc(r.Tallies, func(t Tally) bool { return t.Property == property })
}

// Update returns the list's text with the run's failures added and its stale entries
// dropped. Comments stay, and so do entries that the run did not reach.
func (k *KnownFailures) Update(r *Report, scope Scope) []byte {
	var text strings.Builder
	if len(k.lines) == 0 {
		fmt.Fprintf(&text, "# Known failures of %s, for conform's --known-failures.\n", r.title())
	}
	stale := k.stale(r, scope)
	for _, line := range k.lines {
		if stale[line.entry] == "" || !entryForm.MatchString(line.entry) {
			text.WriteString(line.text + "\n")
		}
	}
	var added []string
	for _, c := range r.Cases {
		if (c.Outcome == Fail || c.Outcome == Known) && !k.Has(c.entry()) {
			added = append(added, strings.TrimSuffix(oneLine(c.entry()+"  # "+c.Summary), "  #")+"\n")
		}
	}
	slices.Sort(added)
	return []byte(text.String() + strings.Join(added, ""))
}
