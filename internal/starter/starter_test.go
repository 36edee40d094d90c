package starter

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
)

type files = map[string]string

func TestDetect(t *testing.T) {
	const npm = "\ufeff" + `{"scripts": {"test": "vitest run"}}`
	for _, c := range []struct {
		files              files
		command, code, not string // code is writable, and not is not
	}{
		{files{"go.mod": "", "Makefile": "test:"}, "go test ./...", "a/a.go", "a/a_test.go"},
		{files{"Cargo.toml": ""}, "cargo test --offline", "src/lib.rs", "tests/it.rs"},
		{files{"pom.xml": ""}, "mvn --offline test", "core/src/main/A.java", "src/test/ATest.java"},
		{files{"build.gradle.kts": "", "gradlew": ""}, "./gradlew --offline test", "src/main/A.kt", "gradlew"},
		{files{"package.json": npm}, "npm test", "src/a.ts", "src/a.test.ts"},
		{files{"package.json": npm, "pnpm-lock.yaml": ""}, "pnpm test", "a.js", "test/a.js"},
		{files{"package.json": npm, "yarn.lock": ""}, "yarn test", "a.mjs", "vitest.config.ts"},
		{files{"pyproject.toml": "", ".venv/bin/python": ""}, ".venv/bin/python -m pytest", "pkg/a.py", "conftest.py"},
		{files{"test_a.py": "import unittest"}, "python3 -m unittest", "a.py", "test_a.py"},
		{files{"tests/test_a.py": "import unittest"}, "python3 -m unittest discover -s tests", "a.py", "tests/data.py"},
		{files{"test_a.py": "import unittest", "requirements-dev.txt": "pytest"}, "python3 -m pytest", "a.py", "a_test.py"},
		{files{"Makefile": "all:\r\ncheck: all\r\n"}, "make check", "src/a.c", "Makefile"},
		{files{"Makefile": "test := 1"}, "", "", ""},
		{files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, "", "", ""},
	} {
		dir := fstest.MapFS{}
		for name, text := range c.files {
			dir[name] = &fstest.MapFile{Data: []byte(text)}
		}
		p, found := detect(dir)
		if p.Command != c.command {
			t.Errorf("%v: got %q, want %q", c.files, p.Command, c.command)
		}
		if !found {
			continue
		}
		list, err := allowlist.New("", p.Allowlist)
		if err != nil || !list.Allows(c.code) || list.Allows(c.not) {
			t.Errorf("%q should allow %s and not %s (%v)", p.Allowlist, c.code, c.not, err)
		}
	}
}

func write(t *testing.T, dir string) (Options, *Report) {
	t.Helper()
	o := Options{Dir: dir, JobFile: filepath.Join(dir, "job.yaml"), ConfigFile: filepath.Join(t.TempDir(), "new", "config.yaml")}
	report, err := Write(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return o, report
}

// uncomment turns on a file's examples, which each follow a line of only "#" or a heading.
func uncomment(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^# ( |[a-z_]+:)`).ReplaceAll(text, []byte("$1"))
}

func TestTheCommentedExamplesAreValid(t *testing.T) {
	o, _ := write(t, testenv.NewRepo(t, files{"go.mod": "module m\n"}).Dir)

	job := jobfile.Read(uncomment(t, o.JobFile))
	if len(job.Errors)+len(job.Warnings) > 0 || !job.Job.ApplyToSource || len(job.Job.BlindTests) != 1 {
		t.Errorf("the job with its examples: %+v", job)
	}
	if err := os.WriteFile(o.ConfigFile, uncomment(t, o.ConfigFile), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(o.ConfigFile)
	if err != nil || len(cfg.Backends) != 1 || cfg.Git.BlindGate == "" {
		t.Errorf("the config with its examples: %+v, %v", cfg, err)
	}
}

func TestAnOddFolderNameStaysText(t *testing.T) {
	root := hostpath.Real(filepath.Join(t.TempDir(), `my "répo": [1] #*`))
	if err := os.Rename(testenv.NewRepo(t, files{"go.mod": "", "pkg/a.go": ""}).Dir, root); err != nil {
		t.Fatal(err)
	}
	o, report := write(t, filepath.Join(root, "pkg"))

	cfg, err := config.Load(o.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	if !doublestar.MatchUnvalidated(cfg.Repos[0], root) || doublestar.MatchUnvalidated(cfg.Repos[0], root+"x") || len(cfg.Backends) > 0 {
		t.Errorf("want only this repository and no backend, got %+v", cfg)
	}
	if job := jobfile.Read(uncomment(t, o.JobFile)).Job; job.Cwd != root || report.Project != "Go" {
		t.Errorf("from a subfolder, got cwd %q and project %q", job.Cwd, report.Project)
	}
}

func TestALinkDoesNotLeadTheConfigIntoTheRepository(t *testing.T) {
	repo := testenv.NewRepo(t, files{"a": ""})
	link := filepath.Join(t.TempDir(), "dotfiles")
	if err := os.Symlink(repo.Dir, link); err != nil {
		t.Fatal(err)
	}
	_, err := Write(t.Context(), Options{Dir: repo.Dir, JobFile: filepath.Join(repo.Dir, "job.yaml"), ConfigFile: filepath.Join(link, "new", "config.yaml")})
	if err == nil || !strings.Contains(err.Error(), "inside the repository") || repo.Git("status", "--porcelain") != "" {
		t.Errorf("want a refusal and no file, got %v", err)
	}
}
