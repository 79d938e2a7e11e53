package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// JSON is the report in the form of docs/report-schema.md.
func (r *Report) JSON() ([]byte, error) {
	document := struct {
		Verdict  string   `json:"verdict"`
		Unjudged []string `json:"unjudged,omitempty"`
		Report
	}{r.Verdict().String(), slices.Sorted(slices.Values(r.Unjudged())), *r}
	document.Schema = SchemaVersion
	document.Engine.Features = nonNil(r.Engine.Features)
	document.Tallies, document.Cases, document.Failures = nonNil(r.Tallies), nonNil(r.Cases), nonNil(r.Failures)
	// Sorted, so that merged shards give the same bytes as a whole run.
	rank := func(t Tally) int {
		return slices.IndexFunc(r.Tallies, func(first Tally) bool { return first.Property == t.Property })
	}
	slices.SortFunc(document.Tallies, func(a, b Tally) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.DType, b.DType)) })
	slices.SortStableFunc(document.Cases, func(a, b Case) int { return strings.Compare(a.ID, b.ID) })
	data, err := json.MarshalIndent(document, "", "  ")
	return append(data, '\n'), err
}

// nonNil copies a list so that it is written as [], never as null.
func nonNil[T any](list []T) []T { return append([]T{}, list...) }

// ParseJSON reads what [Report.JSON] wrote.
func ParseJSON(data []byte) (*Report, error) {
	var version struct{ Schema int }
	if err := json.Unmarshal(data, &version); err != nil {
		return nil, fmt.Errorf("not a JSON report of conform: %w", err)
	}
	if version.Schema != SchemaVersion && version.Schema != 0 {
		return nil, fmt.Errorf("the report has schema %d, and this conform reads schema %d", version.Schema, SchemaVersion)
	}
	var r Report
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("the report is damaged: %w", err)
	}
	if r.Schema == 0 || r.Tallies == nil {
		return nil, errors.New("not a JSON report of conform: it has no schema or no tallies")
	}
	return &r, nil
}
