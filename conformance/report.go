package conformance

import (
	"encoding/xml"
	"io"
	"strconv"
)

// Outcome is how a case ended.
type Outcome string

// The outcomes.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	Skip Outcome = "skip"
)

// Result is one case on one device.
type Result struct {
	Name string `json:"name"`
	// Device is the ID of the device under test, such as cuda:0.
	Device  string  `json:"device"`
	Outcome Outcome `json:"result"`
	// Detail is for a person: the rule that broke, the reason for a skip, or what
	// a case that passed left out for want of devices or memory.
	Detail string `json:"detail"`
	// Output is the lines behind a failure, if there are any: the stack of a panic, or
	// what the plugin last printed before a fatal error or a timeout. Detail has the gist.
	Output  string  `json:"output,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Report is the results of a run, in the order that they ran.
type Report struct {
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	Skipped int      `json:"skipped"`
	Cases   []Result `json:"cases"`
}

func (r *Report) add(result Result) {
	r.Cases = append(r.Cases, result)
	switch result.Outcome {
	case Pass:
		r.Passed++
	case Fail:
		r.Failed++
	case Skip:
		r.Skipped++
	}
}

// OK reports whether something passed and nothing failed.
func (r *Report) OK() bool { return r.Passed > 0 && r.Failed == 0 }

// junitCounts and the types below follow junit-10.xsd, which Jenkins' xUnit plugin validates against.
// It requires errors on a suite, and allows skipped only there.
type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"` // always 0: whatever goes wrong in a case is a failure
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	// Output says what a case that passed left out.
	Output string `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a suite for each device.
func (r *Report) WriteJUnit(w io.Writer) error {
	doc := junitSuites{junitCounts: junitCounts{Tests: len(r.Cases), Failures: r.Failed}}
	for i, result := range r.Cases {
		if i == 0 || r.Cases[i-1].Device != result.Device {
			doc.Suites = append(doc.Suites, junitSuite{Name: result.Device})
		}
		suite := &doc.Suites[len(doc.Suites)-1]
		c := junitCase{Name: result.Name, Class: result.Device, Seconds: strconv.FormatFloat(result.Seconds, 'f', 3, 64)}
		switch result.Outcome {
		case Pass:
			c.Output = result.Detail
		case Fail:
			c.Failure = &junitMessage{result.Detail, result.Output}
			suite.Failures++
		case Skip:
			c.Skipped = &junitMessage{Message: result.Detail}
			suite.Skipped++
		}
		suite.Tests++
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(doc, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
