package allowlist_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestAllows(t *testing.T) {
	for _, c := range []struct{ dir, patterns, covered, not string }{
		{"", "a.go", "a.go ./a.go", "a.goo b/a.go A.go"},
		{"", "src", "src src/a src/a/b", "src2 srcs/a"},
		{"", "./src/", "src/a", "a"},
		{"", "src/*", "src/a src/.env", "src/a/b src"},
		{"", "*.go", "a.go", "b/a.go a.go/b"},
		{"", "**/*.{go,md}", "a.go b/c/a.md", "a.txt"},
		{"", "pkg/*/src", "pkg/a/src/b/c", "pkg/a/b pkg/a/b/src/c"},
		{"", "!**/*_test.go src", "src/a.go", "src/a_test.go"},
		{"", ". !vendor/* !.git", "a b/vendor/c", "vendor/a vendor/a/b"},
		{"", "app/[id]/*.tsx", "app/[id]/page.tsx app/i/page.tsx", "app/id/page.tsx"},
		{"web", "src ../README.md", "web/src/a README.md", "src/a web/README.md"},
		{"web", "**", "web/a/b", "a webs/a"},
		{"", "**", ".gitignore a/.github/x", ".git .git/config a/.git/x .GIT/x git~1/x .git./x ../a /a a/../../b ."},
	} {
		list, err := allowlist.New(c.dir, strings.Fields(c.patterns))
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: c.covered, false: c.not} {
			for name := range strings.FieldsSeq(names) {
				if list.Allows(name) != want {
					t.Errorf("%q in %q covers %s: %t, want %t", c.patterns, c.dir, name, !want, want)
				}
			}
		}
	}
}

func TestExcludes(t *testing.T) {
	list, err := allowlist.New("web", []string{"src", "!**/*.snap", "!vendor"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"web/src/a.snap": true, "./web/b.snap": true, "web/vendor/a": true, "web/src/a.js": false, "web/other": false, "vendor/a": false,
	} {
		if got := list.Excludes(name); got != want {
			t.Errorf("Excludes(%q) = %t", name, got)
		}
	}
	if (*allowlist.List)(nil).Excludes("a") {
		t.Error("a nil list excludes a path")
	}
}

func TestBadPatternsNameTheirFix(t *testing.T) {
	for pattern, want := range map[string]string{
		" ": "is empty", "/etc": "relative to cwd", "~/a": "relative to cwd", "$HOME/a": "relative to cwd", "${HOME}/a": "relative to cwd",
		"../a": "out of the repository", "*/../a": "after a wildcard",
		".git/hooks": "names .git", "**/.git/*": "names .git", `src\a.go`: "separate folders", "a[": "pair up", "!a": "nothing to exclude",
		strings.Repeat("*a", 17): "wildcards", strings.Repeat("a", 5000): "longer than",
	} {
		if _, err := allowlist.New("", []string{pattern}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %.200v, want %q", pattern, err, want)
		}
	}
}

func TestProperties(t *testing.T) {
	testenv.SeedProperties(t)
	join := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4), func(parts []string) string { return strings.Join(parts, "/") })
	}
	names := join("a", "b", "a.go", "[a]", "é x", "*", "!a", ".git", "..")
	patterns := rapid.SliceOfN(join("a", "b", "*", "**", "*.go", "[a]", "{a,b}", "é x", "?"), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		dir, name := rapid.SampledFrom([]string{"", "a"}).Draw(t, "dir"), names.Draw(t, "name")
		some, more := patterns.Draw(t, "some"), patterns.Draw(t, "more")
		allows := func(patterns ...string) bool {
			list, err := allowlist.New(dir, patterns)
			if err != nil {
				t.Fatal(err)
			}
			return checkBounds(t, list, name)
		}
		if allows(slices.Concat(some, more)...) != (allows(some...) || allows(more...)) {
			t.Error("a list is not the union of its patterns")
		}
		last, first := allows(append(some, "!"+more[0])...), allows(append([]string{"!" + more[0]}, some...)...)
		if last != first || last && (!allows(some...) || allows(more[0])) {
			t.Error("an exclusion depends on its place, adds a path, or misses one")
		}
	})
}

func FuzzAllowlist(f *testing.F) {
	for _, seed := range [][2]string{{"src/**", "src/a"}, {"{a,..}/b", "../b"}, {`a\[`, "a["}, {"**", " !a "}, {".*", ".git"}} {
		f.Add(seed[0], seed[1])
	}
	everything, _ := allowlist.New("", []string{"."})
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if list, err := allowlist.New("", []string{pattern}); err == nil {
			checkBounds(t, list, name)
		}
		if name != path.Clean(name) || !everything.Allows(name) || len(name) > 2000 {
			return
		}
		if list, err := allowlist.New("", []string{allowlist.Literal(name)}); err != nil || !list.Allows(name) || list.Allows(name+"x") {
			t.Errorf("the literal %q does not name just %q: %v", allowlist.Literal(name), name, err)
		}
	})
}

// checkBounds reports whether list allows name, which must then be a file of the
// repository and lie under one of the list's roots.
func checkBounds(t interface{ Errorf(string, ...any) }, list *allowlist.List, name string) bool {
	if !list.Allows(name) {
		return false
	}
	name = path.Clean(name)
	if parts := strings.Split(name, "/"); slices.Contains(parts, "..") || slices.Contains(parts, ".git") || path.IsAbs(name) {
		t.Errorf("%q covers %q", list, name)
	}
	if !slices.ContainsFunc(list.Roots(), func(root string) bool { return root == "" || strings.HasPrefix(name+"/", root+"/") }) {
		t.Errorf("%q covers %q, outside its roots %q", list, name, list.Roots())
	}
	return true
}

func TestNamedListsThePathsThatAreSpelledOut(t *testing.T) {
	list, err := allowlist.New("web", []string{"bin/tool", "pages/[id].tsx", "*.o", "old", "!old"})
	if got := list.Named(); err != nil || !slices.Equal(got, []string{"web/bin/tool", "web/pages/[id].tsx"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
