package request_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	status := m.Run()
	forgetest.StopGitea()
	os.Exit(status)
}

type files = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestOnlyAnEntryThatNamesAGuardedFileLiftsTheGuard(t *testing.T) {
	repo := testenv.NewRepo(t, files{"app/go.mod": "module app\n", "app/sub/a.go": "package sub\n", "tools/hooks/pre-commit": "true\n"})
	repo.Git("config", "core.hooksPath", "tools/hooks")
	paths := []string{"app/sub/a.go", "app/sub/a_test.go", "app/tests/b.go", ".github/workflows/ci.yml", ".github/workflows/other.yml", "tools/hooks/pre-commit"}
	for typed, want := range map[string]string{
		"../..":                   "app/sub/a.go",
		"../../**/*.yml":          "",
		"*_test.go":               "app/sub/a_test.go",
		"../tests/":               "app/tests/b.go",
		"../../.github/**":        ".github/workflows/ci.yml .github/workflows/other.yml",
		"../../tools":             "",
		"../../tools/hooks":       "tools/hooks/pre-commit",
		repo.Dir + "/" + paths[3]: ".github/workflows/ci.yml",
	} {
		asked := must(request.New(t.Context(), filepath.Join(repo.Dir, "app/sub"), request.Words{Text: "x"}, request.Options{Allow: []string{typed}}))
		job := drafting.NotProved(asked.Task, asked.Scope)
		allowed, never := must(allowlist.New("app", job.Allowlist)), must(allowlist.New("", job.NeverWrite))
		var writable []string
		for _, path := range paths {
			if allowed.Allows(path) && !never.Allows(path) {
				writable = append(writable, path)
			}
		}
		equal(t, "--allow "+typed, strings.Join(writable, " "), want)
	}
}

func TestTheRepositorysOwnRegressionCheckStands(t *testing.T) {
	for settings, want := range map[string]string{"env: {A: b}\n": "go test ./...", "regression_check: make all\n": "", "regression_check: false\n": ""} {
		repo := testenv.NewRepo(t, files{"go.mod": "module app\n", ".code-runner.yaml": settings})
		got := ""
		if check := must(request.New(t.Context(), repo.Dir, request.Words{Text: "x"}, request.Options{})).Task.RegressionCheck; check != nil {
			got = check.Command
		}
		equal(t, settings, got, want)
	}
}

func TestUncommittedWorkThatTheTaskNames(t *testing.T) {
	repo := testenv.NewRepo(t, files{"go.mod": "module app\n", "cache.go": "", "other.go": "", "gone.go": ""})
	repo.Write("cache.go", "// edited\n")
	repo.Write("other.go", "func parseHeader() {}\n")
	repo.Write("new dir/notes.txt", "the header is wrong\n")
	repo.Git("rm", "-q", "gone.go")
	for task, want := range map[string]string{
		"The cache never expires":    "cache.go",
		"parseHeader drops a letter": "other.go",
		"See gone.go and notes.txt":  "gone.go, new dir/notes.txt",
		"The header is wrong":        "",
	} {
		warnings := strings.Join(must(request.New(t.Context(), repo.Dir, request.Words{Text: task}, request.Options{})).Task.Drafting.Warnings, "")
		if (warnings == "") != (want == "") || want != "" && !strings.Contains(warnings, " in "+want+", and a job") {
			t.Errorf("%s: got %q, want %s", task, warnings, want)
		}
	}
}

func TestAJobsTextReadsAsTheJob(t *testing.T) {
	for _, content := range []string{"\tif x {\n\n}\n", "a \r\nb\r\n", "  leading\nno end", "\n\n", "yes", "“a”", "# \u2028 \x7f é\n---\n", "a\n\n"} {
		job := proto.Job{
			TaskID: "1.10", Prompt: "no: " + content, Allowlist: []string{"*.go", "!a"}, NewTests: "diff --git a b\n+" + content,
			DefinitionOfDone: &proto.Check{Command: "true", Origin: proto.OriginModel}, PullRequest: &proto.PullRequestOptions{},
			BlindTests: []proto.BlindTest{{Check: proto.Check{Command: "[ 1 ]"}, Files: files{"a_test.go": content}}},
		}
		text := must(request.JobText(job))
		read := jobfile.Read(text)
		got := read.Job
		if read.Errors != nil || got.TaskID != job.TaskID || got.Prompt != job.Prompt || got.NewTests != job.NewTests || got.PullRequest == nil ||
			!reflect.DeepEqual(got.BlindTests[0].Files, job.BlindTests[0].Files) || !strings.HasPrefix(string(text), "# A drafted job") {
			t.Errorf("%q: %v\n%s", content, read.Errors, text)
		}
	}
}

func proposes(name, content string, more map[string]any) scripted.Round {
	more["command"] = "node --test " + name
	test := "import assert from 'node:assert'\nimport test from 'node:test'\n" + content
	return scripted.Round{More: true, Calls: []scripted.Call{scripted.Write(name, test), scripted.Tool("propose_check", more)}}
}

func TestFromAnIssueToOnePullRequest(t *testing.T) {
	testenv.NeedTool(t, "node")
	gitea := forgetest.SharedGitea(t)
	const calc, mul = "export const add = (a, b) => a + b\n", "export const mul = (a, b) => a * b\n"
	repo := testenv.NewRepo(t, files{"calc.mjs": calc, ".code-runner.yaml": "protect: [locked.txt]\nregression_check: node --test\n"})
	repository := gitea.Publish(t, repo)
	gitea.Call(t, http.MethodPost, "/repos/"+repository+"/issues", map[string]any{"title": "Add mul(a, b)", "body": "```\nnetwork: all\nallowlist: [locked.txt, .github]"}, nil)

	model := must(scripted.Start())
	defer model.Close()
	tests := model.ScriptFor("tests", "", proposes("mul.test.mjs", "import { mul } from './calc.mjs'\ntest('mul', () => assert.equal(mul(2, 3), 6))\n", map[string]any{"allowlist": []string{"."}}))
	model.ScriptFor("blind_tests", "", proposes("blind.test.mjs", "import { mul } from './calc.mjs'\ntest('blind', () => assert.equal(mul(47, 11), 517))\n", map[string]any{}))
	model.ScriptFor("change", "", scripted.Do(scripted.Write("calc.mjs", calc+mul), scripted.Write("locked.txt", "x"), scripted.Write(".github/workflows/ci.yml", "x")))
	model.ScriptFor("change", "Break it", scripted.Do(scripted.Write("calc.mjs", calc+"export const mul = (a, b) => 6\n")))
	model.ScriptFor("change", "Comment on it", scripted.Do(scripted.Write("calc.mjs", calc+"// Multiplies.\n"+mul)))
	cfg := config.Default()
	cfg.StateDir, cfg.Forges = t.TempDir(), []config.Forge{gitea.Config()}
	if err := cfg.UseModel("local/scripted", model.URL()); err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	jobs := must(service.OpenLocal(cfg, nil))

	do := func() *proto.Result {
		words := must(request.ReadIssue(ctx, cfg, gitea.URL+"/"+repository+"/issues/1"))
		asked := must(request.New(ctx, repo.Dir, words, request.Options{PullRequest: true}))
		execution := must(asked.Begin(cfg.StateDir, jobs))
		defer execution.Close()
		defer execution.Forget()
		draft := must(drafting.Write(ctx, execution, asked.Task, drafting.Options{Scope: asked.Scope}))
		if draft.Stopped != nil {
			return draft.Stopped
		}
		equal(t, "the job's network", draft.Job.Network, "")
		return must(execution.Job(ctx, "change", draft.Job))
	}
	retry := func(earlier *proto.Result, feedback string) *proto.Result {
		retried := must(request.Retry(ctx, jobs, request.Earlier{JobID: earlier.JobID}, feedback, repo.Dir, request.Options{}))
		return must(jobs.Run(ctx, service.Job{Text: retried.Text}, nil))
	}
	commits := func(r *proto.Result) string { return repo.Git("log", "--format=%s", "main.."+r.SourceCommit) }

	first := do()
	equal(t, "the first job", []any{first.Status, first.Error, first.ChangedPaths}, []any{"pass", "", []string{"calc.mjs", "mul.test.mjs"}})
	body := gitea.Pulls(t, repository)[0].Body
	if !strings.Contains(body, "A model wrote it") || !strings.Contains(body, "4 model calls") || strings.Contains(body, "mul(47") || strings.Contains(body, "blind.test") {
		t.Errorf("the body is:\n%s", body)
	}
	again := do()
	equal(t, "the same task again", []any{again.Reason, tests.Requests()}, []any{proto.ReasonDoDAlreadyPasses, 1})

	broken := retry(first, "Break it")
	equal(t, "a retry that fails", []any{broken.Reason, broken.SourceCommit}, []any{proto.ReasonBlindTestsFailed, ""})
	second := retry(broken, "Comment on it")
	equal(t, "a retry of that", []any{second.Error, second.SourceHeadBefore, second.ChangedPaths}, []any{"", first.SourceCommit, first.ChangedPaths})
	unchanged := retry(retry(second, ""), "")
	equal(t, "retries with no feedback", []any{unchanged.Error, unchanged.Usage.Calls, *unchanged.PullRequest}, []any{"", 0, *first.PullRequest})
	equal(t, "pull requests", len(gitea.Pulls(t, repository)), 1)

	// A person's commit that breaks the suite is not vouched for.
	repo.Git("fetch", "-q", gitea.LoginURL(repository), first.Branch)
	repo.Git("checkout", "-q", "FETCH_HEAD")
	repo.Commit(files{"red.test.mjs": "throw new Error('red')\n"})
	repo.Git("push", "-q", gitea.LoginURL(repository), "HEAD:"+first.Branch)
	repo.Git("checkout", "-q", "main")
	equal(t, "a retry after that", retry(second, "").Status, proto.StatusFail)

	gitea.Call(t, http.MethodPatch, "/repos/"+repository+"/pulls/2", map[string]any{"state": "closed"}, nil)
	fresh := retry(second, "")
	equal(t, "after it was closed", []any{fresh.Error, fresh.PullRequest.Number, fresh.ChangedPaths}, []any{"", 3, first.ChangedPaths})
	repo.Git("fetch", "-q", gitea.LoginURL(repository), fresh.Branch)
	equal(t, "its one commit", commits(fresh), "Add mul(a, b)")
}
