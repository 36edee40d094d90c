package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// tempDir is a real path that is removed whatever a command leaves in it.
func tempDir(t testing.TB) string {
	t.Helper()
	dir := hostpath.Real(t.TempDir())
	t.Cleanup(func() {
		if err := RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// tree makes a folder of files. One whose text starts with #! is a program,
// and "-> target" makes a link.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := tempDir(t)
	for name, text := range files {
		write(t, filepath.Join(dir, name), text)
	}
	return dir
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	if target, isLink := strings.CutPrefix(text, "-> "); isLink {
		must(t, os.Symlink(target, path))
	} else {
		must(t, os.WriteFile(path, []byte(text), mode))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBox(t testing.TB, cfg config.Sandbox, private ...string) *Sandbox {
	t.Helper()
	if cfg.Mode != config.ModeNone && runtime.GOOS != "linux" {
		t.Skip("namespaces need Linux")
	}
	box, err := New(cfg, private)
	must(t, err)
	return box
}

func openIn(t testing.TB, box *Sandbox, spec SessionSpec) *Session {
	t.Helper()
	spec.Dir = tempDir(t)
	spec.Standby = box.StandBy(false)
	t.Cleanup(spec.Standby.Close)
	session, err := box.Open(spec)
	must(t, err)
	return session
}

func open(t testing.TB, cfg config.Sandbox) *Session {
	t.Helper()
	return openIn(t, newBox(t, cfg), SessionSpec{})
}

func run(t testing.TB, session *Session, cmd Command) Output {
	t.Helper()
	out, err := session.Run(t.Context(), cmd)
	must(t, err)
	return out
}

// expect runs a command that must succeed and print exactly want, apart from
// space at either end.
func expect(t testing.TB, session *Session, cmd Command, want string) {
	t.Helper()
	if out := run(t, session, cmd); out.ExitCode != 0 || strings.TrimSpace(out.Stdout) != want {
		t.Errorf("%s\nexit %d, output:\n%s\nwant exit 0 and:\n%s", cmd.Script, out.ExitCode, out.Combined, want)
	}
}

func inBothModes(t *testing.T, test func(t *testing.T, session *Session)) {
	for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
		t.Run(mode, func(t *testing.T) { test(t, open(t, config.Sandbox{Mode: mode})) })
	}
}
