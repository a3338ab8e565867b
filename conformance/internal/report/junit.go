package report

import (
	"encoding/xml"
	"io"
	"strings"
	"time"
)

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Seconds float64    `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes one test suite for each target.
func (r *Report) WriteJUnit(w io.Writer) error {
	var document struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	for _, t := range r.Targets {
		totals := Count(t.Results)
		suite := junitSuite{
			Name: Visible(t.Name), Timestamp: t.Time.Format(time.RFC3339),
			Tests: len(t.Results), Failures: totals.Failed, Errors: totals.Errors, Skipped: totals.Skipped,
		}
		for _, result := range t.Results {
			suite.Cases = append(suite.Cases, result.junit())
		}
		document.Suites = append(document.Suites, suite)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func (r Result) junit() junitCase {
	area, name, _ := strings.Cut(Visible(r.ID), "/")
	c := junitCase{Class: area, Name: name, Seconds: r.Seconds}
	switch r.Verdict {
	case Failed:
		c.Failure = &junitNote{Visible(r.Shows), Visible(r.Explain())}
	case Broken:
		c.Error = &junitNote{Visible(r.Reason), Visible(r.Explain())}
	case Skipped:
		c.Skipped = &junitNote{Message: Visible(r.Reason)}
	case Passed:
	}
	return c
}
