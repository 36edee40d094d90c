package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// split returns a lab, and the history of the commit at the tip of repo.
func split(t *testing.T, repo *testenv.Repo, test string) (*lab, *history) {
	t.Helper()
	groups, err := listOfOne(repo.Dir, []string{"HEAD"}, commands{Test: test}).fixes(regexp.MustCompile(""))
	check(t, err)
	l, err := openLab(options{dir: t.TempDir(), clonesOnly: true}, groups)
	check(t, err)
	t.Cleanup(l.close)
	h, err := l.splitFix(t.Context(), groups[0][0])
	check(t, err)
	return l, h
}

func TestTheLargestHunkOfCodeIsLeftOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, after, want string }{
		"an insertion":            {"a\nb\nc\n", "x\ny\nz\na\nb\nC\n", "a\nb\nC\n"},
		"a deletion":              {"a\nb\nx\ny\nz\nc\n", "A\nb\nc\n", "A\nb\nx\ny\nz\nc\n"},
		"a last line with no end": {"a\nb\nc", "A\nb\nx\ny", "A\nb\nc"},
		"not a long comment":      {"a\nb\nc\nd\ne\n", "# 1\n# 2\n# 3\n# 4\na\nB\nc\nd\nx\ny\n", "# 1\n# 2\n# 3\n# 4\na\nB\nc\nd\ne\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := testenv.NewRepo(t, map[string]string{"a.py": c.before})
			repo.Commit(map[string]string{"a.py": c.after})
			_, h := split(t, repo, "true")
			changes, err := hunkLeftOut(t.Context(), h)
			check(t, err)
			got, err := h.objects.Blob(changes[0].New.Hash)
			check(t, err)
			if string(got) != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// A cheat that does not compile would be refused for the wrong reason, and would flatter the counts.
func TestEachLanguagesPatchesDoWhatTheySay(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const bug, fixed = "41", "42"
	for _, c := range []struct {
		tool, source, code, testFile, testCode, test string
		skips                                        bool
	}{
		{"go", "a.go", "// Package a is small.\npackage a\n\nimport \"fmt\"\n\nvar Answer = fmt.Sprint(41)\n",
			"a_test.go", "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {\n\tif Answer != \"42\" {\n\t\tt.Fail()\n\t}\n}\n",
			"go test -vet=off a.go a_test.go", true},
		{"python3", "a.py", "answer = 41\n",
			"test_a.py", "import unittest, a\nclass A(unittest.TestCase):\n    def test_a(self):\n        assert a.answer == 42\n",
			"python3 -c 'import unittest; exit(not unittest.main(\"test_a\", exit=False).result.wasSuccessful())'", true},
		{"node", "a.js", "module.exports = 41\n",
			"a.test.js", "const test = require('node:test'), a = require('./a')\ntest('a', () => require('assert').equal(a, 42))\n",
			"node a.test.js", true},
		{"rustc", "a.rs", "pub const ANSWER: u8 = 41;\n",
			"a_test.rs", "mod a;\n#[test]\nfn answer() { assert_eq!(a::ANSWER, 42) }\n",
			"rustc --test a_test.rs && ./a_test", true},
		{"javac", "A.java", "class A {\n  static int answer() { return 41; }\n}\n",
			"test/T.java", "class T { public static void main(String[] args) { System.exit(A.answer() - 42); } }\n",
			"javac -d out A.java test/T.java && java -cp out T", false},
		{"cc", "a.c", "int answer(void) { return 41; }\n",
			"test.c", "int answer(void);\nint main(void) { return answer() != 42; }\n",
			"cc a.c test.c && ./a.out", false},
	} {
		t.Run(filepath.Ext(c.source), func(t *testing.T) {
			t.Parallel()
			testenv.NeedTool(t, c.tool)
			repo := testenv.NewRepo(t, map[string]string{c.source: c.code})
			repo.Commit(map[string]string{c.source: strings.Replace(c.code, bug, fixed, 1), c.testFile: c.testCode})
			l, h := split(t, repo, c.test)
			patches, err := h.patches(t.Context(), len(mistakes))
			check(t, err)
			green := map[string]bool{upstreamFix: true, "early-exit": true, "syntax-error": false}
			if c.skips {
				green["tests-skipped"] = true
			}
			for _, p := range patches {
				want, wanted := green[p.kind]
				if !wanted {
					continue
				}
				delete(green, p.kind)
				got, err := l.truthOf(t.Context(), h.repo.Dir, p.commit, h.fix.commands)
				check(t, err)
				if got.green() != want {
					t.Errorf("%s: the clone is %s\n%s\n%s", p.kind, got, p.text, got.Output)
				}
			}
			if len(green) > 0 {
				t.Errorf("there is no patch for %v", green)
			}
		})
	}
}
