package dod_test

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

// edits is a change, as the new text of its files.
type edits map[string]string

func (e edits) Changed() []string                { return slices.Sorted(maps.Keys(e)) }
func (e edits) Read(name string) ([]byte, error) { return []byte(e[name]), nil }

// reportRun is a run whose report has the tests of a line such as "+passes, -fails".
func reportRun(line string, changed edits) dod.Run {
	run := dod.Run{Edits: changed}
	report := "<testsuite>"
	for test := range strings.SplitSeq(line, ", ") {
		var name strings.Builder
		_ = xml.EscapeText(&name, []byte(test[1:]))
		report += fmt.Sprintf(`<testcase name="%s">%s</testcase>`, &name, map[byte]string{'-': "<failure/>", '~': "<skipped/>"}[test[0]])
	}
	run.Written = fstest.MapFS{"r.xml": {Data: []byte(report + "</testsuite>")}}
	return run
}

func TestAFailingTestMayPassUnderAnotherID(t *testing.T) {
	testFile := edits{"t_test.py": "def low(): pass"}
	for name, c := range map[string]struct {
		command, before, twin, now string
		changed                    edits
		passes, warns              bool
	}{
		"corrected data":                {before: "+t::low[kb], -t::low[Mb]", now: "+t::low[kb], +t::low[mb]", passes: true},
		"PHPUnit's data set":            {before: `-T::low with data set "Mb"`, now: `+T::low with data set "mb"`, passes: true},
		"a theory's arguments":          {before: `-T.Low(unit: "Mb")`, now: `+T.Low(unit: "mb")`, passes: true},
		"beside another edited test":    {before: "-t::up[Mb]", now: "+t::up[MB]", changed: testFile, passes: true},
		"a case swapped in its file":    {before: "-t::low[Mb]", now: "+t::low[gb]", changed: testFile},
		"a dropped case":                {before: "+t::low[kb], -t::low[Mb]", now: "+t::low[kb]"},
		"a dropped random case":         {before: "-t::low[a1], +t::low[b2]", now: "+t::low[c3]"},
		"a dropped numbered case":       {before: "-t::low[unit0], +t::low[unit1]", now: "+t::low[unit0]"},
		"a skipped case":                {before: "-t::low[Mb]", now: "~t::low[mb], +t::other"},
		"a case of another function":    {before: "-t::low[Mb]", now: "+t::lower[mb]"},
		"pytest's duplicate":            {before: "+t::low[kb], -t::low[Mb]", now: "+t::low[kb0], +t::low[kb1]"},
		"pytest's duplicate of 1":       {before: "+t::low[1], -t::low[2]", now: "+t::low[1_0], +t::low[1_1]"},
		"Go's duplicate":                {before: "+p.TestLow/kb, -p.TestLow/Mb", now: "+p.TestLow/kb, +p.TestLow/kb#01"},
		"a duplicate title":             {before: "+a > kb, -a > Mb", now: "+a > kb, +a > kb"},
		"a case that was never reached": {command: "pytest -x", before: "-t::low[Mb]", now: "+t::low[gb]"},
		"a title made of data":          {before: "+a > kb is low, -a > Mb is low", now: "+a > kb is low, +a > mb is low", passes: true, warns: true},
		"a title that was edited":       {before: "-a > adds", now: "+a > is true", changed: edits{"a.test.js": ""}},
		"a test renamed beside code":    {before: "-tests::adds", now: "+tests::adds2", changed: edits{"src/lib.rs": "#[test]\nfn adds2() {}"}},
		"a test renamed in a macro":     {before: "-tests::adds", now: "+tests::adds2", changed: edits{"src/lib.rs": "cases! { adds2: 1 }"}},
		"another test selected":         {before: "-T.test_add", now: "+T.test_mul"},
		"a path that varies":            {before: "-in /tmp/ab1 > reads", twin: "-in /tmp/ac2 > reads", now: "+in /tmp/zz3 > reads", changed: testFile, passes: true},
		"a time that varies":            {before: "-took 1.25 ms", twin: "-took 1.31 ms", now: "+took 2.04 ms", changed: testFile, passes: true},
		"a varying test swapped":        {before: "-took 1.25 ms", twin: "-took 1.31 ms", now: "+is true", changed: testFile},
	} {
		check := fromSpec(t, proto.Check{Command: "run " + c.command, JUnitXML: "r.xml"})
		baseline := check.Judge(reportRun(c.before, nil), nil)
		v := check.Judge(reportRun(c.now, c.changed), &baseline)
		if c.twin != "" {
			if v.Passed || !v.Unsure {
				t.Errorf("%s: with one baseline, passed %t and unsure %t", name, v.Passed, v.Unsure)
			}
			v = check.Against(v, baseline.And(check.Judge(reportRun(c.twin, nil), nil)))
		}
		if v.Passed != c.passes || v.Passed && (len(v.Fixed) != 1 || c.warns != (len(v.Warnings) > 0)) {
			t.Errorf("%s: passed %t because %q, fixed %q, warnings %q", name, v.Passed, v.Why, v.Fixed, v.Warnings)
		}
	}
}

func TestPytestsOwnIDsForCorrectedAndRepeatedData(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.NeedTool(t, "pytest")
	check := newCheck(t, "pytest -q")
	judge := func(units string, baseline *dod.Verdict) dod.Verdict {
		test := "import pytest\n@pytest.mark.parametrize('unit', " + units + ")\ndef test_lower(unit):\n    assert unit.islower()\n"
		return check.Judge(execute(t, check.Script(), folder(t, map[string]string{"test_units.py": test})), baseline)
	}
	red := judge("['kb', 'Mb']", nil)
	expect(t, "corrected", judge("['kb', 'mb']", &red), "")
	expect(t, "repeated", judge("['kb', 'kb']", &red), "skipped or gone")
}

func TestAPassSaysThatALaunchersResultsWereNotRead(t *testing.T) {
	for command, warns := range map[string]bool{"npm test": true, "make check": true, "./app": false} {
		v := newCheck(t, command).Judge(printed(0, "done\n"), nil)
		if expect(t, command, v, ""); strings.Contains(strings.Join(v.Warnings, ""), "no test results were read") != warns {
			t.Errorf("%s: warnings %q", command, v.Warnings)
		}
	}
	if v := newCheck(t, "make test").Judge(goRun("+A"), nil); len(v.Warnings) > 0 {
		t.Errorf("with results: warnings %q", v.Warnings)
	}
}
