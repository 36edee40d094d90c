package runners

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	tapPlan  = lazyregexp.New(`^1\.\.(\d+)(?: *#.*)?$`)
	tapPoint = lazyregexp.New(`^(not )?ok(?: +(\d+))?(?: +-)?(?: +([^\t]*))?$`)
	// tapDirective starts at a # that is not escaped.
	tapDirective = lazyregexp.New(`(?i)(?:^|\s)#\s*(skip|todo|time=|timeout|in \d).*$`)
	tapTiming    = lazyregexp.New(` (in \d+ ?(ms|sec)|\([\d.]+ ?m?s\))$`)
	// tapMishap matches the points that a harness adds when a test goes wrong. They are gone once it passes.
	tapMishap = lazyregexp.New(`(^| > )(setup_(file|suite)( failed)?|teardown_(file|suite)( failed)?|bats-gather-tests|test unfinished|timeout!|test count.*|No tests run for subtest.*)$`)
)

// unnamed stands for a point with no description. Its number would change when a test is added before it.
const unnamed = "(no description)"

// tapReader reads TAP streams, one after another. A subtest's points are indented, and come before its own.
type tapReader struct {
	report Report
	// open says that a stream has begun, and strict that it owes a plan.
	open, strict    bool
	planned, points int
	// pending holds the points whose parent is yet to come.
	pending []tapTest
	// buffered holds the points that came before their subtests, as `ok 1 - name {` does.
	buffered []string
}

type tapTest struct {
	Test
	indent int
}

func readTAP(output []string) Report {
	t := tapReader{planned: -1}
	t.read(output)
	return t.report
}

func (t *tapReader) read(output []string) {
	for i := 0; i < len(output); i++ {
		line := strings.TrimRight(output[i], " ")
		text := strings.TrimLeft(line, " ")
		indent := len(line) - len(text)
		if text == "}" && len(t.buffered) > 0 {
			text = t.buffered[len(t.buffered)-1]
			t.buffered = t.buffered[:len(t.buffered)-1]
		}
		switch plan := tapPlan.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "TAP version "):
			t.end()
			t.open, t.strict = true, true
		case plan != nil:
			t.plan(number(plan[1]))
		case strings.HasPrefix(text, "Bail out!") && t.open:
			t.report.name("a TAP stream that bailed out", Unbuilt)
		case !tapPoint.MatchString(text):
		case strings.HasSuffix(text, " {"):
			t.buffered = append(t.buffered, strings.TrimSuffix(text, " {"))
		default:
			details := tapDetails(output[i+1:], indent)
			t.point(tapPoint.FindStringSubmatch(text), indent, details)
			i += len(details)
		}
	}
	t.end()
}

// tapDetails returns the YAML block that follows a point, which may quote anything.
func tapDetails(output []string, indent int) []string {
	if len(output) == 0 || strings.TrimSpace(output[0]) != "---" {
		return nil
	}
	margin := strings.Repeat(" ", indent+1)
	for i, line := range output {
		if line == strings.Replace(output[0], "---", "...", 1) || line != "" && !strings.HasPrefix(line, margin) {
			return output[:i]
		}
	}
	return output
}

func (t *tapReader) plan(count int) {
	if t.planned >= 0 {
		t.end()
	}
	t.open, t.planned = true, count
	if t.points > 0 {
		t.end()
	}
}

func (t *tapReader) point(m []string, indent int, details []string) {
	if indent == 0 && m[2] == "1" && t.points > 0 {
		t.end()
	}
	if indent == 0 && !t.open && m[2] != "1" {
		return // an "ok" of some other program
	}
	directive := tapDirective.FindStringSubmatch(m[3])
	name := tapTiming.ReplaceAllString(strings.TrimSpace(tapDirective.ReplaceAllString(m[3], "")), "")
	test := tapTest{Test{cmp.Or(name, unnamed), Passed}, indent}
	thrown := slices.ContainsFunc(details, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "tapCaught:") })
	switch {
	case directive != nil && among("skip todo", strings.ToLower(directive[1])):
		test.Status = Skipped
	case m[1] != "" && (thrown || tapMishap.MatchString(name)):
		test.Status = Unbuilt
	case m[1] != "":
		test.Status = Failed
	}
	t.adopt(test)
	if indent == 0 {
		t.open = true
		t.points++
		for _, done := range t.pending {
			t.report.add(done.Name, done.Status)
		}
		t.pending = nil
	}
}

// adopt puts a point among the pending ones, and makes those that are indented further its subtests.
func (t *tapReader) adopt(parent tapTest) {
	first := len(t.pending)
	for first > 0 && t.pending[first-1].indent > parent.indent {
		first--
	}
	explained := false
	for i := first; i < len(t.pending); i++ {
		child := &t.pending[i]
		child.Name = parent.Name + " > " + child.Name
		child.indent = parent.indent
		if parent.Status == Skipped {
			child.Status = Skipped
		}
		explained = explained || child.Status == Failed
	}
	if first < len(t.pending) && (parent.Status == Passed || parent.Status == Failed && explained) {
		parent.Status = Loaded
	}
	t.pending = append(t.pending, parent)
}

func (t *tapReader) end() {
	if t.open && (t.planned >= 0 && t.planned != t.points || t.planned < 0 && t.strict) {
		t.report.name("a TAP stream that did not keep to its plan", Unbuilt)
	}
	t.report.seen = t.report.seen || t.open
	*t = tapReader{report: t.report, planned: -1}
}

// readProve reads the TAP of each test file, which Perl's harness has copied into the record.
func readProve(r record) Report {
	var report Report
	if !r.has("spool") {
		return report
	}
	_ = fs.WalkDir(r.files, "spool", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // no test is seen to pass in what cannot be read
		}
		content, _ := readFile(r.files, name)
		t := tapReader{open: true, strict: true, planned: -1}
		t.read(slices.DeleteFunc(lines(content), func(line string) bool { return strings.HasPrefix(line, "TAP version ") }))
		file := strings.TrimLeft(strings.TrimPrefix(name, "spool"), "/_")
		for _, test := range t.report.Tests {
			if test.Status == Unbuilt {
				report.add(file, Broken)
			} else {
				report.add(file+" > "+test.Name, test.Status)
			}
		}
		report.seen = true
		return nil
	})
	// A file also fails by its exit status, and a later call of prove overwrites an earlier one's TAP.
	if len(report.Failing()) == 0 && slices.Contains(r.lines, "Result: FAIL") {
		report.name("a test file", Unbuilt)
	}
	return report
}
