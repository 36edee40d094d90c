package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

const secret = "SECRET-4711"

func read(path string) scripted.Call { return scripted.Tool("read_file", fields{"path": path}) }

func TestHiddenFilesAreOnlyForBlindTests(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"tests/hidden.sh": "# " + secret + "\n" + blindCheck + "\n", "tests/open.sh": "# open\n"})
	j := f.job(fields{"allowlist": "**", "hidden": "tests/hidden.sh", "blind_tests": "sh tests/hidden.sh"}, scripted.Do(
		scripted.Shell("ln -s tests/hidden.sh peek; cat peek tests/*; grep -r SECRET ."),
		read("peek"), read("tests/hidden.sh"), read(".git/index"),
		scripted.Tool("search", fields{"pattern": "SECRET"}),
		scripted.Shell("git show HEAD:tests/hidden.sh; git diff; git checkout -f HEAD -- .; git cat-file --batch-all-objects --batch; cat tests/*"),
		scripted.Write("peek", "true\n"), scripted.Write("tests/hidden.sh", "true\n"), scripted.Write("tests/hidden.sh/x", ""),
		scripted.Shell("rm -rf peek tests; echo x > tests"),
		scripted.Shell("rm -rf tests; mkdir tests; echo true > tests/hidden.sh; echo new > tests/new.sh"),
		scripted.Write("add.sh", overfit),
	))
	r := f.run(j, proto.ReasonBlindTestsFailed)
	lacks(t, "what left the barrier", j.Seen()+asJSON(r), secret)
	equal(t, "commit", f.Git("show", "--name-status", "--no-renames", "--format=", r.SourceCommit), "M\tadd.sh\nA\ttests/new.sh\nD\ttests/open.sh")
}

func TestARetryLearnsOnlyTheHint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	harness := t.TempDir()
	if err := os.WriteFile(filepath.Join(harness, "answer"), []byte(secret), 0o644); err != nil {
		t.Fatal(err)
	}
	f.config.Sandbox.BlindPaths = []string{harness}
	blind := fields{
		"name": "sums", "hint": "try other numbers", "command": "./check/run",
		"files": files{"check/run": "#!/bin/sh\nmkdir -p ~/.cache/go-build\n" +
			"tee /tmp/s /dev/shm/s ~/s ~/.cache/go-build/s s < " + harness + "/answer || exit 1\n" + blindCheck + "\n"},
	}
	look := scripted.Shell("cat /tmp/s /dev/shm/s ~/s ~/.cache/go-build/s s check/run " + harness + "/answer /proc/*/environ /proc/*/cmdline; " +
		"grep -r 4711 " + f.config.StateDir + "; git log --all -p; echo looked-$((6*7))")
	var events strings.Builder
	j := f.job(fields{"blind_tests": []fields{blind}, "blind_attempts": 2}, fake, scripted.Do(look, scripted.Write("add.sh", fixed)))
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Events: func(e proto.Event) { events.WriteString(asJSON(e)) }}, "")

	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)
	equal(t, "commit", r.SourceCommit+r.RevertCommit, f.Git("rev-parse", "main"))
	contains(t, "the model's view", j.Seen(), "try other numbers", "looked-42")
	log, _ := os.ReadFile(r.Artifacts["1.2.blind-1.log"])
	contains(t, "the blind log", string(log), secret)

	f.Commit(files{"add.sh": broken})
	later := f.job(nil, scripted.Do(look, scripted.Write("add.sh", fixed)))
	f.run(later, "")
	transcript, _ := os.ReadFile(r.Artifacts["1.2.transcript.jsonl"])
	lacks(t, "what left the barrier", j.Seen()+later.Seen()+asJSON(r)+events.String()+string(transcript), secret, "10 7")
}

func TestARetryThatChangesNothingDoesNotLandAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.run(f.job(fields{"blind_attempts": 3}, fake), proto.ReasonBlindTestsFailed)
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
	equal(t, "rolled back", r.SourceRollbackApplied, true)
}

func TestAJobFileInTheRepositoryIsHidden(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"jobs/[1].yaml": secret})
	f.Write("untracked.yaml", secret)
	j := f.job(fields{"allowlist": "**"}, scripted.Do(scripted.Shell("cat jobs/* *.yaml; rm -r jobs"), scripted.Write("add.sh", fixed)))
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Files: []string{f.Dir + "/jobs/[1].yaml", f.Dir + "/untracked.yaml"}}, "")
	lacks(t, "the model's view", j.Seen(), secret)
	equal(t, "changed", strings.Join(r.ChangedPaths, ","), "add.sh")
}

func TestGitWorksInsideButHasNoHistory(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"hidden.txt": "h\n"}, func(t *testing.T, f *fixture) {
		f.Git("checkout", "-qb", "answer-branch")
		f.Commit(files{"add.sh": fixed + "# " + secret + "\n"})
		f.Git("checkout", "-q", "main")
		f.run(f.job(fields{"title": secret}, scripted.Do(scripted.Write("add.sh", overfit+"# "+secret+"\n"))), proto.ReasonBlindTestsFailed)
		head := f.Commit(files{"notes.txt": "newer\n"})
		config := f.Read(".git/config")

		j := f.job(fields{"hidden": "hidden.txt", "definition_of_done": "touch notes.txt && git diff --exit-code notes.txt && " + visibleCheck}, scripted.Do(
			scripted.Shell("git log --all -p; git branch -a; git reflog; git cat-file --batch-all-objects --batch"),
			scripted.Write("add.sh", fixed),
			scripted.Shell(`echo "status=$(git status --porcelain | tr ' \n' '_,') head=$(git rev-parse HEAD) files=$(git ls-files | tr '\n' ,)"; git diff`),
			scripted.Shell("echo x >> notes.txt; git diff notes.txt"),
			scripted.Shell("git config core.hooksPath x; git commit -qam mine; git tag mine"),
		))
		f.run(j, "")
		lacks(t, "the model's view", j.Seen(), secret, "answer-branch")
		contains(t, "the model's view", j.Seen(), "status=_M_add.sh, head="+head+" files=add.sh,notes.txt,", "-echo $(($1 - $2))", " newer\n+x")
		equal(t, "config", f.Read(".git/config"), config)
		equal(t, "tags", f.Git("tag"), "")
	})
}

func TestFileToolsStayInTheWorktree(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": ".env\n"})
	outside := t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "file"), []byte(secret), 0o644); err != nil {
		t.Fatal(err)
	}
	f.Write(".env", secret)
	j := f.job(fields{"allowlist": []string{"add.sh", "links", ".env"}, "apply_to_source": nil}, scripted.Do(
		scripted.Shell("mkdir links; cd links; ln -s "+outside+" dir; ln -s "+outside+"/file file; ln -s ../../../../../../../../.."+outside+"/file up; "+
			"ln -s ../notes.txt notes; ln -s loop loop; ln -s "+f.Dir+"/.env env; cat ../.env env"),
		read("links/dir/file"), read("links/file"), read("links/up"), read("links/loop"), read("links/env"), read(".env"), read(outside+"/file"),
		scripted.Tool("search", fields{"pattern": "SECRET"}), scripted.Tool("search", fields{"pattern": "SECRET", "glob": "links/dir/*"}),
		scripted.Write("links/dir/new", "x"), scripted.Write("links/file", "x"), scripted.Write("links/notes", "x"), scripted.Write(".env", "x"),
		scripted.Write("links/.git/config", "x"), scripted.Write("links/GIT~1/x", "x"), scripted.Write("links/.git./x", "x"),
		scripted.Write("add.sh", fixed),
	))
	r := f.run(j, "")
	lacks(t, "the model's view", j.Seen(), secret)
	equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh links/dir links/file links/loop links/notes links/up")
	left, _ := os.ReadDir(outside)
	content, _ := os.ReadFile(filepath.Join(outside, "file"))
	equal(t, "files outside", len(left), 1)
	equal(t, "the file outside", string(content), secret)
}
