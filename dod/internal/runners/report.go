// Package runners finds the test runners in a shell command, has them record
// each test without changing what they print, and reads what they report.
package runners

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// Status is what became of a test.
type Status int

// The first three are single tests. The others are packages, files or classes.
const (
	Passed Status = iota
	Failed
	Skipped
	// Broken did not build or load. Its tests, once they run, have its name in theirs.
	Broken
	// Unbuilt is as Broken, but its name says nothing of its tests' names.
	Unbuilt
	// Loaded ran to its end, with or without tests.
	Loaded
)

// Test is one result. Several may have the same name.
type Test struct {
	Name   string
	Status Status
}

// Report is what one runner said in one run of a command.
type Report struct {
	Runner                  string
	Tests                   []Test
	Passed, Failed, Skipped int
	// Retried names the tests that failed, and passed when the command ran them again. They count as passed.
	Retried []string
	// Unended names the tests that count as failed only because the run ended before they did.
	Unended []string
	// Empty names the files that loaded and had no test to run. Unlike what is Loaded, they mend no failure.
	Empty []string
	// Selections holds, for each call, the options that choose among a file's tests.
	Selections []string
	// Partial says that Tests lacks some of the tests.
	Partial bool
	// Uncounted says that the counts are only lower bounds.
	Uncounted bool
	// Required says that the command calls this runner itself, so it must report a test.
	Required bool
	// Idle says that one of the command's own calls passed no test, whatever the others did.
	Idle bool
	// Unfinished says that a call ended with status 0 before its tests did.
	Unfinished bool
	// Note is a warning, and Fault a reason not to trust the report.
	Note, Fault string

	seen bool
	// subtests holds those of Tests that the counts leave out, since their own test is counted.
	subtests []Test
}

// ranTests reports whether the runner got as far as its tests.
func (r Report) ranTests() bool { return r.Passed+r.Failed+r.Skipped > 0 || r.Unfinished }

// Seen reports whether the runner said anything at all.
func (r Report) Seen() bool { return r.seen }

// Failing returns the names of what failed or did not load.
func (r Report) Failing() []string {
	var names []string
	for _, test := range r.Tests {
		if test.Status == Failed || test.Status == Broken || test.Status == Unbuilt {
			names = append(names, test.Name)
		}
	}
	return names
}

func (r *Report) add(name string, status Status) {
	r.name(name, status)
	switch status {
	case Passed:
		r.Passed++
	case Failed:
		r.Failed++
	case Skipped:
		r.Skipped++
	}
}

// name lists a test that a summary line counts.
func (r *Report) name(name string, status Status) {
	r.Tests = append(r.Tests, Test{strings.ToValidUTF8(name, "?"), status})
	r.seen = true
}

// count adds a summary's figures.
func (r *Report) count(passed, failed, skipped int) {
	r.Passed += passed
	r.Failed += failed
	r.Skipped += skipped
	r.seen = true
}

// takeSummary replaces the counts of the tests that were named by a summary's figures.
func (r *Report) takeSummary(passed, failed, skipped int) {
	r.Partial = passed != r.Passed || max(0, failed) != r.Failed
	r.Passed, r.Failed, r.Skipped = passed, max(0, failed), skipped
	r.seen = true
}

func (r *Report) merge(other Report) {
	r.Tests = append(r.Tests, other.Tests...)
	r.Retried = append(r.Retried, other.Retried...)
	r.Unended = append(r.Unended, other.Unended...)
	r.Empty = append(r.Empty, other.Empty...)
	r.Selections = append(r.Selections, other.Selections...)
	r.subtests = append(r.subtests, other.subtests...)
	r.Passed += other.Passed
	r.Failed += other.Failed
	r.Skipped += other.Skipped
	r.seen = r.seen || other.seen
	r.Partial = r.Partial || other.Partial
	r.Uncounted = r.Uncounted || other.Uncounted
	r.Unfinished = r.Unfinished || other.Unfinished
	// Either text will do. Taking the greater keeps the choice the same in any order.
	r.Note = max(r.Note, other.Note)
	r.Fault = max(r.Fault, other.Fault)
}

// longLine bounds the text that a pattern is tried on.
const longLine = 4 << 10

// lines splits output, and keeps only the end of a very long line: that is where a runner's own text is.
func lines(output string) []string {
	all := strings.Split(text.Plain(output), "\n")
	for i, line := range all {
		all[i] = line[max(0, len(line)-longLine):]
	}
	return all
}

var (
	figureFirst = lazyregexp.New(`(\d+) ([a-z]+)`)
	figureLast  = lazyregexp.New(`([A-Za-z][a-z ]*)(?:=|: )(\d+)`)
)

// figures adds up the numbers that a summary gives for some words, as in "2 failed" or "errors=1".
func figures(summary string, words ...string) (sum int) {
	for _, m := range figureFirst.FindAllStringSubmatch(summary, -1) {
		if slices.Contains(words, m[2]) {
			sum += number(m[1])
		}
	}
	for _, m := range figureLast.FindAllStringSubmatch(summary, -1) {
		if slices.Contains(words, m[1]) {
			sum += number(m[2])
		}
	}
	return sum
}

// number is bounded, so that sums cannot overflow.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return min(n, 1<<24)
}
