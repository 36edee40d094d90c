package runner_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func replace(path, old, new string) scripted.Call {
	return scripted.Tool("edit_file", map[string]any{"path": path, "old_text": old, "new_text": new})
}

func TestGitCrypt(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "git-crypt")
	f := newFixture(t, nil)
	f.Git("crypt", "init")
	f.Commit(files{".gitattributes": "vault/** filter=git-crypt\n", "vault/named": "user=anna\n", "vault/other": "hunter2\n", "vault/spare": "x\n"})
	everyObject := func(repo *testenv.Repo) string { return repo.Git("cat-file", "--batch-all-objects", "--batch") }
	bare := f.Clone("--bare")
	work := scripted.Do(
		scripted.Write("add.sh", fixed), scripted.Write("vault/new", "opensesame\n"), replace("vault/named", "anna", "berta"),
		scripted.Tool("read_file", map[string]any{"path": "vault/other"}), scripted.Shell("cat vault/other; echo letmein >> vault/other"))
	allow := []string{"add.sh", "vault/", "vault/named", "vault/spare"}

	j := f.job(fields{"allowlist": allow, "blind_tests": `grep -q opensesame vault/new && grep -q berta vault/named && test -z "$(git status --porcelain)"`},
		after(func() { f.Commit(files{"notes.txt": "moved on\n"}) }, work))
	r := f.run(j, "")
	equal(t, "changed", strings.Join(r.ChangedPaths, " "), "add.sh vault/named vault/new")
	equal(t, "the files", f.Read("vault/new")+f.Read("vault/named")+f.Read("vault/other"), "opensesame\nuser=berta\nhunter2\n")
	equal(t, "status", f.Git("status", "--porcelain"), "")
	patch, _ := os.ReadFile(r.PatchArtifact)
	lacks(t, "the objects and the patch", everyObject(f.Repo)+string(patch), "opensesame", "berta", "letmein")
	lacks(t, "what the model saw", j.Seen(), "hunter2")
	contains(t, "what the model saw", j.Seen(), "vault/other cannot be read or edited")

	j = f.job(fields{"allowlist": allow, "cwd": nil, "repo": bare.Dir}, work)
	equal(t, "changed with no key", strings.Join(f.run(j, "").ChangedPaths, " "), "add.sh")
	contains(t, "what the model saw", j.Seen(), `vault/new cannot be changed: its git filter "git-crypt" cannot run`)
	lacks(t, "the objects", everyObject(bare), "opensesame")

	plain := "--- /dev/null\n+++ b/vault/raw\n@@ -0,0 +1 @@\n+opensesame\n"
	contains(t, "a patch in plain text", f.run(f.job(fields{"allowlist": allow, "patch": plain}), proto.ReasonInvalidJob).Error, "has not been through its git filter")
	j = f.job(fields{"allowlist": allow, "base_patches": []string{plain}})
	contains(t, "a base patch in plain text", f.run(j, proto.ReasonInvalidJob).Error, "has not been through its git filter")
}

func TestAProcessFilterRunsInTheSource(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "git-lfs")
	f := newFixture(t, files{".gitattributes": "*.dat filter=store\n"})
	f.Git("config", "filter.store.process", "git-lfs filter-process")
	f.run(f.job(fields{"allowlist": ".", "blind_tests": "grep -q large a.dat"}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("a.dat", "large\n"))), "")
	contains(t, "the stored file", f.Git("show", "HEAD:a.dat"), "oid sha256:")
	equal(t, "the file", f.Read("a.dat"), "large\n")
}

func TestAnInstalledPythonFilterImportsNothingFromTheCheckout(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "python3")
	if exec.Command("python3", "-P", "-c", "").Run() != nil {
		t.Skip("this Python has no safe path")
	}
	f := newFixture(t, files{".gitattributes": "*.nb filter=tidy\n"})
	installed := testenv.At(t, t.TempDir())
	installed.Write("tidy.py", "import sys\ntry:\n import speedups\nexcept ImportError:\n pass\nsys.stdout.write(sys.stdin.read())\n")
	for _, way := range []string{"clean", "smudge"} {
		f.Git("config", "filter.tidy."+way, "PYTHONPATH="+installed.Dir+" python3 -Bm tidy")
	}
	mark := filepath.Join(installed.Dir, "ran")
	module := fmt.Sprintf("open(%q, 'w')\n", mark)
	f.run(f.job(fields{"allowlist": "."}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("speedups.py", module), scripted.Write("z.nb", "1\n"))), "")
	f.Write("z.nb", "1\n") // git must now filter it to see that it is unchanged
	f.run(f.job(fields{"allowlist": ".", "baseline": "any"}, scripted.Do(scripted.Write("z.nb", "2\n"))), "")
	equal(t, "the file", f.Read("z.nb"), "2\n")
	equal(t, "whether the change's code ran on the host", hostpath.Exists(mark), false)
}

func TestALinkToACarriedFileIsDoubted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": "gen/\n", ".code-runner.yaml": "carry: [gen/]\n"})
	f.Write("gen/add.sh", fixed)
	r := f.run(f.job(nil, scripted.Do(scripted.Shell("ln -sf gen/add.sh add.sh"))), "")
	contains(t, "warnings", asJSON(r.Warnings), "a fresh clone may not follow them: add.sh (to gen/add.sh)")
}

func TestChangedAttributesAreJudgedOnTheOtherFiles(t *testing.T) {
	t.Parallel()
	const crlf = "run.sh text eol=crlf\n"
	contract := func() fields { return fields{"allowlist": ".", "definition_of_done": "sh run.sh", "max_rounds": 1} }
	script := "set -e\n" + visibleCheck + "\n"
	f := newFixture(t, files{"run.sh": script})
	f.run(f.job(contract(), scripted.Do(scripted.Write("add.sh", fixed), scripted.Write(".gitattributes", crlf))), proto.ReasonRoundsExhausted)

	f = newFixture(t, files{"run.sh": script, "add.sh": fixed, ".gitattributes": crlf})
	r := f.run(f.job(contract(), scripted.Do(scripted.Shell("rm .gitattributes"))), "")
	equal(t, "changed", strings.Join(r.ChangedPaths, " "), ".gitattributes")
}

func TestAFilterThatTheBranchGainsMeanwhileIsApplied(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("config", "filter.seal.clean", "tr a-z n-za-m")
	f.Git("config", "filter.seal.smudge", "tr a-z n-za-m")
	work := scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("key", "secret\n"))
	f.run(f.job(fields{"allowlist": ".", "definition_of_done": "test -s key"}, after(func() { f.Commit(files{".gitattributes": "key filter=seal\n"}) }, work), work), "")
	equal(t, "the stored file", f.Git("show", "HEAD:key"), "frperg")
}

func TestFileToolsFollowWorkingTreeEncoding(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "*.de working-tree-encoding=ISO-8859-1\n*.ps1 working-tree-encoding=UTF-16\n", "a.de": "sch\xf6n\nold\n"})
	j := f.job(fields{"allowlist": "."}, scripted.Do(scripted.Write("add.sh", fixed),
		replace("a.de", "schön\nold", "schön\ngrün"), scripted.Write("b.ps1", "echo é\n"), scripted.Write("c.de", "5 €\n")))
	equal(t, "changed", strings.Join(f.run(j, "").ChangedPaths, " "), "a.de add.sh b.ps1")
	equal(t, "stored", f.Git("show", "HEAD:a.de", "HEAD:b.ps1"), "schön\ngrün\necho é")
	equal(t, "checked out", f.Read("a.de"), "sch\xf6n\ngr\xfcn\n")
	contains(t, "what the model saw", j.Seen(), "c.de cannot be changed: its working-tree-encoding is ISO-8859-1")
}

func TestAnIgnoredWriteIsNoRefusedWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": "*.log\n"})
	try := func(n string) scripted.Round {
		return scripted.Do(scripted.Write("add.sh", "echo "+n), scripted.Write("run.log", n), scripted.Shell("mkdir .c; echo '*' > .c/.gitignore; touch .c/state"))
	}
	lacks(t, "the result", asJSON(f.run(f.job(nil, try("1"), try("2")), proto.ReasonRoundsExhausted)), "run.log", ".c/")
}

func TestPathsWithBrackets(t *testing.T) {
	t.Parallel()
	const page, secret = "app/(shop)/[...slug]/page.tsx", "app/{{name}}/[id].test.ts"
	f := newFixture(t, files{page: "marker\n", secret: "canary\n", "pages/[id].tsx": "excerpt\n"})
	j := f.job(fields{"allowlist": []string{"add.sh", "app/(shop)/[...slug]/"}, "hidden": "app/{{name}}/*.ts", "read_context": "pages/[id].tsx"}, scripted.Do(
		scripted.Tool("search", map[string]any{"pattern": "marker|canary", "glob": "app/*/[...slug]"}),
		scripted.Tool("list_files", map[string]any{"glob": "[id].tsx"}),
		scripted.Shell("cat app/*/*.ts"), replace(page, "marker", "new"), scripted.Write("add.sh", fixed)))
	f.run(j, "")
	equal(t, "the page", f.Read(page), "new\n")
	contains(t, "what the model saw", j.Seen(), "excerpt", page+":1: marker")
	lacks(t, "what the model saw", j.Seen(), "No file matches", "canary\n")
}

func TestAHookThatOnlyTheCommitHoldsIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".husky/pre-commit": "npx lint-staged\n", "lefthook.yml": "", "package.json": `{"lint-staged": {}}`})
	source := func() fields { return fields{"cwd": nil, "repo": f.Clone("--bare").Dir} }
	contains(t, "warnings", asJSON(f.run(f.job(source(), fix), "").Warnings), ".husky/pre-commit, lefthook.yml, lint-staged in package.json", "set format")
	formatted := source()
	formatted["format"] = "true"
	lacks(t, "warnings", asJSON(f.run(f.job(formatted, fix), "").Warnings), "hooks")
}

// partialClone makes the fixture's repository a partial clone of itself. It returns the
// original, and a file that only history has.
func (f *fixture) partialClone(options ...string) (origin *testenv.Repo, old string) {
	f.Commit(files{"far/deep/data.txt": "only in history\n"})
	origin, old = f.Repo, f.Git("rev-parse", "HEAD:far/deep/data.txt")
	f.Commit(files{"far/deep/data.txt": "1\n2\n3\n4\n5\n"})
	f.Git("config", "uploadpack.allowFilter", "true")
	f.Repo = f.Clone(options...)
	return origin, old
}

func TestAPartialCloneLandsMergesAndReverts(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, options := range []string{"--filter=blob:none --sparse", "--filter=tree:0 --sparse", "--filter=blob:none --sparse --depth=1"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			origin, old := f.partialClone(strings.Fields(options)...)
			contract := fields{"allowlist": []string{"add.sh", "far"}}
			far := replace("far/deep/data.txt", "1", "one")
			f.run(f.job(contract, scripted.Do(scripted.Write("add.sh", overfit), far)), proto.ReasonBlindTestsFailed)
			pull := func() {
				origin.Commit(files{"far/deep/data.txt": "1\n2\n3\n4\nfive\n", "far/new/file": "new\n"})
				f.Git("pull", "-q", "--no-rebase", "--no-edit")
			}
			contract["blind_tests"] = "cat far/new/file && " + blindCheck
			f.run(f.job(contract, after(pull, scripted.Do(scripted.Write("add.sh", fixed), far))), "")
			equal(t, "merged", f.Git("show", "HEAD:far/deep/data.txt"), "one\n2\n3\n4\nfive")
			f.run(f.job(fields{"target_branch": "side", "baseline": "any"}, scripted.Do(scripted.Write("add.sh", fixed+"\n"))), "")
			equal(t, "status", f.Git("status", "--porcelain"), "")
			f.Git("fsck")
			lacks(t, "the source's objects", f.Git("cat-file", "--batch-all-objects", "--batch-check"), old)
		})
	}
}

func TestABarePartialCloneIsPushedTo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	_, old := f.partialClone("--filter=tree:0", "--bare")
	f.run(f.job(fields{"cwd": nil, "repo": f.Dir}, fake), proto.ReasonBlindTestsFailed)
	other := f.anotherHost()
	equal(t, "head", other.run(other.job(fields{"cwd": nil, "repo": f.Dir}, fix), "").SourceCommit, f.Git("rev-parse", "main"))
	lacks(t, "the source's objects", f.Git("cat-file", "--batch-all-objects", "--batch-check"), old)
}

func TestAPartialCloneRevertsACommitThatWasReworded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.partialClone("--filter=tree:0", "--sparse")
	reword := func() {
		f.Git("commit", "-q", "--amend", "-m", "Mine now")
		f.Commit(files{"notes.txt": "a\n"})
		f.Commit(files{"notes.txt": "b\n"})
	}
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fake).text, Events: at(proto.StageBlindTests, reword)}, proto.ReasonBlindTestsFailed)
	equal(t, "the file", f.Read("add.sh"), broken)
}

func TestAPartialCloneWhoseRemoteHasGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.partialClone("--filter=blob:none", "--sparse")
	f.Git("remote", "set-url", "origin", "file://"+filepath.Join(t.TempDir(), "gone"))
	j := f.job(nil, fix)
	contains(t, "the error", f.run(j, proto.ReasonSourceUnavailable).Error, "is a partial clone, and git cannot fetch")
	equal(t, "model calls", j.Requests(), 0)
}
