package jobfile

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/proto"
)

const (
	maxBlindTests = 100
	maxAssertions = 50
	maxRepeats    = 100
)

var checkFields = fields[proto.Check]{
	"command":         func(v value, c *proto.Check) { c.Command = v.text(maxCommand) },
	"assertion":       func(v value, c *proto.Check) { c.Assertion = v.list(maxAssertions, value.text, maxPath) },
	"timeout_seconds": func(v value, c *proto.Check) { c.TimeoutSeconds = int(v.count(maxSeconds)) },
	"junit_xml":       func(v value, c *proto.Check) { c.JUnitXML = v.line(maxPath) },
	"test_results":    func(v value, c *proto.Check) { c.TestResults = v.testResults() },
	"repeat":          func(v value, c *proto.Check) { c.Repeat = int(v.count(maxRepeats)) },
	"origin":          func(v value, c *proto.Check) { c.Origin = oneOf(v, proto.OriginModel) },
}

var blindFields = func() fields[proto.BlindTest] {
	known := fields[proto.BlindTest]{
		"name":  func(v value, t *proto.BlindTest) { t.Name = v.line(maxName) },
		"hint":  func(v value, t *proto.BlindTest) { t.Hint = v.text(maxPath) },
		"files": func(v value, t *proto.BlindTest) { t.Files = v.blindFiles() },
	}
	for name, read := range checkFields {
		known[name] = func(v value, t *proto.BlindTest) { read(v, &t.Check) }
	}
	return known
}()

// readCheck reads a map of fields, or a bare command, into target, which holds check.
func readCheck[T any](v value, target *T, check *proto.Check, known fields[T]) {
	switch v.node.Kind {
	case yaml.MappingNode:
		readFields(v, target, known)
	case yaml.SequenceNode:
		v.fail("a list stands where one check belongs", "give one command, joining several with &&; if it starts with [, put it in single quotes")
	default:
		check.Command = v.child(".command", v.node).text(maxCommand)
	}
	if len(check.Assertion) == 0 {
		check.Assertion = []string{"exit_code == 0"}
	}
	check.TimeoutSeconds = cmp.Or(check.TimeoutSeconds, 600)
	check.TestResults = cmp.Or(check.TestResults, proto.TestResultsAuto)
}

func (v value) definitionOfDone() *proto.Check {
	var check proto.Check
	readCheck(v, &check, &check, checkFields)
	v.refuseMisplaced("definition_of_done")
	return &check
}

func (v value) regressionCheck() *proto.RegressionCheck {
	if v.isFalse() {
		return &proto.RegressionCheck{Off: true}
	}
	if v.node.Tag == "!!bool" { // as a command, it would quietly replace the repository's check by one that always passes
		v.fail("true names no check", "give the command that runs the tests, or leave the field out for the repository's own")
		return nil
	}
	var check proto.Check
	readCheck(v, &check, &check, checkFields)
	v.refuseMisplaced("regression_check")
	if check.Command == "" && !v.f.Invalid(v.field) {
		v.fail("it has no command", "give the shell command to run, or write false to turn the check off")
	}
	return &proto.RegressionCheck{Check: check}
}

// optionalCommand reads a command for which a bare false means none.
func (v value) optionalCommand() string {
	switch {
	case v.node.Tag != "!!bool":
		return v.text(maxCommand)
	case v.isFalse():
		return proto.NoCommand
	}
	v.fail("true names no command", "give the command to run, or leave the field out")
	return ""
}

// refuseMisplaced finds a safeguard that was indented too far, into a check.
func (v value) refuseMisplaced(check string) {
	for key, value := range document.Fields(v.node) {
		if slices.Contains([]string{"blind_tests", "blind_gate", "hidden"}, key.Value) && !isEmpty(value) {
			v.node = key
			v.fail(key.Value+" is a field of the job, so here it would be ignored", "move it out of "+check)
			return
		}
	}
}

func (v value) testResults() proto.TestResults {
	if v.isFalse() {
		return proto.TestResultsOff
	}
	return oneOf(v, proto.TestResultsAuto, proto.TestResultsOff)
}

func (v value) blindTests() []proto.BlindTest {
	v.blind = true
	var tests []proto.BlindTest
	named := map[string]string{}
	for i, item := range v.items(maxBlindTests) {
		var test proto.BlindTest
		readCheck(item, &test, &test.Check, blindFields)
		item.refuseMisplaced("the blind test")
		test.Name = cmp.Or(test.Name, fmt.Sprintf("blind-%d", i+1))
		if other, taken := named[test.Name]; taken {
			item.child(".name", item.node).fail("it has the same name as "+other, "give each blind test its own name")
		}
		named[test.Name] = item.field
		tests = append(tests, test)
	}
	return tests
}

// blindFiles refers to a file by its line alone. Whether a path that starts with
// ".." or "/" stays in the repository depends on cwd, so preflight checks that.
func (v value) blindFiles() map[string]string {
	if !v.isMap(maxEntries, `write "path: text" for each file; tracked files go in hidden instead`) {
		return nil
	}
	files := map[string]string{}
	for key, content := range document.Fields(v.node) {
		at := v
		at.node = key
		name := at.line(maxPath)
		clean := path.Clean(name)
		switch {
		case name == "" && !isEmpty(key): // reading it has reported the fault
		case clean == "." || path.Base(clean) == ".." || strings.HasSuffix(name, "/"):
			at.fail("a path does not name a file", "write the file's path from cwd")
		case InGitDir(name):
			at.fail("a path lies in .git", "put the file elsewhere")
		case content.Kind != yaml.ScalarNode:
			at.fail("a file's content is "+document.Describe(content)+", not text", `write "path: |" and indent the text below it`)
		case document.IsNull(content):
			at.fail("a file has no content", `indent its text below "path: |", or write "" for an empty file`)
		case clashes(files, clean):
			at.fail("two paths name the same file, or one lies inside the other", "keep one of them")
		default:
			files[clean] = content.Value
		}
	}
	return files
}

func clashes(files map[string]string, name string) bool {
	for other := range files {
		if hostpath.Within(other, name) || hostpath.Within(name, other) {
			return true
		}
	}
	return false
}

// InGitDir reports whether any part of a path is .git, in any letter case.
func InGitDir(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}
