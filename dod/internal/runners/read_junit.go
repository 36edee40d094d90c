package runners

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/coderunner/code-runner/internal/text"
)

// ReadJUnit reads the JUnit XML files, among those that a command wrote, that match a glob.
func ReadJUnit(written fs.FS, glob string) Report {
	report := Report{Runner: "JUnit XML", Required: true}
	var files []string
	if written != nil {
		files, _ = doublestar.Glob(written, glob, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	}
	if len(files) == 0 {
		report.Fault = fmt.Sprintf("the command wrote no file that matches %s", glob)
	}
	slices.Sort(files)
	for _, name := range files {
		content, _ := readFile(written, name)
		one, err := readJUnit([]byte(content))
		if err != nil {
			one.Fault = fmt.Sprintf("%s cannot be read (%v)", name, err)
		}
		report.merge(one)
	}
	return report
}

// withSurefireFiles replaces Maven's counts by its report files, which have names.
func withSurefireFiles(printed Report, written fs.FS) Report {
	files := ReadJUnit(written, "**/{surefire,failsafe}-reports/TEST-*.xml")
	if !files.seen {
		return printed
	}
	files.Runner = printed.Runner
	files.Required = printed.Required
	files.Tests = append(files.Tests, printed.Tests...)
	return files
}

type junitCase struct {
	Name    string    `xml:"name,attr"`
	Class   string    `xml:"classname,attr"`
	Status  string    `xml:"status,attr"`
	Failure *struct{} `xml:"failure"`
	Skipped *struct{} `xml:"skipped"`
	Error   *struct {
		Message string `xml:"message,attr"`
	} `xml:"error"`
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

func readJUnit(data []byte) (Report, error) {
	var report Report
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
		case errors.Is(err, io.EOF) && !report.seen:
			return report, errors.New("it has no testsuite element")
		case errors.Is(err, io.EOF):
			return report, nil
		case err != nil:
			return report, err
		}
		start, _ := token.(xml.StartElement)
		switch start.Name.Local {
		case "testsuite", "testsuites":
			report.seen = true
		case "testcase":
			var c junitCase
			if err := decoder.DecodeElement(&c, &start); err != nil {
				return report, err
			}
			report.add(c.result())
		}
	}
}

var controls = strings.NewReplacer("\x1b", "", "&#27;", "", "&#x1b;", "", "&#x1B;", "", "\x00", "", "&#0;", "", "\a", "", "\b", "", "\f", "")
