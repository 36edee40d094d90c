package briefing

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/proto"
)

// repositoryOf holds files in memory. All are tracked and writable.
func repositoryOf(files map[string]string) Repository {
	tracked := func(name string) string {
		name = strings.TrimPrefix(path.Clean(name), "/repo/")
		if _, exists := files[name]; !exists {
			return ""
		}
		return name
	}
	read := func(name string) ([]byte, error) {
		if tracked(name) == "" {
			return nil, fs.ErrNotExist
		}
		return []byte(files[tracked(name)]), nil
	}
	names := slices.Sorted(maps.Keys(files))
	return Repository{Files: names, Writable: names, Read: read, Scan: read, TrackedPath: tracked}
}

// buried puts code on line 601 of a file, among functions that no task is about.
func buried(code string) string {
	var filler strings.Builder
	for n := range 200 {
		fmt.Fprintf(&filler, "def filler%d():\n    return %d\n\n", n, n)
	}
	return filler.String() + code + "\n" + filler.String()
}

func textOf(pages []tools.Page) string {
	var all strings.Builder
	for _, page := range pages {
		all.WriteString("\n\n" + page.String())
	}
	return all.String()
}

var sample = repositoryOf(map[string]string{
	"src/money.py":        buried("def round_price(x):\n    return int(x)\n"),
	"src/dates.py":        buried("def span(a, b):\n    # The leap year is skipped.\n    return b - a\n"),
	"src/small.py":        "SMALL = 1\n",
	"tests/test_shop.py":  buried("def test_total():\n    assert round_price(1.9) == 2\n"),
	"web/app.test.js":     "import { view } from './screen.js'\n",
	"web/screen.js":       "export default 'the screen'\n",
	"a/util.go":           "package a\n",
	"b/util.go":           "package b\n",
	"CHANGELOG.md":        "# Newest\n" + strings.Repeat("- round_price was changed\n", 3000) + "# Oldest\n",
	"vendor/lib/money.py": "def round_price(x):\n    return 'borrowed'\n",
	"deploy/prod.env":     "TOKEN=canary\n",
	"deploy/server.key":   "canary\n",
})

func TestWhatTheCluesPointToIsShown(t *testing.T) {
	for name, test := range map[string]struct {
		clues      Clues
		want, skip string
	}{
		"a path in the task":          {Clues{Task: "Change src/small.py."}, "SMALL = 1", "filler"},
		"a line in the task":          {Clues{Task: "See src/dates.py:603."}, "return b - a", "filler100"},
		"a name in the task":          {Clues{Task: "round_price rounds down."}, "return int(x)", "borrowed"},
		"the task's words":            {Clues{Task: "In dates.py, count the leap year."}, "return b - a", "filler100"},
		"a traceback":                 {Clues{Failure: `File "/repo/src/money.py", line 602, in f`}, "return int(x)", "filler100"},
		"a bare name":                 {Clues{Command: "go test ./b", Failure: "util.go:1: wrong"}, "package b", "package a"},
		"a failing test":              {Clues{Failing: []string{"test_shop.test_total"}}, "assert round_price", "filler100"},
		"what that test calls":        {Clues{Failing: []string{"test_shop.test_total"}}, "return int(x)", "was changed"},
		"what a test imports":         {Clues{Command: "node web/app.test.js"}, "the screen", "filler"},
		"a small allowlist":           {Clues{Allowlist: []string{"src/small.py"}}, "SMALL = 1", "filler"},
		"no clue, in a small project": {Clues{Task: "Make it work."}, "SMALL = 1", "filler"},
		"a changed file":              {Clues{Changed: []string{"a/util.go"}}, "package a", "package b"},
		"a long changelog's top":      {Clues{Task: "Note it in CHANGELOG.md."}, "# Newest", "# Oldest"},
		"code before a changelog":     {Clues{Task: "Fix round_price.", Allowlist: []string{"CHANGELOG.md", "src/money.py"}}, "return int(x)", "# Oldest"},
		"no secret":                   {Clues{Task: "See src/small.py and deploy/server.key.", Failure: "deploy/prod.env:1: bad"}, "SMALL", "canary"},
	} {
		const room = 3000
		got := textOf(New(sample, test.clues).Pages(room, nil))
		if !strings.Contains(got, test.want) || strings.Contains(got, test.skip) || Size(got) > room {
			t.Errorf("%s: want %q and not %q, got %d bytes:%s", name, test.want, test.skip, Size(got), got)
		}
	}
}

func TestAFileThatIsNotUTF8IsShownToItsEnd(t *testing.T) {
	repo := repositoryOf(map[string]string{"a.py": "# caf\xe9 cr\xe8me\nLAST = 1\n"})
	if got := textOf(New(repo, Clues{Task: "See a.py."}).Pages(3000, nil)); !strings.Contains(got, "LAST = 1") {
		t.Error(got)
	}
	if page := repo.Excerpts([]proto.Excerpt{{Path: "a.py"}}, 14)[0]; page.Last != 0 {
		t.Errorf("a line that outgrows its room counts as shown: %s", page)
	}
}

func TestReadContextIsNotRepeated(t *testing.T) {
	context := sample.Excerpts([]proto.Excerpt{{Path: "./src/small.py"}, {Path: "src/money.py", StartLine: 590, EndLine: 620}}, 3000)
	pages := New(sample, Clues{Task: "See src/small.py and round_price."}).Pages(3000, context)
	got := textOf(slices.Concat(context, pages))
	if strings.Count(got, "SMALL = 1") != 1 || strings.Count(got, "return int(x)") != 1 {
		t.Error(got)
	}
}

func TestGuides(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"only CLAUDE.md":         {map[string]string{"CLAUDE.md": "Rule.\n"}, "CLAUDE.md"},
		"a copy":                 {map[string]string{"AGENTS.md": "Rule.\n", "CLAUDE.md": "Rule.\n"}, "AGENTS.md"},
		"an import":              {map[string]string{"AGENTS.md": "Rule.\n", "CLAUDE.md": "@AGENTS.md\n"}, "AGENTS.md"},
		"two that differ":        {map[string]string{"AGENTS.md": "Rule.\n", "CLAUDE.md": "Other.\n"}, "AGENTS.md CLAUDE.md"},
		"a long one leaves room": {map[string]string{"AGENTS.md": strings.Repeat("Long.\n", 999), "a/CLAUDE.md": "Rule.\n", "b/AGENTS.md": "Not ours.\n"}, "AGENTS.md a/CLAUDE.md"},
	} {
		pages := repositoryOf(test.files).Guides([]string{"a/x.py"}, 300)
		var got []string
		for _, page := range pages {
			got = append(got, page.Path)
		}
		if all := textOf(pages); strings.Join(got, " ") != test.want || !strings.Contains(all, "Rule.") || len(all) > 400 {
			t.Errorf("%s: got %s", name, all)
		}
	}
}

func TestDefinedBy(t *testing.T) {
	for line, want := range map[string]string{
		"func (c *Command) Find(args []string) {":     "Find",
		"    async def fetch(self):":                  "fetch",
		"pub(crate) fn parse(s: &str) -> u8 {":        "parse",
		"export const load = async (a) => {":          "load",
		"    public static int max(int a, int b) {":   "max",
		"static int count(const char *s)":             "count",
		"  test('adds two numbers', () => {":          "adds two numbers",
		"    if (ready(a)) {":                         "",
		"    total = add(1, 2)":                       "",
		"    items.forEach(function (item) {":         "",
		"const fs = require('fs');":                   "",
		"    class of errors that a caller can catch": "",
	} {
		if got := definedBy(line); got != want {
			t.Errorf("%q defines %q, want %q", line, got, want)
		}
	}
}

// Whatever a file and the clues hold, the pages fit.
func FuzzPages(f *testing.F) {
	f.Add("def a_b():\n\n\treturn 1\r\n# c\nclass D:", "a.py:2-99 a_b `D` a.py:0")
	f.Add("", "a.py:1")
	f.Add("\ufeff", "a.py:1")
	f.Fuzz(func(t *testing.T, content, clue string) {
		repo := repositoryOf(map[string]string{"a.py": content, "test_a.py": content})
		pages := New(repo, Clues{Task: clue, Failure: clue, Command: clue, Failing: []string{clue}}).Pages(500, nil)
		if got := textOf(pages); Size(got) > 500 {
			t.Errorf("got %d bytes", Size(got))
		}
	})
}
