package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/attnconform/attnconform/attn"
)

// Scope is what a run had to judge, and what it did.
type Scope struct {
	Reach map[attn.DType]Reach `json:"reach,omitempty"`
	// Refused names what a probe found that the engine does not take.
	Refused []string `json:"refused,omitempty"`

	// There is no pass unless a case of each of these was judged.
	RequiredDTypes   []attn.DType   `json:"required_dtypes,omitempty"`
	RequiredFeatures []attn.Feature `json:"required_features,omitempty"`
	// Declared features must not be declined wholesale, even by a part of the suite.
	Declared []attn.Feature `json:"declared,omitempty"`

	Usage      map[attn.Feature]Usage    `json:"usage"`
	Largest    attn.Dims                 `json:"largest"`              // each size at its largest, among the judged cases
	MostKeys   int                       `json:"most_keys"`            // that one judged row saw
	Resolution map[attn.DType]Resolution `json:"resolution,omitempty"` // the coarsest that was gauged
	TooSlow    string                    `json:"too_slow,omitempty"`
}

// Reach is what an engine takes in one dtype.
type Reach struct {
	Features  []attn.Feature   `json:"features"`
	Exclusive [][]attn.Feature `json:"exclusive,omitempty"`
	HeadSizes []int            `json:"head_sizes,omitempty"`
	Limits    map[string]int   `json:"limits,omitempty"`
	Promises  []string         `json:"promises,omitempty"`
}

// Resolution is about the least error that would have failed a row of so many keys, as a
// fraction of the row.
type Resolution struct {
	Fraction float64 `json:"fraction"`
	Keys     int     `json:"keys"`
}

// Usage counts the cases that had a feature.
type Usage struct {
	Cases  int `json:"cases"`
	Judged int `json:"judged"`
}

// Add takes in what other cases covered.
func (s *Scope) Add(other *Scope) {
	if s.Usage == nil {
		s.Usage = map[attn.Feature]Usage{}
	}
	for f, u := range other.Usage {
		s.Usage[f] = Usage{s.Usage[f].Cases + u.Cases, s.Usage[f].Judged + u.Judged}
	}
	for dtype, r := range other.Resolution {
		if r.Fraction > s.Resolution[dtype].Fraction {
			s.Resolution = maps.Collect(maps.All(s.Resolution)) // a merged report starts with a shard's
			s.Resolution[dtype] = r
		}
	}
	a, b := s.Largest, other.Largest
	s.Largest = attn.Dims{
		B: max(a.B, b.B), Hq: max(a.Hq, b.Hq), Hkv: max(a.Hkv, b.Hkv), Lq: max(a.Lq, b.Lq), Lk: max(a.Lk, b.Lk), D: max(a.D, b.D), Dv: max(a.Dv, b.Dv),
	}
	s.MostKeys, s.TooSlow = max(s.MostKeys, other.MostKeys), max(s.TooSlow, other.TooSlow)
}

// IsWhole reports whether the report is of a whole run, and not of one shard among several.
func (r *Report) IsWhole() bool { return r.Shard.Count <= 1 }

// Part of a run may meet only a few cases of one kind, and so few say nothing of the rest.
const enoughCases = 8

// Unjudged lists what was asked for and not judged, each with its reason or remedy.
func (r *Report) Unjudged() []string {
	gaps := r.unjudgedCases()
	s := r.Scope
	if s == nil || r.Stopped != "" && s.TooSlow == "" {
		return gaps
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			gaps = append(gaps, OneLine(fmt.Sprintf(format, args...)))
		}
	}
	if note(s.TooSlow != "", "%s", s.TooSlow); r.Stopped != "" || slices.ContainsFunc(r.Cases, func(c Case) bool { return c.Required }) {
		return gaps
	}
	missed := func(required bool, tried, judged int) bool {
		return judged == 0 && (required && r.IsWhole() || tried >= enoughCases)
	}
	for _, dtype := range attn.FloatTypes() {
		t := r.sum(func(t Tally) bool { return t.DType == dtype })
		note(missed(slices.Contains(s.RequiredDTypes, dtype), t.tried(), t.decided()), "no %s case was judged%s; leave it out of --dtype or the declaration",
			dtype, r.example(func(c Case) bool { return c.DType == dtype }))
	}
	total := r.sum(func(Tally) bool { return true })
	for _, f := range s.Declared {
		u := s.Usage[f]
		note(total.decided() > 0 && missed(slices.Contains(s.RequiredFeatures, f), u.Cases, u.Judged),
			"the engine declares %s, and no case with it and two keys was judged; serve it, or list it under unsupported", f)
	}
	for _, property := range r.Selection {
		t := r.sum(func(t Tally) bool { return t.Property == property })
		note(missed(true, t.tried(), t.decided()), "no case of the property %s was judged%s; leave it out of --property", property, r.whyNot(property))
	}
	enough := r.IsWhole() || total.tried() >= enoughCases
	note(enough && 2*total.Outcomes[Declined] > total.tried(), "the engine declined %d of %d cases%s; declare its limits, so that cases are fitted to them",
		total.Outcomes[Declined], total.tried(), r.example(func(c Case) bool { return c.Outcome == Declined }))
	note(enough && s.MostKeys == 1, "no row had two keys, so the softmax went unchecked; let the engine take longer rows")
	return gaps
}

func (r *Report) unjudgedCases() (gaps []string) {
	for _, c := range r.Cases {
		if c.Required && !c.Outcome.isDecided() {
			gaps = append(gaps, OneLine(fmt.Sprintf("%s: %s: %s", c.ID, c.Outcome, firstLine(c.Detail))))
		}
	}
	return gaps
}

func (o Outcome) isDecided() bool { return o == Pass || o == Fail || o == Known }

func (r *Report) sum(chosen func(Tally) bool) (total Tally) {
	for _, tally := range r.Tallies {
		if chosen(tally) {
			total.add(tally)
		}
	}
	return total
}

// example quotes why one of the chosen cases went unjudged. It takes the first in order of
// ID, as merged shards do.
func (r *Report) example(chosen func(Case) bool) string {
	var first *Case
	for i, c := range r.Cases {
		if chosen(c) && c.Detail != "" && (first == nil || c.ID < first.ID) {
			first = &r.Cases[i]
		}
	}
	if first == nil {
		return ""
	}
	return fmt.Sprintf(" (%s: %.120s)", first.Summary, firstLine(first.Detail))
}

func (r *Report) whyNot(property string) string {
	if example := r.example(func(c Case) bool { return c.Property == property }); example != "" {
		return example
	}
	return " (it needs a feature, a level or a promise that the engine lacks)"
}
