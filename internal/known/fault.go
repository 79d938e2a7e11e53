package known

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/diagnose"
	"github.com/attnconform/attnconform/internal/judge"
)

// Conditions give the least that a case has of each measure, such as Lk. A feature counts 1.
type Conditions map[string]int

// The measures besides features and sizes.
const (
	Score            = "score" // the largest magnitude of a row's top score
	NonPositiveScale = "non_positive_scale"
	EmptyRow         = "empty_row"
	NonFiniteInput   = "non_finite_input"
)

// Sizes names the sizes of a problem.
func Sizes(d attn.Dims) Conditions {
	return Conditions{"B": d.B, "H": d.Hq, "Lq": d.Lq, "Lk": d.Lk, "D": d.D, "Dv": d.Dv}
}

func isSize(measure string) bool {
	_, found := Sizes(attn.Dims{})[measure]
	return found
}

// MetBy reports whether a case has all that the conditions ask.
func (c Conditions) MetBy(other Conditions) bool {
	for measure, least := range c {
		if other[measure] < least {
			return false
		}
	}
	return true
}

func (c Conditions) String() string {
	var words []string
	for _, measure := range slices.Sorted(maps.Keys(c)) {
		if c[measure] > 1 {
			words = append(words, measure+">="+strconv.Itoa(c[measure]))
		} else if c[measure] == 1 && !isSize(measure) {
			words = append(words, measure)
		}
	}
	return strings.Join(words, ",")
}

func parseConditions(text string) (Conditions, error) {
	c := Conditions{}
	for _, word := range commaList(text) {
		measure, number, bounded := strings.Cut(word, ">=")
		least, err := strconv.Atoi(number)
		if !bounded {
			least, err = 1, nil
		}
		if err != nil || !isSize(measure) && !slices.Contains(attn.AllFeatures(), attn.Feature(measure)) &&
			!slices.Contains([]string{Score, EmptyRow, NonPositiveScale, NonFiniteInput}, measure) {
			return nil, fmt.Errorf("%q is no feature, and no size such as Lk>=129", word)
		}
		c[measure] = least
	}
	return c, nil
}

// Fault describes a failure by what its smallest case showed, which no seed changes.
type Fault struct {
	DType attn.DType
	Kind  string
	Cause string // empty where there is no diagnosis
	Needs Conditions
	// Outputs are those that are wrong, if out is right.
	Outputs []string

	// Example is the case that showed it, as property/name, and Seed the seed that draws it.
	// Every run includes that case, so a fault that is not found has been fixed.
	Example string
	Seed    uint64
}

// ExampleID is the ID of the example's case.
func (f Fault) ExampleID() string { return strings.Replace(f.Example, "/", "/"+string(f.DType)+"/", 1) }

// Property is the property that holds the example.
func (f Fault) Property() string {
	property, _, _ := strings.Cut(f.Example, "/")
	return property
}

// MayExplain reports whether a failed case, before it is shrunk, could be this fault.
func (f Fault) MayExplain(dtype attn.DType, kind string, has Conditions) bool {
	return f.DType == dtype && f.Kind == kind && f.Needs.MetBy(has)
}

// Is reports whether a fault that was found is this one.
func (f Fault) Is(found Fault) bool {
	named := func(f Fault) bool { return f.Cause != "" && !diagnose.IsSymptom(f.Cause) }
	switch differ := f.Cause != "" && found.Cause != f.Cause; {
	case f.DType != found.DType, f.Outputs != nil && (found.Outputs == nil || slices.ContainsFunc(found.Outputs, func(o string) bool { return !slices.Contains(f.Outputs, o) })):
		return false
	case named(f) && !differ: // one cause shows in several ways, and most clearly at large scores
		needs := maps.Clone(f.Needs)
		delete(needs, Score)
		return needs.MetBy(found.Needs)
	case differ && f.Example == found.Example: // the same case gives the same diagnosis
		return false
	case differ && (named(f) && named(found) || found.Cause != "" && f.Kind == judge.WrongEmptyRow):
		return false
	}
	return f.MayExplain(found.DType, found.Kind, found.Needs) && (f.Kind == judge.WrongEmptyRow || f.needsAsMuchAs(found))
}

// needsAsMuchAs reports whether shrinking took the found case about as far down as this
// fault's. One that stops well short of that fails for another reason.
func (f Fault) needsAsMuchAs(found Fault) bool {
	for measure, n := range found.Needs {
		switch {
		case measure == Score, measure == EmptyRow:
		case measure == "Lq" || measure == "Lk": // a length can stop a tile short
			if n > 2*max(f.Needs[measure], 8) {
				return false
			}
		case isSize(measure):
			if n > f.Needs[measure]+8 {
				return false
			}
		case f.Needs[measure] == 0:
			return false
		}
	}
	return true
}

const faultWord = "fault"

// String is the fault's line in a list.
func (f Fault) String() string {
	line := fields{{"cause", f.Cause}, {"outputs", joined(f.Outputs, ",")}, {"needs", f.Needs.String()}, {"example", f.Example}}
	if f.Seed != 0 {
		line = append(line, field{"seed", strconv.FormatUint(f.Seed, 10)})
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s", faultWord, f.DType, f.Kind, line))
}

// parseFault reads the words after "fault".
func parseFault(words []string) (f Fault, err error) {
	if len(words) < 2 || !attn.DType(words[0]).IsFloat() || strings.Contains(words[1], "=") {
		return f, fmt.Errorf("a fault starts with its dtype and kind, as in %q", "fault f32 value")
	}
	f.DType, f.Kind = attn.DType(words[0]), words[1]
	for _, word := range words[2:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "cause":
			f.Cause = value
		case "outputs":
			f.Outputs = commaList(value)
		case "needs":
			f.Needs, err = parseConditions(value)
		case "example":
			f.Example = value
		case "seed":
			f.Seed, err = strconv.ParseUint(value, 10, 64)
		default:
			err = fmt.Errorf("%q is none of cause=, outputs=, needs=, example= and seed=", word)
		}
		if err != nil {
			return f, err
		}
	}
	return f, nil
}

type field struct{ key, value string }

// fields are the key=value words of a line. Empty ones are left out.
type fields []field

func (all fields) String() string {
	var words []string
	for _, f := range all {
		if f.value != "" {
			words = append(words, f.key+"="+f.value)
		}
	}
	return strings.Join(words, " ")
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}
