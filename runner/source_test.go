package runner_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func TestEveryKindOfChangeIsPatchedCommittedAndReverted(t *testing.T) {
	t.Parallel()
	start := files{
		"old name.txt": "moves\n", "gone/deep/é.txt": "goes\n", "tool": "echo\n", "was-file": "x\n",
		"was-dir/a": "a\n", "-rf": "dash\n", ":(top)*": "magic\n",
	}
	edit := scripted.Do(scripted.Write("add.sh", overfit), scripted.Shell(`set -e
		mv "old name.txt" "nëw name.txt"; rm -r gone was-file was-dir; chmod +x tool; printf '\0\1\2\377' > blob.bin
		mkdir was-file; echo in > was-file/in; echo file > was-dir; ln -s notes.txt link; echo 1 >> ./-rf; echo 1 >> './:(top)*'; echo n > ':new'`))
	const check = visibleCheck + ` && test ! -e gone && test -x tool && test -f was-dir && test -f was-file/in`
	inBothModes(t, start, func(t *testing.T, f *fixture) {
		tree := f.Git("rev-parse", "HEAD^{tree}")
		r := f.run(f.job(fields{"allowlist": "**", "definition_of_done": check}, edit), proto.ReasonBlindTestsFailed)

		equal(t, "commit", f.Git("-c", "core.quotePath=false", "show", "--no-renames", "--name-status", "--format=", r.SourceCommit),
			"M\t-rf\nM\t:(top)*\nA\t:new\nM\tadd.sh\nA\tblob.bin\nD\tgone/deep/é.txt\nA\tlink\nA\tnëw name.txt\nD\told name.txt\nM\ttool\n"+
				"A\twas-dir\nD\twas-dir/a\nD\twas-file\nA\twas-file/in")
		equal(t, "tree after the revert", f.Git("rev-parse", "HEAD^{tree}"), tree)
		equal(t, "status", f.Git("status", "--porcelain"), "")
		f.Git("fsck", "--strict")
		f.Git("apply", "--index", r.PatchArtifact)
		equal(t, "patched tree", f.Git("write-tree"), f.Git("rev-parse", r.SourceCommit+"^{tree}"))
	})
}

func TestTheCommitHoldsWhatGitWouldStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "*.txt text eol=crlf\n"})
	f.run(f.job(fields{"allowlist": []string{"add.sh", "*.txt"}, "blind_tests": `grep -q $'notes\r' notes.txt`},
		scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell(`printf 'more\r\n' >> notes.txt; printf 'new\r\n' > new.txt`))), "")
	equal(t, "stored", f.Git("show", "HEAD:notes.txt", "HEAD:new.txt"), "notes\nmore\nnew")
	equal(t, "checked out", f.Read("new.txt"), "new\r\n")
	equal(t, "status", f.Git("status", "--porcelain"), "")
}

func TestKindsOfSource(t *testing.T) {
	t.Parallel()
	for name, derive := range map[string]func(f *fixture) *testenv.Repo{
		"shallow":          func(f *fixture) *testenv.Repo { return f.Clone("--depth=1") },
		"sparse":           func(f *fixture) *testenv.Repo { return f.Clone("--sparse") },
		"borrowed objects": func(f *fixture) *testenv.Repo { return f.Clone("--reference", f.Dir) },
		"separate git directory": func(f *fixture) *testenv.Repo {
			return f.Clone("--separate-git-dir", filepath.Join(f.t.TempDir(), "git"))
		},
		"linked worktree": func(f *fixture) *testenv.Repo {
			dir := filepath.Join(f.t.TempDir(), "with space, and: more")
			f.Git("config", "extensions.worktreeConfig", "true")
			f.Git("worktree", "add", "-qb", "side", dir)
			return testenv.At(f.t, dir)
		},
		"packed, with a split index": func(f *fixture) *testenv.Repo {
			f.Git("gc", "-q")
			f.Git("update-index", "--split-index")
			return f.Repo
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.Commit(files{"far/data.txt": "data\n"})
			f.Repo = derive(f)
			contract := fields{"definition_of_done": "cat far/data.txt && " + visibleCheck, "allowlist": []string{"add.sh", "far"}}
			far := scripted.Write("far/data.txt", "changed\n")
			f.run(f.job(contract, scripted.Do(scripted.Write("add.sh", overfit), far)), proto.ReasonBlindTestsFailed)
			f.Commit(files{"notes.txt": "the user's next commit\n"})
			r := f.run(f.job(contract, scripted.Do(scripted.Write("add.sh", fixed), far)), "")
			equal(t, "head", f.Git("rev-parse", "HEAD"), r.SourceCommit)
			equal(t, "file", f.Read("add.sh"), fixed)
			equal(t, "status", f.Git("status", "--porcelain"), "")
			equal(t, "warnings", strings.Join(r.Warnings, "\n"), "")
			f.Git("fsck")
		})
	}
}

func TestSourcesThatCannotBeUsedSayWhy(t *testing.T) {
	t.Parallel()
	fresh := func(f *fixture, options ...string) {
		f.Repo = testenv.At(f.t, f.t.TempDir())
		f.Git(append([]string{"init", "-q"}, options...)...)
	}
	for says, spoil := range map[string]func(f *fixture){
		"not a usable git checkout": func(f *fixture) { f.Dir = f.t.TempDir() },
		"no commit":                 func(f *fixture) { fresh(f) },
		"SHA-256":                   func(f *fixture) { fresh(f, "--object-format=sha256") },
		"detached HEAD":             func(f *fixture) { f.Git("checkout", "-q", "--detach") },
		"rebase is in progress":     func(f *fixture) { f.makeClashingBranch(); f.stops("rebase", "side") },
		"merge is in progress":      func(f *fixture) { f.makeClashingBranch(); f.stops("merge", "side") },
	} {
		t.Run(says, func(t *testing.T) {
			f := newFixture(t, nil)
			spoil(f)
			j := f.job(nil, fix)
			contains(t, "the error", f.run(j, proto.ReasonRepoUnusable).Error, says)
			equal(t, "model calls", j.Requests(), 0)
		})
	}
}

func TestADetachedHeadCanStillGiveAPatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("checkout", "-q", "--detach")
	head := f.Commit(files{"notes.txt": "on no branch\n"})
	equal(t, "base", f.run(f.job(fields{"apply_to_source": nil}, fix), "").SourceHeadBefore, head)
}

func TestWhoCommits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	author := func() string {
		defer f.Commit(files{"add.sh": broken})
		return f.Git("log", "-1", "--format=%an <%ae> %cn", f.run(f.job(nil, fix), "").SourceCommit)
	}
	contains(t, "with no identity", author(), "code-runner <code-runner@")
	f.Git("config", "user.name", "Host")
	f.Git("config", "user.email", "host@example.com")
	equal(t, "with the host's", author(), "Host <host@example.com> Host")
	f.config.Git.Author = "Build Bot <bot@example.com>"
	equal(t, "with git.author", author(), "Build Bot <bot@example.com> Build Bot")
}

func TestCommitsAndRevertsAreSigned(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "ssh-keygen")
	f := newFixture(t, nil)
	key := filepath.Join(t.TempDir(), "key")
	f.config.Git.Sign = true
	f.Git("config", "gpg.format", "ssh")
	f.Git("config", "user.signingKey", key)
	contains(t, "with no key", f.run(f.job(nil, fix), proto.ReasonInternal).Error, "git.sign")
	equal(t, "history", f.subjects("main"), "")

	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r := f.run(f.job(nil, fake), proto.ReasonBlindTestsFailed)
	public, _ := os.ReadFile(key + ".pub")
	f.Write(".git/signers", "* "+string(public))
	f.Git("-c", "gpg.ssh.allowedSignersFile=.git/signers", "verify-commit", r.SourceCommit, r.RevertCommit)
}

func TestHooksDoNotRunAndPreflightSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	for _, hook := range []string{"pre-commit", "reference-transaction", "post-index-change", "post-checkout"} {
		f.Write(".git/hooks/"+hook, "#!/bin/sh\ntouch "+f.Dir+"/hook-ran; exit 1\n")
	}
	contains(t, "warnings", asJSON(f.run(f.job(nil, fix), "").Warnings), "commit hooks do not run")
	if _, err := os.Stat(filepath.Join(f.Dir, "hook-ran")); err == nil {
		t.Error("a hook ran")
	}
}

func TestIndexLock(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	t.Run("held briefly", func(t *testing.T) {
		f := newFixture(t, nil)
		hold := func() {
			f.Write(".git/index.lock", "")
			time.AfterFunc(300*time.Millisecond, func() { _ = os.Remove(filepath.Join(f.Dir, ".git/index.lock")) })
		}
		f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Events: at(proto.StageLanding, hold)}, "")
		equal(t, "file", f.Read("add.sh"), fixed)
	})
	t.Run("left behind", func(t *testing.T) {
		f := newFixture(t, nil)
		f.Write(".git/index.lock", "the editor's")
		r := f.run(f.job(nil, fix), proto.ReasonSourceUnavailable)
		contains(t, "the error", r.Error, filepath.Join(f.Dir, ".git/index.lock"))
		equal(t, "the lock", f.Read(".git/index.lock"), "the editor's")
		equal(t, "history", f.subjects("main"), "")
	})
}

func TestTheNextJobRepairsTheStateDirectory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	contract := fields{"apply_to_source": nil, "definition_of_done": "git status && " + visibleCheck}
	f.run(f.job(contract, fix), "")
	for _, lost := range []string{"trees/*/files", "trees/*/slot.json", "trees/*/git", "trees", "mirror.git", "."} {
		paths, _ := filepath.Glob(filepath.Join(f.config.StateDir, "sources/*", lost))
		if len(paths) == 0 {
			t.Fatalf("the state directory has no %s", lost)
		}
		for _, path := range paths {
			if err := os.RemoveAll(path); err != nil {
				t.Fatal(err)
			}
		}
		f.run(f.job(contract, fix), "")
	}
}

func TestDiskCapsEvictWhatIsIdle(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.config.Disk.Mirrors, f.config.Disk.Worktrees, f.config.Disk.Artifacts = 1, 1, 1
	trim := func() int {
		_ = os.Remove(filepath.Join(f.config.StateDir, "trimmed"))
		if err := f.runner().Trim(t.Context()); err != nil {
			t.Error(err)
		}
		kept, _ := filepath.Glob(filepath.Join(f.config.StateDir, "sources/*/trees/*/files"))
		return len(kept)
	}
	r := f.run(f.job(nil, after(func() { equal(t, "checkouts kept during the job", trim(), 1) }, fix)), "")
	long := time.Now().Add(-time.Hour)
	if err := os.Chtimes(filepath.Dir(r.PatchArtifact), long, long); err != nil {
		t.Fatal(err)
	}
	equal(t, "checkouts kept after it", trim(), 0)
	mirrors, _ := filepath.Glob(filepath.Join(f.config.StateDir, "sources/*/mirror.git"))
	equal(t, "mirrors kept", len(mirrors), 0)
	_, kept := f.runner().Finished(r.JobID)
	equal(t, "artifacts kept", kept, false)
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(t *testing.T, f *fixture) {
		inner := testenv.NewRepo(t, files{"deep.txt": "deep\n"})
		library := testenv.NewRepo(t, files{"five.txt": "5\n"})
		library.Git("submodule", "add", "-q", inner.Dir, "inner")
		library.Commit(nil)
		library.Commit(files{"later.txt": "not at the tip for long\n"})
		f.Git("submodule", "add", "-q", "../"+filepath.Base(library.Dir), "lib")
		f.Git("submodule", "update", "-q", "--init", "--recursive")
		f.Commit(nil)
		library.Commit(files{"five.txt": "6\n"})

		check := `cat lib/inner/deep.txt && test "$(sh add.sh 2 3)" = "$(cat lib/five.txt)"`
		bare := f.Clone("--bare")
		for _, source := range []fields{{"cwd": nil, "repo": bare.Dir}, {}} {
			source["allowlist"], source["definition_of_done"] = "**", check
			r := f.run(f.job(source, scripted.Do(scripted.Write("lib/five.txt", "-1\n"), scripted.Shell("echo x > lib/new")), fix), "")
			equal(t, "changed", strings.Join(r.ChangedPaths, ","), "add.sh")
		}
		equal(t, "status", f.Git("status", "--porcelain"), "")
	})
}

func TestLargeFileStorage(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "git-lfs")
	f := newFixture(t, nil)
	f.Git("lfs", "install", "--local")
	f.Commit(files{".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "data.bin": "large content\n"})
	contains(t, "the stored file", f.Git("show", "HEAD:data.bin"), "oid sha256:")

	f.run(f.job(fields{"allowlist": []string{"add.sh", "new.bin"}, "definition_of_done": "grep large data.bin && " + visibleCheck},
		scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("new.bin", "new content\n"))), "")
	contains(t, "the new stored file", f.Git("show", "HEAD:new.bin"), "oid sha256:")
	equal(t, "the new file", f.Read("new.bin"), "new content\n")
	equal(t, "status", f.Git("status", "--porcelain"), "")
}

func TestLargeFileStorageWithoutItsProgram(t *testing.T) {
	f := newFixture(t, nil)
	f.Commit(files{"data.bin": "version https://git-lfs.github.com/spec/v1\n", ".gitattributes": "*.bin filter=lfs\n"})
	bin := t.TempDir()
	for _, name := range []string{"git", "sh", "bash"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(bin, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	contains(t, "the error", f.run(f.job(nil, fix), proto.ReasonRepoUnusable).Error, "git-lfs is not installed")
}
