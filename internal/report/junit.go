package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitDocument struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// GitLab refuses a file over 30 MB, and others slow down long before that.
const maxJUnitSize = 8 << 20

// JUnit is the report as JUnit XML, with a suite for each property. A case that
// neither passed nor failed is skipped. The XML is red whenever the run is.
// A run too large to list has one test for the cases of each property, dtype and outcome.
func (r *Report) JUnit() ([]byte, error) {
	data, err := r.junit(r.Cases, nil)
	if len(data) > maxJUnitSize {
		return r.junit(fold(r.Cases))
	}
	return data, err
}

// fold keeps the first case of each property, dtype and outcome, under a name that counts the rest.
func fold(cases []Case) (firsts []Case, names map[string]string) {
	counts := map[[3]string]int{}
	key := func(c Case) [3]string { return [3]string{c.Property, string(c.DType), string(c.Outcome)} }
	for _, c := range cases {
		if counts[key(c)]++; counts[key(c)] == 1 {
			firsts = append(firsts, c)
		}
	}
	names = map[string]string{}
	for _, c := range firsts {
		names[c.ID] = fmt.Sprintf("%s and %d more", c.ID, counts[key(c)]-1)
	}
	return firsts, names
}

func (r *Report) junit(cases []Case, names map[string]string) ([]byte, error) {
	document := junitDocument{Name: r.Title()}
	groups, shownAt := map[string]*Failure{}, map[*Failure]string{}
	for i, f := range r.Failures {
		for _, id := range f.Cases {
			groups[id] = &r.Failures[i]
		}
	}
	for _, c := range cases {
		test := junitCase{Class: c.Property + "." + string(c.DType), Name: OneLine(cmp.Or(names[c.ID], c.ID))}
		message := fmt.Sprintf("%.200s", firstLine(c.Detail))
		switch f := groups[c.ID]; {
		case c.Outcome == Pass:
		case c.Outcome != Fail:
			test.Skipped = &junitNote{Message: strings.TrimSuffix(string(c.Outcome)+": "+message, ": ")}
		case f == nil:
			test.Failure = &junitNote{cmp.Or(message, c.Kind), c.Kind, OneLine(c.Summary)}
		case shownAt[f] == "":
			test.Failure, shownAt[f] = &junitNote{cmp.Or(message, c.Kind), c.Kind, fmt.Sprintf("%s\n\n%.8000s", OneLine(c.Summary), f.Text())}, test.Name
		default:
			test.Failure = &junitNote{cmp.Or(message, c.Kind), c.Kind, OneLine(c.Summary) + "; explained under " + shownAt[f]}
		}
		document.add(c.Property, test)
	}
	const suite = "conform"
	for _, entry := range r.Stale {
		document.add(suite, junitCase{Class: suite, Name: OneLine(entry), Failure: &junitNote{Message: "stale known failure", Type: "stale"}})
	}
	switch verdict := r.Verdict(); {
	case verdict == NoVerdict, r.Stopped != "", verdict == Fails && document.Failures == 0:
		document.add(suite, junitCase{Class: suite, Name: "verdict", Error: &junitNote{Message: r.conclusion()}})
	case document.Tests == 0: // a fuzz run lists only the cases that failed
		document.add(suite, junitCase{Class: suite, Name: "verdict"})
	}
	data, err := xml.MarshalIndent(document, "", "  ")
	return []byte(xml.Header + string(data) + "\n"), err
}

func (d *junitDocument) add(suiteName string, test junitCase) {
	suite := d.suite(suiteName)
	suite.Cases = append(suite.Cases, test)
	for _, counts := range []*junitCounts{&d.junitCounts, &suite.junitCounts} {
		counts.Tests++
		switch {
		case test.Failure != nil:
			counts.Failures++
		case test.Error != nil:
			counts.Errors++
		case test.Skipped != nil:
			counts.Skipped++
		}
	}
}

func (d *junitDocument) suite(name string) *junitSuite {
	for _, suite := range d.Suites {
		if suite.Name == name {
			return suite
		}
	}
	d.Suites = append(d.Suites, &junitSuite{Name: name})
	return d.Suites[len(d.Suites)-1]
}
