package runners

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/coderunner/code-runner/internal/text"
)

// ReadJUnit reads the JUnit XML files, among those that a command wrote, that match a glob.
func ReadJUnit(written fs.FS, glob string) Report {
	report := readJUnitFiles(written, glob, time.Time{})
	report.Runner, report.Required = "JUnit XML", true
	if !report.seen && report.Fault == "" {
		report.Fault = fmt.Sprintf("the command wrote no file that matches %s", glob)
	}
	report.noteRetries()
	return report
}

// readJUnitFiles leaves out the files that are older than the run.
func readJUnitFiles(written fs.FS, glob string, begun time.Time) Report {
	var report Report
	if written == nil {
		return report
	}
	files, _ := doublestar.Glob(written, glob, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	slices.Sort(files)
	for _, name := range files {
		if modified(written, name).Before(begun) {
			continue
		}
		content, _ := readFile(written, name)
		cases, err := parseJUnit([]byte(content))
		if err != nil {
			report.Fault = fmt.Sprintf("%s cannot be read (%v)", name, err)
			continue
		}
		report.merge(runner{}.judgeCases(cases, record{}, false))
	}
	return report
}

// withFiles replaces the counts that a runner printed by its report files, which have names.
func withFiles(printed, files Report) Report {
	if !files.seen {
		return printed
	}
	files.Tests = append(files.Tests, printed.Tests...)
	files.Retried = append(files.Retried, printed.Retried...)
	files.Failed = max(files.Failed, printed.Failed) // a later call may have overwritten a failure
	files.Fault = max(files.Fault, printed.Fault)
	return files
}

// judgeCases makes a report of one file. If the runner succeeded, a failed case that is at once
// followed by the same case was retried.
func (runner runner) judgeCases(cases []junitCase, r record, succeeded bool) Report {
	report := Report{seen: true}
	for i, c := range cases {
		name, status := c.result()
		if runner.junit != nil {
			name, status = runner.junit(c, r)
		}
		repeated := succeeded && status == Failed && i+1 < len(cases) && c.isSameTest(cases[i+1])
		if repeated || status == Passed && len(c.FlakyFailures)+len(c.FlakyErrors) > 0 {
			report.Retried = append(report.Retried, name)
		}
		if !repeated {
			report.add(name, status)
		}
	}
	return report
}

type junitCase struct {
	Name    string    `xml:"name,attr"`
	Class   string    `xml:"classname,attr"`
	File    string    `xml:"file,attr"`
	Line    string    `xml:"line,attr"`
	Status  string    `xml:"status,attr"`
	Output  string    `xml:"system-out"`
	Failure *struct{} `xml:"failure"`
	Skipped *struct{} `xml:"skipped"`
	Error   *struct {
		Type    string `xml:"type,attr"`
		Message string `xml:"message,attr"`
	} `xml:"error"`
	// These are the attempts that came before a pass.
	FlakyFailures []struct{} `xml:"flakyFailure"`
	FlakyErrors   []struct{} `xml:"flakyError"`

	// suites names the elements around it, outermost first.
	suites []string
}

func (c junitCase) isSameTest(other junitCase) bool {
	return c.Name == other.Name && c.Class == other.Class && c.File == other.File && c.Line == other.Line
}

func (c junitCase) result() (string, Status) {
	name := strings.Trim(c.Class+"."+c.Name, ".")
	if c.Class == c.Name {
		name = c.Name
	}
	failed := c.Failure != nil || c.Error != nil
	switch {
	case c.Skipped != nil && !failed, c.Status == "notrun", c.Status == "disabled", c.Status == "skipped":
		return name, Skipped
	case !failed:
		return name, Passed
	case c.Name == "initializationError":
		return c.Class, Broken
	case c.Name == "", c.Name == c.Class && c.Error != nil, c.Error != nil && c.Error.Message == "collection failure":
		return name, Broken
	case c.Name == c.Class && nodeFile.MatchString(name), c.Name == "TestMain", strings.HasPrefix(c.Name, "[build failed"):
		return name, Unbuilt
	}
	return name, Failed
}

func parseJUnit(data []byte) ([]junitCase, error) {
	var cases []junitCase
	var suites []string
	seen := false
	content := strings.TrimPrefix(text.ByMark(data).Decode(data), text.BOM)
	// Tools copy their tests' output into the file, with control characters that XML forbids.
	decoder := xml.NewDecoder(strings.NewReader(controls.Replace(content)))
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		if charset, _ := ianaindex.IANA.Encoding(name); charset != nil && !strings.HasPrefix(strings.ToLower(name), "utf") {
			return charset.NewDecoder().Reader(input), nil
		}
		return input, nil
	}
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && !seen:
			return nil, errors.New("it has no testsuite element")
		case errors.Is(err, io.EOF):
			return cases, nil
		case err != nil:
			return nil, err
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "testsuite" {
			suites = suites[:len(suites)-1]
		}
		start, _ := token.(xml.StartElement)
		switch start.Name.Local {
		case "testsuites":
			seen = true
		case "testsuite":
			seen = true
			suites = append(slices.Clip(suites), attribute(start, "name"))
		case "testcase":
			c := junitCase{suites: suites}
			if err := decoder.DecodeElement(&c, &start); err != nil {
				return nil, err
			}
			seen = true
			cases = append(cases, c)
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// phpunitCase lets a test that asserts nothing pass, as PHPUnit does. Before version 10 its report has an error for one.
func phpunitCase(c junitCase, _ record) (string, Status) {
	if c.Error != nil && strings.Contains(c.Error.Type, "Risky") {
		c.Error = nil
	}
	name, status := c.result()
	if status == Failed && (c.Name == "Error" || c.Name == "Warning") { // a data provider failed
		return name, Unbuilt
	}
	return name, status
}

var controls = strings.NewReplacer("\x1b", "", "&#27;", "", "&#x1b;", "", "&#x1B;", "", "\x00", "", "&#0;", "", "\a", "", "\b", "", "\f", "")
