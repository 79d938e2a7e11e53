package report

import (
	"cmp"
	"encoding/xml"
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

// JUnit is the report as JUnit XML, with a suite for each property. A case that
// neither passed nor failed is skipped. The XML is red whenever the run is.
func (r *Report) JUnit() ([]byte, error) {
	document := junitDocument{Name: r.title()}
	groups := map[string]string{}
	for _, f := range r.Failures {
		text := f.Text()
		for _, id := range f.Cases {
			groups[id] = text
		}
	}
	for _, c := range r.Cases {
		test := junitCase{Class: c.Property + "." + string(c.DType), Name: oneLine(c.ID)}
		switch c.Outcome {
		case Pass:
		case Fail:
			test.Failure = &junitNote{firstLine(cmp.Or(c.Detail, c.Kind)), c.Kind, Harmless(c.Summary+"\n"+c.Detail+"\n\n") + groups[c.ID]}
		default:
			test.Skipped = &junitNote{Message: strings.TrimSuffix(string(c.Outcome)+": "+firstLine(c.Detail), ": ")}
		}
		document.add(c.Property, test)
	}
	const suite = "conform"
	for _, entry := range r.Stale {
		document.add(suite, junitCase{Class: suite, Name: oneLine(entry), Failure: &junitNote{Message: "stale known failure", Type: "stale"}})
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
