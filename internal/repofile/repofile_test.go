package repofile_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/proto"
)

func TestAFaultNamesItsLineAndItsFix(t *testing.T) {
	for text, says := range map[string]string{
		"setup: make\nprotcet: [a]":                        `line 2: .code-runner.yaml: unknown key "protcet" looks like a slip for protect`,
		"setup: make\nowners:":                             `line 2: .code-runner.yaml: unknown key "owners"`,
		"network: dependencies":                            "only a job can set",
		"read_paths: [/etc]":                               "a setting of the host",
		"carry:\n  - a\n  - ../b":                          "line 3: .code-runner.yaml: carry[1]: pattern \"../b\" leads out",
		"protect: [ci, '!*.yaml']":                         "an exclusion covers .code-runner.yaml",
		"regression_check: {command: x, retries: 2}":       `unknown key "regression_check.retries"`,
		"regression_check: {timeout_seconds: 5}":           "it has no command",
		"regression_check: true":                           "true names no check",
		"regression_check: {command: x, junit_xml: ../r}":  "junit_xml",
		"format: 'fmt ('":                                  "format: shell syntax error",
		"env:\n  A: b\n  CODE_RUNNER_REPORTS: /tmp/others": "line 3",
		"protect: ci, docs":                                "reads as one name",
		"env:\n  A: b\n  protect: ci":                      "move it out of env",
		"- setup":                                          "a list stands where a map belongs",
		"schema_version: 2":                                "upgrade",
		"setup: a\nsetup: b\nx: y":                         "line 2",
	} {
		if _, err := repofile.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s\n got %v\nwant %s", text, err, says)
		}
	}
}

func TestTheFileProtectsItselfInAnyLetterCase(t *testing.T) {
	f, err := repofile.Parse([]byte("\ufeffprotect: [/ci, '!ci/notes.md']\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		".code-runner.yaml": true, ".Code-Runner.YAML": true, ".code-runner.yaml/x": true, "ci/run": true,
		"ci/notes.md": false, "docs/.code-runner.yaml": false,
	} {
		if got := f.Protected.Allows(name); got != want {
			t.Errorf("%s: protected = %t", name, got)
		}
	}
}

func TestAJobOverridesTheDefaults(t *testing.T) {
	f, err := repofile.Parse([]byte("setup: s\nformat: f\nregression_check: r\nenv: {A: repo, B: repo}"))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"env: {B: job}": "setup format regression_check",
		"env: {B: job}\nsetup: own\nregression_check: own":              "format",
		"env: {B: job}\nsetup: ''\nformat: ''\nregression_check: false": "",
	} {
		job := jobfile.Read([]byte(text)).Job
		taken, _ := f.Apply(&job, "")
		if got := strings.Join(taken, " "); got != want || job.Env["A"] != "repo" || job.Env["B"] != "job" || want == "" && job.Setup+job.Format != "" {
			t.Errorf("%s: took %q, and the job is %+v", text, got, job)
		}
	}
}

func TestAFileOfTheSecondReleaseStillLoads(t *testing.T) {
	f, err := repofile.Parse(golden.Read(t, "v2/repository.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var job proto.Job
	f.Apply(&job, "")
	golden.WantWhole(t, []byte(`{"setup": "npm ci", "format": "npx prettier --write .", "env": {"TZ": "UTC"},
		"regression_check": {"command": "npm test", "timeout_seconds": 900, "junit_xml": "reports/*.xml", "repeat": 2}}`), job)
	if !f.Protected.Allows(".github/workflows/ci.yml") || !f.Carry.Allows(".env.test") {
		t.Error("protect or carry is lost")
	}
}
