package proof

import (
	"fmt"
	"testing"

	"github.com/coderunner/code-runner/dod"
)

func failed(ids ...string) dod.Tests { return dod.Tests{Failed: ids} }
func passed(ids ...string) dod.Tests { return dod.Tests{Passed: ids} }

func TestOnlyANewTestsFailureCounts(t *testing.T) {
	written := files{{name: "tests/test_sum.py", after: "def test_sum(): pass\ntest('adds two numbers')\n"}}
	for name, c := range map[string]struct {
		trial trial
		want  bool
	}{
		"it is not there without the files": {trial{with: failed("a", "b"), without: failed("a")}, true},
		"it is there without them":          {trial{with: failed("a"), without: failed("a")}, false},
		"its id has the new file":           {trial{with: failed("tests/test_sum.py::test_x")}, true},
		"its id has the new module":         {trial{with: failed("tests.test_sum.T.test_x")}, true},
		"its id has another file":           {trial{with: dod.Tests{Passed: []string{"test_sum.py::test_x"}, Failed: []string{"test_old.py::test_sum"}}}, false},
		"its name is among the new lines":   {trial{with: failed("calc > adds two numbers")}, true},
		"its name is not":                   {trial{with: failed("calc > multiplies")}, false},
		"the suite has it":                  {trial{with: failed("adds two numbers"), suite: failed("adds two numbers")}, false},
		"only counts, and they grew":        {trial{with: dod.Tests{FailedCount: 2}, without: dod.Tests{FailedCount: 1}}, true},
		"only counts, and they did not":     {trial{with: dod.Tests{FailedCount: 1}, without: dod.Tests{FailedCount: 1}}, false},
	} {
		c.trial.written = written
		if got := c.trial.failsAnew(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestHarmed(t *testing.T) {
	panicked := dod.Tests{Failed: []string{"new"}, CutShort: true}
	for name, c := range map[string]struct {
		with, again dod.Tests
		want        string
	}{
		"it still passes":          {passed("old", "new"), passed("old", "new"), "[]"},
		"it is gone":               {passed("new"), passed("new"), "[old]"},
		"it fails":                 {failed("old"), failed("old"), "[old]"},
		"it is flaky":              {failed("old"), passed("old"), "[]"},
		"its id varies":            {passed("old-1"), passed("old-2"), "[]"},
		"a new test ended the run": {panicked, panicked, "[]"},
	} {
		if got := fmt.Sprint(harmed(passed("old"), c.with, c.again)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
