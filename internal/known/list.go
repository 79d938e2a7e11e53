// Package known reads, audits and updates lists of known failures. docs/ci.md gives the format.
package known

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

// List holds the faults and the cases that are expected to fail, and the scope of the
// run that found them.
type List struct {
	lines []line
	cases map[string]bool
}

// line is one line of the file. At most one of fault, scope, id and err is set.
type line struct {
	text           string
	entry, comment string

	fault    *Fault
	scope    *scope
	id, kind string // of a single case
	err      error
}

var (
	caseLine    = regexp.MustCompile(`^([^/\s]+/([^/]+)/.+?):([\w-]+)\s*(#.*)?$`)
	errNotAList = errors.New("not a known-failures list")
)

// Parse reads one entry a line. # starts a comment. A line that is no entry is kept, to be
// reported, unless there is nothing else.
func Parse(data []byte) (*List, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || slices.Contains(data, 0) {
		return nil, fmt.Errorf("%w: it is not UTF-8 text", errNotAList)
	}
	k, hasEntry := &List{cases: map[string]bool{}}, false
	for text := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		l := parseLine(strings.TrimSuffix(text, "\n"))
		if k.lines = append(k.lines, l); l.id != "" {
			k.cases[l.entry] = true
		}
		hasEntry = hasEntry || l.entry != "" && l.err == nil || strings.HasPrefix(l.comment, heading)
	}
	if err := k.Check(); !hasEntry && err != nil {
		return nil, err
	}
	return k, nil
}

func parseLine(text string) line {
	l := line{text: text}
	entry, comment, commented := strings.Cut(text, "#")
	if l.entry = strings.TrimSpace(entry); commented {
		l.comment = "#" + comment
	}
	words, match := strings.Fields(entry), caseLine.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case len(words) == 0:
	case words[0] == faultWord:
		if fault, err := parseFault(words[1:]); err != nil {
			l.err = err
		} else {
			l.fault = &fault
		}
	case words[0] == scopeWord:
		if s, err := parseScope(words[1:]); err != nil {
			l.err = err
		} else {
			l.scope = &s
		}
	case match != nil && attn.DType(match[2]).IsFloat(): // a file's name may hold a #
		l.id, l.kind, l.entry, l.comment = match[1], match[3], match[1]+":"+match[3], match[4]
	default:
		l.err = errors.New("an entry is a fault, a scope, or property/dtype/name:kind")
	}
	return l
}

// Check reports the first line that is no entry.
func (k *List) Check() error {
	for i, l := range k.lines {
		if l.err != nil {
			return fmt.Errorf("%w: line %d is %.60q: %w", errNotAList, i+1, l.entry, l.err)
		}
	}
	return nil
}

// Has reports whether a case, given as its ID + ":" + its kind, is on the list.
func (k *List) Has(entry string) bool { return k.cases[entry] }

// Faults lists the faults.
func (k *List) Faults() (faults []Fault) {
	for _, l := range k.lines {
		if l.fault != nil {
			faults = append(faults, *l.fault)
		}
	}
	return faults
}
