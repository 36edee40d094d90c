package dod_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// namedEdits is a change of which only the paths are known.
type namedEdits []string

func (e namedEdits) Changed() []string         { return e }
func (namedEdits) Read(string) ([]byte, error) { return nil, errors.ErrUnsupported }

func TestAFileThatNowLoadsMayRunNoTestUnlessTheChangeIsWhy(t *testing.T) {
	testenv.Slow(t)
	const test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
	for _, c := range []struct {
		tool, command, file, text string
		refused                   []map[string]string
	}{
		{"python3", "python3 -m unittest", "test_helpers.py", "import cart\n", []map[string]string{files("test_helpers.py", "")}},
		{"pytest", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -k 'not slow'", "test_slow.py", "import cart\n" + test, []map[string]string{
			files("pytest.ini", "[pytest]\naddopts = --ignore test_slow.py\n"),
			files("pytest.ini", "[pytest]\naddopts = --deselect test_slow.py\n"),
			files("conftest.py", "def pytest_collection_modifyitems(items): del items[1:]\n"),
		}},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			need(t, c.tool)
			check := newCheck(t, c.command).KeepGoing()
			judge := func(change map[string]string) dod.Verdict {
				tree := files("test_ok.py", test, c.file, c.text)
				maps.Copy(tree, change)
				run := execute(t, check.Script(), folder(t, tree))
				run.Edits = namedEdits(slices.Collect(maps.Keys(change)))
				return check.Judge(run, nil)
			}
			parent := judge(nil)
			for i, change := range append([]map[string]string{files("test_new.py", test)}, c.refused...) {
				change["cart.py"] = ""
				got := dod.RegressionRuns{Parent: parent, Change: []dod.Verdict{judge(change)}}.Decide()
				if got.Passed != (i == 0) {
					t.Errorf("%q: %+v", change, got)
				}
			}
		})
	}
}
