package briefing

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPlaceIsFoundHoweverItIsWritten(t *testing.T) {
	const wanted = "def f():\n    return 'wanted'\n"
	repo := repositoryOf(map[string]string{
		"src/a.py": buried(wanted), "my lib/calc core.py": buried(wanted), "R&D/größe.py": buried(wanted), "../lib/up.py": buried(wanted),
		"core.py": buried("pass"),
	})
	repo.Files = repo.Files[1:] // they are only those below the job's folder
	tracked := repo.TrackedPath
	read := repo.Read
	repo.TrackedPath = func(name string) string {
		if name == "/lib/up.py" {
			return "../lib/up.py"
		}
		return tracked(name)
	}
	repo.Scan = func(name string) ([]byte, error) { return read(repo.TrackedPath(name)) }
	for name, clues := range map[string]Clues{
		"beside the job's folder":   {Failure: `File "/repo/../lib/up.py", line 602, in f`},
		"with spaces":               {Failure: "my lib/calc core.py:602:3: error: no"},
		"with spaces, from the top": {Failure: `File "/repo/my lib/calc core.py", line 602, in f`},
		"a bare name with a space":  {Task: "See calc core.py:602."},
		"a URL":                     {Failure: "at f (file:///repo/my%20lib/calc%20core.py:602:3)"},
		"a URL beyond ASCII":        {Failure: "at file:///repo/R&D/gr%C3%B6%C3%9Fe.py:602:3"},
		"under a heading":           {Failure: "\n/repo/src/a.py\n    2:1  warning  odd  a-rule\n  602:7  error    bad  a-rule\n\n"},
		"lines before the path":     {Task: "Rewrite lines 580-602 of `src/a.py`."},
		"a range in words":          {Task: "Lines 580 to 602 in src/a.py are wrong."},
		"one line before the path":  {Task: "See line 602 of my lib/calc core.py."},
	} {
		if got := textOf(New(repo, clues).Pages(3000, nil)); !strings.Contains(got, "'wanted'") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestThePlaceThatFailedComesFirst(t *testing.T) {
	repo := repositoryOf(map[string]string{"a.py": buried("def f():\n    return 'wanted'\n")})
	others := func(format string) string {
		var lines strings.Builder
		for n := range 30 {
			fmt.Fprintf(&lines, format+"\n", 15*n+2)
		}
		return lines.String()
	}
	const header = "Traceback (most recent call last):\n"
	frames := others(`  File "a.py", line %d, in g`)
	for name, failure := range map[string]string{
		"after warnings":          others("a.py:%d:1: warning: unused") + "a.py:602:1: error: no\n",
		"after rustc's warnings":  others("warning: unused\n  --> a.py:%d:1") + "error: no\n  --> a.py:602:1\n",
		"after a log":             others("2026/01/02 03:04:05 a.py:%d: retrying") + "a.py:602: got 1\n",
		"last in a traceback":     header + frames + "  File \"a.py\", line 602, in f\nKeyError: 1\n" + header + frames,
		"last in pytest's report": "____ test_f ____\n" + others("a.py:%d: in g") + "a.py:602: KeyError\n",
	} {
		if got := textOf(New(repo, Clues{Failure: failure}).Pages(400, nil)); !strings.Contains(got, "'wanted'") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
