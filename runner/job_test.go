package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// inBothModes runs a test with the sandbox and without.
func inBothModes(t *testing.T, more files, test func(t *testing.T, f *fixture)) {
	t.Helper()
	for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
		t.Run(mode, func(t *testing.T) {
			f := newFixture(t, more)
			f.config.Sandbox.Mode = mode
			test(t, f)
		})
	}
}

func TestAGoodChangeLandsAndTheUsersWorkSurvives(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"other.txt": "other\n"}, func(t *testing.T, f *fixture) {
		before := f.Git("rev-parse", "HEAD")
		f.Write("notes.txt", "staged\n")
		f.Git("add", "notes.txt")
		f.Write("draft.txt", "untracked\n")

		r := f.run(f.job(fields{"job_id": "j1"}, after(func() { f.Write("other.txt", "edited meanwhile\n") }, fix)), "")

		equal(t, "commit", r.SourceCommit, f.Git("rev-parse", "main"))
		equal(t, "heads", r.SourceHeadBefore+r.SourceHeadAfter, before+r.SourceCommit)
		equal(t, "sandbox", r.Sandbox, f.config.Sandbox.Mode)
		equal(t, "message", f.Git("log", "-1", "--format=%B"), "Fix add\n\nCode-Runner-Job: j1\nCode-Runner-Task: 1.2")
		equal(t, "diffstat", r.Diffstat, proto.Diffstat{Files: 1, Insertions: 1, Deletions: 1})
		equal(t, "file", f.Read("add.sh"), fixed)
		equal(t, "status", f.Git("status", "--porcelain"), "M  notes.txt\n M other.txt\n?? draft.txt")
		equal(t, "refs", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
		f.Git("fsck", "--strict")
		for _, folder := range []string{"tasks", "journal"} {
			left, _ := os.ReadDir(filepath.Join(f.config.StateDir, folder))
			equal(t, "files left in "+folder, len(left), 0)
		}
		stored, _ := f.runner().Finished("j1")
		equal(t, "stored result", asJSON(stored), asJSON(r))
	})
}

func TestABlindFailureIsRevertedAndCorrected(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(t *testing.T, f *fixture) {
		j := f.job(nil, fake)
		r := f.run(j, proto.ReasonBlindTestsFailed)

		equal(t, "history", f.Git("rev-list", "-2", "main"), r.RevertCommit+"\n"+r.SourceCommit)
		equal(t, "rolled back", r.SourceRollbackApplied, true)
		equal(t, "file", f.Read("add.sh"), broken)
		equal(t, "status", f.Git("status", "--porcelain"), "")
		equal(t, "action", r.CourseCorrection.RecommendedAction, proto.ActionAmendContract)
		lacks(t, "what left the barrier", j.Seen()+asJSON(r), "10 7")
		log, _ := os.ReadFile(r.Artifacts["1.2.blind-1.log"])
		contains(t, "the blind log", string(log), "10 7", "failed")
	})
}

func TestABlindTestThatTimesOutIsReverted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"blind_tests": []fields{{"command": "sleep 600", "timeout_seconds": 1}}}, fix), proto.ReasonBlindTestsFailed)
	equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
}

func TestTheJobsTimeoutRevertsToo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"blind_tests": "sleep 600", "timeout_seconds": 3}, fix), proto.ReasonTimeout)
	equal(t, "file", f.Read("add.sh"), broken)
}

func TestBeforeApplyMovesTheBranchOnlyOnAPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"blind_gate": "before_apply"}, fake), proto.ReasonBlindTestsFailed)
	f.config.Git.BlindGate = "before_apply"
	f.run(f.job(fields{"blind_gate": "after_apply"}, fake), proto.ReasonBlindTestsFailed)
	equal(t, "history", f.subjects("main"), "")
	f.run(f.job(nil, fix), "")
	equal(t, "history", f.subjects("main"), "Fix add")
}

func TestPatchOnlyLeavesTheSourceAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Write("add.sh", "the user's own attempt\n")
	refs, objects := f.Git("for-each-ref"), f.Git("count-objects")
	r := f.run(f.job(fields{"apply_to_source": nil}, fix), "")
	equal(t, "refs and objects", f.Git("for-each-ref")+f.Git("count-objects"), refs+objects)
	equal(t, "file", f.Read("add.sh"), "the user's own attempt\n")
	f.Git("checkout", "add.sh")
	f.Git("apply", r.PatchArtifact)
	equal(t, "patched file", f.Read("add.sh"), fixed)
}

func TestTheBestPatchIsKeptOnFailure(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.run(f.job(fields{"max_rounds": 1}, scripted.Do(scripted.Write("add.sh", "echo 4\n"))), proto.ReasonRoundsExhausted)
	f.Git("apply", r.PatchArtifact)
	equal(t, "patched file", f.Read("add.sh"), "echo 4\n")
}

func TestBasePatchesComeFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	first := f.run(f.job(fields{"apply_to_source": nil}, fix), "")
	text, _ := os.ReadFile(first.PatchArtifact)
	second := fields{"allowlist": "twice.sh", "definition_of_done": `test "$(sh twice.sh 4)" = 8`, "apply_to_source": nil}
	write := scripted.Do(scripted.Write("twice.sh", "sh add.sh $1 $1\n"))
	for _, patch := range []string{first.PatchArtifact, string(text), strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\r\n")} {
		second["base_patches"] = []string{patch, patch}
		r := f.run(f.job(second, write), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, ","), "twice.sh")
	}

	second["apply_to_source"] = true
	f.run(f.job(second, write), "")
	equal(t, "landed", f.Git("show", "--name-only", "--format="), "add.sh\ntwice.sh")

	f.Commit(files{"add.sh": "rewritten\n"})
	r := f.run(f.job(second, write), proto.ReasonInvalidJob)
	equal(t, "field", r.CourseCorrection.Errors[0].Field, "base_patches[0]")
}

func TestAReadyPatchNeedsNoModelAndKeepsToTheAllowlist(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	patch := f.run(f.job(fields{"apply_to_source": nil}, fix), "").PatchArtifact
	f.config.Backends, f.config.DefaultBackend = nil, ""
	f.run(f.job(fields{"patch": patch, "allowlist": "notes.txt"}), proto.ReasonInvalidJob)
	r := f.run(f.job(fields{"patch": patch}), "")
	equal(t, "rounds", r.Rounds, 0)
	equal(t, "file", f.Read("add.sh"), fixed)
}

func TestAJobInAFolderOfTheRepository(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"pkg/add.sh": broken}, func(t *testing.T, f *fixture) {
		cwd := filepath.Join(f.Dir, "pkg")
		r := f.run(f.job(fields{"cwd": cwd, "allowlist": []string{cwd + "/add.sh", "../notes.txt"}},
			scripted.Do(scripted.Write(cwd+"/add.sh", fixed), scripted.Shell("echo more >> ../notes.txt; echo x > ../add.sh"))), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, ","), "../notes.txt,add.sh")
		equal(t, "denied", strings.Join(r.RoundDetails[0].DeniedPaths, ","), "../add.sh")
		equal(t, "landed", f.Git("show", "--name-only", "--format="), "notes.txt\npkg/add.sh")
	})
}

func TestCancelling(t *testing.T) {
	t.Parallel()
	for stage, history := range map[proto.Stage]string{
		proto.StagePreflight: "", proto.StageBaseline: "", proto.StageRounds: "", proto.StageTurn: "",
		proto.StageLanding: `Fix add; Revert "Fix add"`, proto.StageBlindTests: `Fix add; Revert "Fix add"`,
	} {
		t.Run(string(stage), func(t *testing.T) {
			f := newFixture(t, nil)
			f.worker, f.config.Repos = true, []string{f.Dir}
			link := filepath.Join(t.TempDir(), "link") // which is allowed only once git has resolved it
			if err := os.Symlink(f.Dir, link); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := f.deliver(ctx, runner.Request{Job: f.job(fields{"cwd": link}, fix).text, Events: at(stage, cancel)}, proto.ReasonCancelled)
			equal(t, "history", f.subjects("main"), history)
			equal(t, "rolled back", r.SourceRollbackApplied, history != "")
			equal(t, "status", f.Git("status", "--porcelain"), "")
			equal(t, "refs", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
		})
	}
}

func TestCheckRunsTheBaselineAndNothingElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	j := f.job(fields{"definition_of_done": "echo still red; exit 3"}, fix)
	r := f.runner().Check(t.Context(), runner.Request{Job: j.text})
	equal(t, "status", r.Status, proto.StatusPass)
	equal(t, "exit code", r.Baseline.ExitCode, 3)
	contains(t, "output", r.Baseline.OutputTail, "still red")
	equal(t, "model calls", j.Requests(), 0)
	equal(t, "artifacts", len(r.Artifacts), 0)
}

func TestUsersTextStaysTextInACommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"job_id": "real", "commit_message": "--amend $(id) \x1b[31m\n---\n\nCode-Runner-Job: forged"}, fix), "")
	equal(t, "trailers", f.Git("log", "-1", "--format=%(trailers)"), "Code-Runner-Job: real\nCode-Runner-Task: 1.2")
	equal(t, "found by the forged id", f.Git("log", "--grep=^Code-Runner-Job: forged"), "")
	equal(t, "first line", strings.Split(f.Git("log", "-1", "--format=%B"), "\n")[0], "--amend $(id) [31m")
}

func TestOutputDir(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	out := t.TempDir()
	f.run(f.job(fields{"output_dir": out}, fake), proto.ReasonBlindTestsFailed)
	r := f.run(f.job(fields{"output_dir": out, "blind_tests": nil, "apply_to_source": nil}, fix), "")
	entries, _ := os.ReadDir(out)
	equal(t, "files beside the artifacts", len(entries), len(r.Artifacts))
	lacks(t, "the second job's artifacts", asJSON(r.Artifacts), "course_correction", "blind-1")

	link := filepath.Join(out, "link")
	if err := os.Symlink(f.Dir, link); err != nil {
		t.Fatal(err)
	}
	f.run(f.job(fields{"output_dir": link + "/results"}, fix), proto.ReasonInvalidJob)
	equal(t, "status", f.Git("status", "--porcelain"), "")
}

func TestAWorkerKeepsToItsPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	allowed, roots := t.TempDir(), t.TempDir()
	f.worker, f.config.OutputRoots = true, []string{roots}
	f.config.Repos = []string{allowed + "/**", "https://git.invalid/team/*"}
	if err := os.Symlink(f.Dir, filepath.Join(allowed, "link")); err != nil {
		t.Fatal(err)
	}
	f.Git("worktree", "add", "-q", filepath.Join(allowed, "linked"))
	for _, source := range []fields{
		{"cwd": f.Dir}, {"cwd": allowed + "/link"}, {"cwd": allowed + "/linked"}, {"cwd": "/no/such/folder"},
		{"cwd": allowed + "/../" + filepath.Base(f.Dir)}, {"cwd": nil, "repo": "file://" + f.Dir},
		{"cwd": nil, "repo": "https://user:secret@git.invalid/other/x.git"},
	} {
		r := f.run(f.job(source, fix), proto.ReasonRepoNotAllowed)
		lacks(t, "the result", asJSON(r), "secret")
	}
	f.run(f.job(fields{"cwd": nil, "repo": "https://git.invalid/team/%2e%2e"}, fix), proto.ReasonRepoUnusable)
	f.run(f.job(fields{"cwd": nil}, fix), proto.ReasonIncompleteContract)

	f.config.Repos, f.config.Git.Branches = []string{f.Dir}, []string{"bot/**"}
	f.run(f.job(nil, fix), proto.ReasonRepoNotAllowed)
	f.run(f.job(fields{"target_branch": "bot/a", "output_dir": allowed}, fix), proto.ReasonInvalidJob)
	f.run(f.job(fields{"target_branch": "bot/a", "base_patches": "/etc/passwd"}, fix), proto.ReasonInvalidJob)
	f.run(f.job(fields{"target_branch": "bot/a", "output_dir": roots + "/x"}, fix), "")
	equal(t, "main", f.subjects("main"), "")
	equal(t, "the target", f.subjects("bot/a"), "Fix add")
}
