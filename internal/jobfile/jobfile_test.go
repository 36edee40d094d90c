package jobfile_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

const shortJob = `task_id: 1.10
prompt: |

  Fix the cache.
  It never expires.
allowlist: src/cache.py
read_context: [README.md, "src/a.py:10-50", "b.py:7", "c.py:3-", {path: d.py, end_line: "9"}, null]
definition_of_done: pytest -q
blind_tests:
  - true
  - {name: ttl, command: pytest t.py, assertion: 0, files: {./t.py: "", d/u.py: "x\n"}, test_results: off}
apply_to_source: "true"
blind_gate: Before-Apply
branch: refs/heads/fix/é
max_rounds: "3"
max_tokens: 1e6
max_cost_usd: "0.50"
env: {DEBUG: True, PORT: 08080, EMPTY: "", GONE: null}
metadata: {n: 12345678901234567890, ok: True, v: 1.10}
title: null
mode: iterative
`

func check(command string) proto.Check {
	return proto.Check{Command: command, Assertion: []string{"exit_code == 0"}, TimeoutSeconds: 600, TestResults: proto.TestResultsAuto}
}

func TestShortFormsAndDefaults(t *testing.T) {
	want := proto.Job{
		TaskID: "1.10", Title: "Fix the cache.", CommitMessage: "Fix the cache.", Prompt: "\nFix the cache.\nIt never expires.\n",
		Branch: "fix/é", Allowlist: []string{"src/cache.py"},
		ReadContext: []proto.Excerpt{
			{Path: "README.md"}, {Path: "src/a.py", StartLine: 10, EndLine: 50}, {Path: "b.py", StartLine: 7, EndLine: 7},
			{Path: "c.py", StartLine: 3}, {Path: "d.py", EndLine: 9},
		},
		DefinitionOfDone: new(check("pytest -q")), Baseline: proto.BaselineRed,
		BlindTests: []proto.BlindTest{{Name: "blind-1", Check: check("true")}, {
			Name: "ttl", Files: map[string]string{"t.py": "", "d/u.py": "x\n"},
			Check: proto.Check{Command: "pytest t.py", Assertion: []string{"0"}, TimeoutSeconds: 600, TestResults: proto.TestResultsOff},
		}},
		BlindGate: proto.BeforeApply, BlindAttempts: 1,
		ApplyToSource: true, CommitOnSuccess: new(true), RollbackOnFailure: new(true),
		Network: proto.NetworkNone, Env: map[string]string{"DEBUG": "True", "PORT": "08080", "EMPTY": ""},
		MaxRounds: 3, TimeoutSeconds: 1800, MaxTokens: 1_000_000, MaxCostUSD: 0.5,
		Metadata: json.RawMessage(`{"n":12345678901234567890,"ok":true,"v":1.10}`),
	}
	f := jobfile.Read([]byte(shortJob))
	if diff := cmp.Diff(want, f.Job); diff != "" || f.Errors != nil || f.Warnings != nil {
		t.Errorf("%s%v%v", diff, f.Errors, f.Warnings)
	}

	text, err := jobfile.ToJSON([]byte(shortJob), map[string]any{"job_id": "j-1", "max_rounds": 4, "branch": nil})
	if err != nil {
		t.Fatal(err)
	}
	want.JobID, want.MaxRounds, want.Branch = "j-1", 4, ""
	if diff := cmp.Diff(want, jobfile.Read(text).Job); diff != "" {
		t.Errorf("after ToJSON: %s", diff)
	}
}

func TestEveryFieldOfTheJobTypeIsRead(t *testing.T) {
	for prefix, typ := range map[string]reflect.Type{
		"": reflect.TypeFor[proto.Job](), "definition_of_done:\n  ": reflect.TypeFor[proto.Check](),
		"blind_tests:\n- ": reflect.TypeFor[proto.BlindTest](), "read_context:\n- ": reflect.TypeFor[proto.Excerpt](),
	} {
		for _, field := range reflect.VisibleFields(typ) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				f := jobfile.Read([]byte(prefix + name + ": [[x]]"))
				if len(f.Errors) == 0 || !strings.Contains(f.Errors[0].Field, name) || strings.Contains(f.Errors[0].Cause, "unknown") {
					t.Errorf("%s%s: a bad value gives %v %v", prefix, name, f.Errors, f.Warnings)
				}
			}
		}
	}
}

func TestErrorsNameTheFieldTheLineAndTheFix(t *testing.T) {
	for _, tc := range []struct{ text, field, says string }{
		{"task_id: ../x", "task_id", "not a valid id"},
		{"schema_version: 3", "schema_version", "upgrade"},
		{"task_id: -x", "task_id", "starting with a letter or digit"},
		{"job_id: a.b", "job_id", "not a valid id"},
		{"job_id: " + strings.Repeat("j", 129), "job_id", "up to 128"},
		{"{cwd: ., repo: /r}", "repo", "both cwd and repo"},
		{"repo: --upload-pack=secret", "repo", "starts with -"},
		{"repo: ext::sh -c secret", "repo", "runs a command"},
		{"branch: a..b", "branch", "not a valid branch name"},
		{"branch: --force", "branch", "not a valid branch name"},
		{"target_branch: HEAD", "target_branch", "not a valid branch name"},
		{"target_branch: x.lock", "target_branch", "not a valid branch name"},
		{"max_rounds: -1", "max_rounds", "from 1 to 100"},
		{"max_rounds: 0", "max_rounds", "from 1 to 100"},
		{"max_rounds: 2.5", "max_rounds", "whole number"},
		{"timeout_seconds: 99999999999999999999", "timeout_seconds", "from 1 to 604800"},
		{"timeout_seconds: 10m", "timeout_seconds", "no unit"},
		{"blind_attempts: 4", "blind_attempts", "from 1 to 3"},
		{"max_cost_usd: .nan", "max_cost_usd", "plain number"},
		{"apply_to_source: maybe", "apply_to_source", "true or false"},
		{"network: true", "network", "none or setup or dependencies or all"},
		{"baseline: green", "baseline", "red or any"},
		{`prompt: "a\0b"`, "prompt", "NUL"},
		{"prompt: [a, b]", "prompt", "a list stands where text belongs"},
		{`allowlist: [a, "b\nc"]`, "allowlist[1]", "line break"},
		{"allowlist: [" + strings.Repeat("a,", 2001) + "]", "allowlist", "limit is 2000"},
		{"read_context: a.py:50-10", "read_context[0]", "ends before it starts"},
		{"read_context: [a.py: 1-2]", "read_context[0]", "no path"},
		{"env: {A=secret: x}", "env", "not a variable's name"},
		{"env: [A=secret]", "env", "NAME: value"},
		{"metadata: text", "metadata", "where a map belongs"},
		{"metadata: {a: '" + strings.Repeat("<", 12_000) + "'}", "metadata", "limit is 65536"},
		{"definition_of_done: [ -f x ]", "definition_of_done", "single quotes"},
		{"definition_of_done: {command: x, blind_tests: secret}", "definition_of_done", "move it out"},
		{"blind_tests: [{command: x, hidden: secret}]", "blind_tests[0]", "move it out"},
		{"apply_to_sorce: true", "apply_to_sorce", "rename it to apply_to_source"},
		{"taskId: a", "taskId", "rename it to task_id"},
		{"{allowlist: a, allowlsit: b}", "allowlsit", "keep only allowlist"},
		{"definition_of_done: {command: x, assertions: y}", "definition_of_done.assertions", "rename it to assertion"},
		{"blind_test: secret", "blind_test", "rename it to blind_tests"},
		{"blind_tests: [{comand: secret}]", "blind_tests[0].comand", "rename it to command"},
		{"blind_tests: [grep secret: x]", "blind_tests[0]", "single quotes"},
		{"blind_tests: [{command: x, secret.py: y}]", "blind_tests[0]", "under files"},
		{"blind_tests: [{command: x, timeout_seconds: secret}]", "blind_tests[0].timeout_seconds", "whole number"},
		{"blind_tests: [secret, {name: blind-1, command: x}]", "blind_tests[1].name", "same name as blind_tests[0]"},
		{"blind_tests: {command: x, files: {secret/.GIT/hooks/x: y}}", "blind_tests[0].files", ".git"},
		{"blind_tests: {command: x, files: {secret: a, secret/b: b}}", "blind_tests[0].files", "inside the other"},
		{"blind_tests: {command: x, files: {secret/: a}}", "blind_tests[0].files", "does not name a file"},
		{"blind_tests: {command: x, files: [secret]}", "blind_tests[0].files", "path: text"},
		{"blind_tests: {command: x, files: {a: x, secret: }}", "blind_tests[0].files", "no content"},
		{"- task_id: a", "job", "a list, not a map"},
	} {
		f := jobfile.Read([]byte("# a job\n" + tc.text))
		if len(f.Errors) != 1 {
			t.Errorf("%.60q: got %v, want one error", tc.text, f.Errors)
			continue
		}
		e := f.Errors[0].FieldError()
		if e.Field != tc.field || !strings.HasPrefix(e.Error, "line 2: ") || e.Fix == "" || !strings.Contains(e.Error+e.Fix, tc.says) {
			t.Errorf("%.60q: got %+v, want %s and %q", tc.text, e, tc.field, tc.says)
		}
		if all := fmt.Sprintf("%v %v %s", f.Errors, f.Warnings, f.Repairs); strings.Contains(all, "secret") || f.Job.TaskID+f.Job.JobID != "" && tc.field != "taskId" {
			t.Errorf("%.60q: quoted a secret or kept a bad id: %s", tc.text, all)
		}
	}
}

func TestUnknownKeysWarn(t *testing.T) {
	f := jobfile.Read([]byte("timeout: 5\nlane: a\ndefinition_of_done: {command: x, expect: y}\nlang: go\nrunner: x\ndirty_worktree_policy: x\nassertion: ok"))
	want := []string{`line 1: unknown key "timeout" is ignored; the nearest known key is timeout_seconds`, `line 2: unknown key "lane"`, `line 3: unknown key "definition_of_done.expect"`,
		`line 7: unknown key "assertion" is ignored; the nearest known key is baseline, but this one belongs under definition_of_done`}
	if len(f.Warnings) != len(want) || f.Errors != nil {
		t.Fatalf("got %q, %v", f.Warnings, f.Errors)
	}
	for i := range want {
		if !strings.HasPrefix(f.Warnings[i].Warning(), want[i]) {
			t.Errorf("got %q, want %q", f.Warnings[i], want[i])
		}
	}
}

func TestAnUnreadableJobKeepsItsIDs(t *testing.T) {
	for _, text := range []string{
		`{"metadata": {"job_id": "inner"}, "job_id": "j-1", "task_id": 1.10, "prompt": "cut sho`,
		`{"job_id": "j-1", "task_id": "1.10", "prompt": "` + strings.Repeat("x", jobfile.MaxBytes) + `"}`,
		"metadata:\n  job_id: inner\njob_id: 'j-1'\ntask_id: 1.10 # note\nprompt: a\nprompt: b\n",
	} {
		if f := jobfile.Read([]byte(text)); !f.Unreadable || f.Job.JobID != "j-1" || f.Job.TaskID != "1.10" {
			t.Errorf("%.60q: got ids %q and %q, and %v", text, f.Job.JobID, f.Job.TaskID, f.Errors)
		}
	}
}

func TestTitlesAreOneBoundedLine(t *testing.T) {
	for text, want := range map[string]string{
		`title: "a\nb\e[0m"`:                   "a b",
		"prompt: " + strings.Repeat("é", 5000): strings.Repeat("é", 199) + "…",
	} {
		if got := jobfile.Read([]byte(text)).Job.Title; got != want {
			t.Errorf("%.30q: the title is %q", text, got)
		}
	}
}

func TestNewIDsAreValidAndDistinct(t *testing.T) {
	id := jobfile.NewID()
	if got := jobfile.Read([]byte("job_id: " + id)).Job.JobID; got != id || id == jobfile.NewID() {
		t.Errorf("%q reads as %q, or came twice", id, got)
	}
}

func BenchmarkRead(b *testing.B) {
	for b.Loop() {
		jobfile.Read([]byte(shortJob))
	}
}
