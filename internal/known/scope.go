package known

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/attnconform/attnconform/attn"
	"github.com/attnconform/attnconform/internal/budget"
	"github.com/attnconform/attnconform/internal/report"
)

const scopeWord = "scope"

// scope is what a run held an engine to in one dtype.
type scope struct {
	dtype  attn.DType
	fields fields
}

func (s scope) String() string { return fmt.Sprintf("%s %s %s", scopeWord, s.dtype, s.fields) }

// isOfEngine is false for the scope of stored answers, which is their precision alone.
func (s scope) isOfEngine() bool { return s.get("level") != "" }

func (s scope) key() string { return fmt.Sprint(scopeWord, s.dtype, s.isOfEngine()) }

func (s scope) get(key string) string {
	for _, f := range s.fields {
		if f.key == key {
			return f.value
		}
	}
	return ""
}

var limits = []string{"length_multiple", "max_length", "max_head_size", "max_heads", "max_batch"}

// scopeOf reads a report's scope, and reports whether it has one in that dtype.
func scopeOf(r *report.Report, dtype attn.DType) (scope, bool) {
	if r.Scope == nil {
		return scope{}, false
	}
	reach, found := r.Scope.Reach[dtype]
	e := r.Engine
	if precision, tested := e.Precision[dtype]; r.Scope.Reach == nil { // stored answers have no engine
		return scope{dtype, fields{{"precision", precision}}}, tested
	}
	reach.Features = slices.DeleteFunc(slices.Clone(reach.Features), func(f attn.Feature) bool {
		return isComplete(r) && r.Scope.Usage[f].Cases > 0 && r.Scope.Usage[f].Judged == 0
	})
	s := scope{dtype, fields{
		{"level", string(e.Level)}, {"layout", string(e.Layout)}, {"align", e.Align.Value}, {"empty_rows", e.EmptyRows.Value},
		{"precision", e.Precision[dtype]},
		{"features", joined(reach.Features, ",")}, {"promises", joined(reach.Promises, ",")}, {"head_sizes", joined(reach.HeadSizes, ",")},
	}}
	var sets []string
	for _, set := range reach.Exclusive {
		sets = append(sets, joined(set, "+"))
	}
	slices.Sort(sets)
	s.fields = append(s.fields, field{"exclusive", joined(slices.Compact(sets), ",")})
	for _, name := range limits {
		if limit := reach.Limits[name]; limit > 0 {
			s.fields = append(s.fields, field{name, strconv.Itoa(limit)})
		}
	}
	// The fixed core holds the largest cases. A quick run has one long row of it.
	switch largest := r.Scope.Largest; {
	case !isComplete(r):
	case r.Effort != "quick":
		s.fields = append(s.fields, field{"judged", Conditions{"Lq": largest.Lq, "Lk": largest.Lk}.String()})
	case slices.Contains(reach.Features, attn.CrossLength):
		s.fields = append(s.fields, field{"judged", Conditions{"Lk": min(largest.Lk, quickLength)}.String()})
	}
	return s, found
}

const quickLength = 4096

// isComplete reports whether a run had cases of every property.
func isComplete(r *report.Report) bool {
	return r.Effort != "" && len(r.Selection) == 0 && r.IsWhole() && r.Stopped == ""
}

func parseScope(words []string) (scope, error) {
	if len(words) == 0 || !attn.DType(words[0]).IsFloat() {
		return scope{}, fmt.Errorf("a scope starts with its dtype, as in %q", "scope f32")
	}
	s := scope{dtype: attn.DType(words[0])}
	keys := append([]string{"level", "layout", "align", "empty_rows", "precision", "features", "promises", "head_sizes", "exclusive", "judged"}, limits...)
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if !slices.Contains(keys, key) {
			return s, fmt.Errorf("%q is none of %s", key, strings.Join(keys, ", "))
		}
		s.fields = append(s.fields, field{key, value})
	}
	return s, nil
}

// lostIn lists the ways in which a run checks less than this scope.
func (s scope) lostIn(run scope) (lost []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			lost = append(lost, fmt.Sprintf(format, args...))
		}
	}
	missing := func(from, in scope, key string) []string {
		return slices.DeleteFunc(commaList(from.get(key)), func(item string) bool { return slices.Contains(commaList(in.get(key)), item) })
	}
	for _, key := range []string{"level", "layout", "align", "empty_rows"} {
		was, is := s.get(key), run.get(key)
		note(was != is && was != "" && was != string(attn.EmptyUndefined) && is != "either", "%s is %q, and was %s", key, is, was)
	}
	was, wasErr := budget.Parse(s.get("precision"), s.dtype)
	is, isErr := budget.Parse(run.get("precision"), s.dtype)
	note(wasErr != nil || isErr != nil || !was.Allows(is), "precision %s allows more than %s", run.get("precision"), s.get("precision"))

	gone := slices.Concat(missing(s, run, "features"), missing(s, run, "promises"))
	note(len(gone) > 0, "it no longer checks %s", joined(gone, ", "))
	for _, set := range missing(run, s, "exclusive") {
		wasTaken := !slices.ContainsFunc(strings.Split(set, "+"), func(f string) bool { return !slices.Contains(commaList(s.get("features")), f) })
		note(wasTaken, "it no longer checks %s", strings.ReplaceAll(set, "+", " with "))
	}
	sizes := run.get("head_sizes")
	note(sizes != "" && (s.get("head_sizes") == "" || len(missing(s, run, "head_sizes")) > 0), "it checks only the head sizes %s", sizes)
	for _, name := range limits {
		was, _ := strconv.Atoi(s.get(name)) // absent is 0, no limit
		is, _ := strconv.Atoi(run.get(name))
		tighter := was == 0 || is < was
		if name == "length_multiple" {
			tighter = is > 0 && max(was, 1)%is != 0
		}
		note(is > 0 && tighter, "%s is now %d", name, is)
	}
	wasJudged, _ := parseConditions(s.get("judged"))
	isJudged, _ := parseConditions(run.get("judged"))
	for _, size := range slices.Sorted(maps.Keys(isJudged)) {
		note(isJudged[size] < wasJudged[size] && isJudged[size] != quickLength, "the largest %s judged is %d, and was %d", size, isJudged[size], wasJudged[size])
	}
	return lost
}

func joined[T any](items []T, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, separator)
}
