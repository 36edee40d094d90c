package starter

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// project is what a first job needs to know about a code base.
type project struct {
	Kind      string
	Command   string
	Allowlist []string
}

// detect recognises the project in a folder by its build files. A language's
// own test runner comes before make, since its results can be read.
func detect(dir fs.FS) (project, bool) {
	for _, detector := range []func(folder) project{goModule, cargo, maven, gradle, node, python, makefile} {
		if p := detector(folder{dir}); p.Command != "" {
			return p, true
		}
	}
	return project{}, false
}

type folder struct{ files fs.FS }

// has reports whether any of the globs matches a file.
func (f folder) has(globs ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		names, _ := fs.Glob(f.files, glob)
		return len(names) > 0
	})
}

// text joins the files that the globs match.
func (f folder) text(globs ...string) string {
	var all strings.Builder
	for _, glob := range globs {
		names, _ := fs.Glob(f.files, glob)
		for _, name := range names {
			data, _ := fs.ReadFile(f.files, name)
			all.WriteString(strings.TrimPrefix(string(data), "\ufeff") + "\n")
		}
	}
	return all.String()
}

func goModule(f folder) project {
	if !f.has("go.mod") {
		return project{}
	}
	return project{"Go", "go test ./...", []string{"**/*.go", "!**/*_test.go"}}
}

func cargo(f folder) project {
	if !f.has("Cargo.toml") {
		return project{}
	}
	return project{"Rust", "cargo test --offline", []string{"**/src/**/*.rs"}}
}

func maven(f folder) project {
	if !f.has("pom.xml") {
		return project{}
	}
	return project{"Maven", "mvn --offline test", []string{"**/src/main/**"}}
}

func gradle(f folder) project {
	if !f.has("build.gradle", "build.gradle.kts") {
		return project{}
	}
	program := "gradle"
	if f.has("gradlew") {
		program = "./gradlew"
	}
	return project{"Gradle", program + " --offline test", []string{"**/src/main/**"}}
}

func node(f folder) project {
	var manifest struct{ Scripts struct{ Test string } }
	if json.Unmarshal([]byte(f.text("package.json")), &manifest) != nil {
		return project{}
	}
	// `npm init` writes a test script that only says this.
	if test := manifest.Scripts.Test; test == "" || strings.Contains(test, "no test specified") {
		return project{}
	}
	program := "npm"
	switch {
	case f.has("pnpm-lock.yaml"):
		program = "pnpm"
	case f.has("yarn.lock"):
		program = "yarn"
	}
	return project{"Node", program + " test", []string{
		"**/*.{js,jsx,mjs,cjs,ts,tsx}", "!**/*.{test,spec,config}.*", "!**/{test,tests,__tests__}/**",
	}}
}

func python(f folder) project {
	if !f.has("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements*.txt", "test_*.py", "tests/test_*.py") {
		return project{}
	}
	program := "python3"
	for _, venv := range []string{"venv/bin/python", ".venv/bin/python"} {
		if f.has(venv) {
			program = venv
		}
	}
	// unittest would find no test in a file of plain functions.
	tests := f.text("test_*.py", "tests/test_*.py")
	runner := "pytest"
	switch {
	case f.has("pytest.ini", "conftest.py", "tests/conftest.py"), !strings.Contains(tests, "unittest"),
		strings.Contains(tests+f.text("pyproject.toml", "setup.cfg", "tox.ini", "requirements*.txt"), "pytest"):
	case f.has("test_*.py", "tests/__init__.py"):
		runner = "unittest"
	default:
		runner = "unittest discover -s tests"
	}
	return project{"Python", program + " -m " + runner, []string{
		"**/*.py", "!**/test_*.py", "!**/*_test.py", "!**/conftest.py", "!**/tests/**",
	}}
}

func makefile(f folder) project {
	for _, target := range []string{"test", "check"} {
		if regexp.MustCompile(`(?m)^` + target + ` *:([^=]|$)`).MatchString(f.text("GNUmakefile", "[Mm]akefile")) {
			return project{"make", "make " + target, []string{"src"}}
		}
	}
	return project{}
}
