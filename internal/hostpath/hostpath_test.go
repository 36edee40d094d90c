package hostpath_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/hostpath"
)

func TestFrom(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for path, want := range map[string]string{
		"~": "/home/a", "~/b": "/home/a/b", "$HOME/b": "/home/a/b", "${HOME}/b/": "/home/a/b",
		"~b": "/dir/~b", "$HOMELY": "/dir/$HOMELY", "b/~": "/dir/b/~", "": "/dir", "../b": "/b", "/b/../c/": "/c",
	} {
		if got := hostpath.From("/dir", path); got != want {
			t.Errorf("From(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestHomeIsNeverRelative(t *testing.T) {
	for _, value := range []string{"", "somewhere"} {
		t.Setenv("HOME", value)
		if home := hostpath.Home(); !filepath.IsAbs(home) {
			t.Errorf("HOME=%q gives %q", value, home)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, test := range []struct {
		path, dir string
		want      bool
	}{
		{"/a", "/a", true}, {"/a/b", "/a", true}, {"/a", "/", true}, {"a/b", "", true}, {"../a", "..", true},
		{"/ab", "/a", false}, {"/a", "/a/b", false}, {"a", "/", false}, {"", "a", false}, {"..a", "..", false},
	} {
		if hostpath.Within(test.path, test.dir) != test.want || hostpath.WithinAny(test.path, []string{"/z", test.dir}) != test.want {
			t.Errorf("%q in %q: want %t", test.path, test.dir, test.want)
		}
	}
}

func TestLinks(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if err := os.MkdirAll("real/inner", 0o755); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"near": "real/inner", "far": dir + "/near", "broken": "gone", "loop": "loop"} {
		if err := os.Symlink(target, name); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		path, real string
		exists     bool
	}{
		{"real", "/real", true}, {"far", "/real/inner", true}, {"near/new/file", "/real/inner/new/file", false},
		{dir + "/near/../new", "/real/new", false}, {"broken", "/gone", true}, {"loop", "/loop", true},
	} {
		if got := hostpath.Real(test.path); got != dir+test.real {
			t.Errorf("Real(%q) = %q, want %q", test.path, got, dir+test.real)
		}
		if hostpath.Exists(test.path) != test.exists {
			t.Errorf("Exists(%q): want %t", test.path, test.exists)
		}
	}
	if _, links := hostpath.Follow("far"); !maps.Equal(links, map[string]string{dir + "/far": dir + "/near", dir + "/near": "real/inner"}) {
		t.Errorf("the links on the way are %v", links)
	}
}
