package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// duringBlindTests runs a job, and has a person act once its commit is on the branch.
func (f *fixture) duringBlindTests(j job, person func(), want proto.Reason) *proto.Result {
	f.t.Helper()
	return f.deliver(f.t.Context(), runner.Request{Job: j.text, Events: at(proto.StageBlindTests, person)}, want)
}

// stops runs a git command that must stop half way.
func (f *fixture) stops(args ...string) {
	f.t.Helper()
	if f.Command(args...).Run() == nil {
		f.t.Fatalf("git %v did not stop", args)
	}
}

// rewrites are ways in which a person gives the tip's commit a new hash, and adds to notes.txt.
var rewrites = map[string]func(f *fixture){
	"rebase": func(f *fixture) {
		f.Git("checkout", "-qb", "upstream", "main~")
		f.Commit(files{"notes.txt": "mine\n"})
		f.Git("rebase", "-q", "upstream", "main")
	},
	"amend": func(f *fixture) {
		f.Write("notes.txt", "mine\n")
		f.Git("commit", "-qa", "--amend", "--no-edit")
	},
	"amend with a new message": func(f *fixture) {
		f.Write("notes.txt", "mine\n")
		f.Git("commit", "-qa", "--amend", "-m", "Mine")
	},
	"squash, and go on": func(f *fixture) {
		f.Git("reset", "-q", "--soft", "main~")
		f.Commit(files{"notes.txt": "mine\n"})
		f.Commit(files{"later.txt": "later\n"})
	},
}

func TestAFailedChangeIsRevertedUnderItsNewHash(t *testing.T) {
	t.Parallel()
	for name, rewrite := range rewrites {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			r := f.duringBlindTests(f.job(nil, fake), func() { rewrite(f) }, proto.ReasonBlindTestsFailed)
			equal(t, "files", f.Read("add.sh")+f.Read("notes.txt"), broken+"mine\n")
			equal(t, "status", f.Git("status", "--porcelain"), "")
			equal(t, "revert", r.RevertCommit, f.Git("rev-parse", "main"))
			equal(t, "the commit named", r.SourceCommit, f.Git("rev-list", "-1", "main~", "--", "add.sh"))
		})
	}
}

func TestNoJobStartsFromAnUnverifiedChange(t *testing.T) {
	t.Parallel()
	// startsWhere runs a second job, which passes only if a command succeeds in the tree that it is given.
	startsWhere := func(t *testing.T, person func(f *fixture), command string, want proto.Reason) {
		f := newFixture(t, nil)
		f.Commit(files{"secret.txt": "secret\n"})
		second := f.job(fields{"apply_to_source": false, "allowlist": "new.txt", "max_rounds": 1, "blind_tests": nil, "definition_of_done": command + " && test -e new.txt"},
			scripted.Do(scripted.Write("new.txt", "new\n")))
		meanwhile := func() {
			person(f)
			result, err := f.anotherHost().runner().Run(t.Context(), runner.Request{Job: second.text})
			if err != nil || result.Status != proto.StatusPass {
				t.Errorf("the second job did not start where %q holds: %v", command, err)
			}
		}
		f.duringBlindTests(f.job(nil, fake), meanwhile, want)
	}
	const isWithoutIt, reverted = "! grep 'echo 5' *.sh", proto.ReasonBlindTestsFailed
	t.Run("as it landed", func(t *testing.T) { startsWhere(t, func(*fixture) {}, isWithoutIt, reverted) })
	for name, rewrite := range rewrites {
		t.Run(name, func(t *testing.T) { startsWhere(t, rewrite, isWithoutIt, reverted) })
	}
	t.Run("moved to another file", func(t *testing.T) {
		startsWhere(t, func(f *fixture) {
			f.Git("mv", "add.sh", "lib.sh")
			f.Git("checkout", "main~", "add.sh")
			f.Git("commit", "-q", "--amend", "-m", "Mine")
		}, isWithoutIt, proto.ReasonRevertFailed)
	})
	t.Run("nor from a commit that was dropped beneath it", func(t *testing.T) {
		startsWhere(t, func(f *fixture) { f.Git("rebase", "-q", "--onto", "main~2", "main~", "main") }, isWithoutIt+" && ! test -e secret.txt", reverted)
	})
	t.Run("once it has gone, the tip is trusted", func(t *testing.T) {
		startsWhere(t, func(f *fixture) {
			f.Git("reset", "-q", "--hard", "main~")
			f.Commit(files{"add.sh": "echo mine\n"})
		}, "grep mine add.sh", reverted)
	})
}

func TestAJobIsPutOffWhileEveryCommitHasAnUnverifiedChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	second := f.job(fields{"apply_to_source": false}, fix)
	var putOff *proto.Result
	meanwhile := func() {
		f.Git("reset", "-q", "--soft", "main~")
		f.Git("commit", "-q", "--amend", "-m", "Mine")
		putOff, _ = f.anotherHost().runner().Run(t.Context(), runner.Request{Job: second.text})
	}
	f.duringBlindTests(f.job(nil, fake), meanwhile, proto.ReasonBlindTestsFailed)
	equal(t, "reason", putOff.Reason, proto.ReasonSourceUnavailable)
	contains(t, "the error", putOff.Error, "blind tests")
}

func TestARewrittenCommitPassesOnlyByItsOwnVerdict(t *testing.T) {
	t.Parallel()
	for name, rewrite := range rewrites {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			r := f.duringBlindTests(f.job(nil, fix), func() { rewrite(f) }, "")
			equal(t, "the commit named", r.SourceCommit, f.Git("rev-list", "-1", "main", "--", "add.sh"))
			equal(t, "judged on that tree", r.SourceDoDPassed, true)
		})
	}
	for field, want := range map[string]proto.Reason{"definition_of_done": proto.ReasonConflict, "blind_tests": proto.ReasonBlindTestsFailed} {
		t.Run("which fails its "+field, func(t *testing.T) {
			f := newFixture(t, nil)
			j := f.job(fields{field: "! grep mine notes.txt && " + visibleCheck}, fix)
			r := f.duringBlindTests(j, func() { rewrites["amend"](f) }, want)
			equal(t, "files", f.Read("add.sh")+f.Read("notes.txt"), broken+"mine\n")
			contains(t, "the error", r.Error, "It was reverted.")
		})
	}
}

func TestAChangeThatAPersonTookOffNeitherPassesNorComesBack(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		person func(f *fixture)
		says   string
	}{
		"reset":          {func(f *fixture) { f.Git("reset", "-q", "--hard", "main~") }, "Someone has taken commit"},
		"revert":         {func(f *fixture) { f.Git("revert", "--no-edit", "main") }, "Someone has reverted it"},
		"undone by hand": {func(f *fixture) { f.Commit(files{"add.sh": broken}) }, "or undone it"},
		"replaced": {func(f *fixture) {
			f.Git("reset", "-q", "--hard", "main~")
			f.Commit(files{"add.sh": "echo mine\n"})
		}, "Someone has taken commit"},
		"trailer copied": {func(f *fixture) {
			f.Git("reset", "-q", "--hard", "main~")
			f.Write("notes.txt", "mine\n")
			f.Git("commit", "-qa", "-C", "ORIG_HEAD")
		}, "Someone has taken commit"},
	} {
		for want, round := range map[proto.Reason]scripted.Round{proto.ReasonConflict: fix, proto.ReasonBlindTestsFailed: fake} {
			t.Run(fmt.Sprint(name, "/", want), func(t *testing.T) {
				f := newFixture(t, nil)
				var theirs string
				r := f.duringBlindTests(f.job(nil, round), func() { test.person(f); theirs = f.Git("rev-parse", "main") }, want)
				equal(t, "tip", f.Git("rev-parse", "main"), theirs)
				equal(t, "head after", r.SourceHeadAfter, theirs)
				contains(t, "the error", r.Error, test.says)
				equal(t, "has a patch", r.PatchArtifact != "", true)
				equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
			})
		}
	}
}

func TestAChangeOfWhichAPersonKeptAPartIsOwnedUpTo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	keepHalf := func() {
		f.Git("rm", "-q", "extra.txt")
		f.Git("commit", "-q", "--amend", "-m", "Mine")
	}
	j := f.job(fields{"allowlist": "*"}, scripted.Do(scripted.Write("add.sh", overfit), scripted.Write("extra.txt", "extra\n")))
	r := f.duringBlindTests(j, keepHalf, proto.ReasonRevertFailed)
	contains(t, "the error", r.Error, "still be in add.sh")
	equal(t, "history", f.subjects("main"), "Mine")
}

func TestLinesThatAPersonMovedStillCount(t *testing.T) {
	t.Parallel()
	const functions = "one() { :; }\ntwo() { :; }\nthree() { :; }\nfour() { :; }\nfive() { :; }\n"
	const added = "add_up() {\n  echo 5\n}\n"
	for name, moved := range map[string]files{
		"within the file": {"lib.sh": added + functions, "extra.txt": ""},
		"to another file": {"lib.sh": functions, "extra.txt": "", "sum.sh": added},
		"beside the rest": {"lib.sh": added + functions},
	} {
		for blind, want := range map[string]proto.Reason{"true": "", "false": proto.ReasonRevertFailed} {
			t.Run(name+"/"+blind, func(t *testing.T) {
				f := newFixture(t, files{"lib.sh": functions, "extra.txt": ""})
				j := f.job(fields{"allowlist": "*", "definition_of_done": ". ./lib.sh; add_up", "blind_tests": blind},
					scripted.Do(scripted.Write("lib.sh", functions+added), scripted.Write("extra.txt", "extra\n")))
				r := f.duringBlindTests(j, func() { f.Commit(moved) }, want)
				equal(t, "history", f.subjects("main"), "Fix add; Change files")
				equal(t, "the commit named", r.SourceCommit, f.Git("rev-parse", "main~"))
			})
		}
	}
}

func TestADeletionThatAPersonTookBackDoesNotStand(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"list": "one\ntwo\nthree\n"})
	j := f.job(fields{"allowlist": "list", "definition_of_done": "! grep two list", "blind_tests": "false"}, scripted.Do(scripted.Write("list", "one\nthree\n")))
	r := f.duringBlindTests(j, func() {
		f.Git("reset", "-q", "--hard", "main~")
		f.Commit(files{"list": "one\ntwo\nmine\n"})
	}, proto.ReasonBlindTestsFailed)
	contains(t, "the error", r.Error, "Someone has taken commit")
}

func TestACommitThatIsSquashedIntoTheFirstIsJudgedAsThat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.duringBlindTests(f.job(nil, fix), func() {
		f.Git("reset", "-q", "--soft", "main~")
		f.Git("commit", "-q", "--amend", "-m", "All")
	}, "")
	equal(t, "the commit named", r.SourceCommit, f.Git("rev-list", "main"))
}

func TestARenamedBranchIsNotSaidToHaveLostTheChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.duringBlindTests(f.job(nil, fake), func() { f.Git("branch", "-m", "trunk") }, proto.ReasonBlindTestsFailed)
	contains(t, "the error", r.Error, "deleted or renamed", "git branch --contains "+f.Git("rev-parse", "trunk"))
}

func TestTheCheckoutFollowsABranchWithASecondName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("symbolic-ref", "refs/heads/master", "refs/heads/main")
	f.run(f.job(fields{"branch": "master"}, fix), "")
	equal(t, "checkout", f.Read("add.sh")+f.Git("status", "--porcelain"), fixed)
}

// operations each stop half way, on a branch main that clashes with the branch side.
var operations = map[string]struct {
	start func(f *fixture)
	abort []string
}{
	"rebase":      {func(f *fixture) { f.stops("rebase", "side") }, []string{"rebase", "--abort"}},
	"merge":       {func(f *fixture) { f.stops("merge", "side") }, []string{"merge", "--abort"}},
	"cherry-pick": {func(f *fixture) { f.stops("cherry-pick", "side") }, []string{"cherry-pick", "--abort"}},
	"bisect":      {func(f *fixture) { f.Git("bisect", "start", "main", "main~2") }, []string{"bisect", "reset"}},
}

func (f *fixture) makeClashingBranch() {
	f.Git("checkout", "-qb", "side")
	f.Commit(files{"notes.txt": "side\n"})
	f.Git("checkout", "-q", "main")
	f.Commit(files{"notes.txt": "main\n"})
}

func TestARevertWaitsForAPersonsOperation(t *testing.T) {
	t.Parallel()
	for name, operation := range operations {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.makeClashingBranch()
			begin, waited := at(proto.StageBlindTests, func() { operation.start(f) }), false
			person := func(e proto.Event) {
				begin(e)
				if e.Stage == proto.StageRevert && strings.Contains(e.Message, name+" is in progress") {
					waited = true
					f.Git(operation.abort...)
				}
			}
			f.deliver(t.Context(), runner.Request{Job: f.job(nil, fake).text, Events: person}, proto.ReasonBlindTestsFailed)
			equal(t, "waited", waited, true)
			equal(t, "history", f.subjects("main"), `Change files; Fix add; Revert "Fix add"`)
			equal(t, "checkout", f.Read("add.sh")+f.Git("status", "--porcelain"), broken)
		})
	}
}

func TestARevertThatIsBlockedForGoodIsOwnedUpTo(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	for says, block := range map[string]func(f *fixture){
		"rebase is in progress": operations["rebase"].start,
		"index.lock":            func(f *fixture) { f.Write(".git/index.lock", "") },
		"main.lock":             func(f *fixture) { f.Write(".git/refs/heads/main.lock", "") },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			f.makeClashingBranch()
			var before string
			state := func() string { return f.Git("rev-parse", "main", "HEAD") + f.Git("status", "--porcelain") }
			r := f.duringBlindTests(f.job(nil, fake), func() { block(f); before = state() }, proto.ReasonRevertFailed)
			equal(t, "the checkout", state(), before)
			contains(t, "the error", r.Error, says)
			equal(t, "the commit named", r.CourseCorrection.Evidence.Commit, f.Git("rev-parse", "main"))
			equal(t, "rolled back", r.SourceRollbackApplied, false)
		})
	}
}

func TestAStalePackedRefsLockIsNamedAndStopsNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, bare := range []bool{false, true} {
		f := newFixture(t, nil)
		source, lock := fields{}, ".git/packed-refs.lock"
		if bare {
			source, lock = f.remote(), "packed-refs.lock"
		}
		f.Write(lock, "")
		contains(t, "warnings", asJSON(f.run(f.job(source, fake), proto.ReasonBlindTestsFailed).Warnings), "packed-refs.lock")
		contains(t, "warnings", asJSON(f.run(f.job(source, fix), "").Warnings), "packed-refs.lock")
		equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"; Fix add`)
		f.wantFreeTurn()
	}
}

func TestABranchThatIsSwitchedDuringTheMergeKeepsItsFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	leave := at(proto.StageLanding, func() { f.Git("checkout", "-qb", "mine") })
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Events: leave}, "")
	equal(t, "main", f.Git("show", "main:add.sh")+"\n", fixed)
	equal(t, "the person's checkout", f.Read("add.sh")+f.Git("status", "--porcelain"), broken)
}

func (f *fixture) deleteAndPrune(branch string) {
	f.Git("branch", "-qD", branch)
	f.Git("reflog", "expire", "--expire=now", "--all")
	f.Git("gc", "-q", "--prune=now")
}

func TestADeletedBranchIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		job   fields
		stage proto.Stage
	}{
		"the start, while the model works":  {fields{"branch": "feat"}, proto.StageRounds},
		"the target, while the model works": {fields{"target_branch": "feat"}, proto.StageRounds},
		"just before the push":              {fields{"branch": "feat"}, proto.StageLanding},
		"during the blind tests":            {fields{"branch": "feat"}, proto.StageBlindTests},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.Git("checkout", "-qb", "feat")
			f.Commit(files{"dropped.txt": "dropped\n"})
			f.Git("checkout", "-q", "main")
			r := f.deliver(t.Context(), runner.Request{Job: f.job(test.job, fix).text, Events: at(test.stage, func() { f.deleteAndPrune("feat") })}, proto.ReasonConflict)
			contains(t, "the error", r.Error, "feat was deleted")
			equal(t, "refs", f.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
			f.Git("fsck", "--no-dangling")
		})
	}
}

func TestANewTargetGetsTheHistoryThatWasPrunedMeanwhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("checkout", "-qb", "feat")
	f.Commit(files{"kept.txt": "kept\n"})
	f.Git("checkout", "-q", "main")
	f.run(f.job(fields{"branch": "feat", "target_branch": "review"}, after(func() { f.deleteAndPrune("feat") }, fix)), "")
	f.Git("fsck", "--no-dangling")
	equal(t, "history", f.subjects("review"), "Change files; Fix add")
}

func TestATargetThatCannotBeMadeIsRefusedBeforeAnyModel(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("branch", "billing")
	f.Git("branch", "team/a")
	bare := f.Clone("--bare")
	f.Repo = f.Clone()
	for says, job := range map[string]fields{
		"origin/billing":             {"target_branch": "billing"},
		`beside the branch "main"`:   {"target_branch": "main/fix"},
		`beside the branch "team/a"`: {"target_branch": "team", "cwd": nil, "repo": bare.Dir},
	} {
		j := f.job(job, fix)
		contains(t, "the error", f.run(j, proto.ReasonRepoUnusable).Error, "target_branch", says)
		equal(t, "model calls", j.Requests(), 0)
	}
}

func TestAUnionChangelogIsMergedAndRevertedLineByLine(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "CHANGES merge=union\n", "CHANGES": "first\n"})
	add := func(line string) func() {
		return func() { f.Commit(files{"CHANGES": f.Read("CHANGES") + line}) }
	}
	j := f.job(fields{"allowlist": "*", "max_rounds": 1},
		after(add("before\n"), scripted.Do(scripted.Write("add.sh", overfit), scripted.Write("CHANGES", "first\nthe job's\n"))))
	r := f.duringBlindTests(j, add("after\n"), proto.ReasonBlindTestsFailed)
	equal(t, "as landed", f.Git("show", r.SourceCommit+":CHANGES"), "first\nbefore\nthe job's")
	equal(t, "as reverted", f.Read("CHANGES")+f.Read("add.sh"), "first\nbefore\nafter\n"+broken)
}

func TestAUnionMergeThatWouldBringALineBackIsAConflict(t *testing.T) {
	t.Parallel()
	run := func(want proto.Reason, rounds ...scripted.Round) (*fixture, *proto.Result) {
		f := newFixture(t, files{".gitattributes": "CHANGES merge=union\n", "CHANGES": "first\nwrong\n"})
		first := after(func() { f.Commit(files{"CHANGES": "first\n"}) },
			scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("CHANGES", "first\nwrong\nthe job's\n")))
		return f, f.run(f.job(fields{"allowlist": "*", "max_rounds": 1 + len(rounds)}, append([]scripted.Round{first}, rounds...)...), want)
	}
	f, r := run(proto.ReasonConflict)
	contains(t, "the error", r.Error, "CHANGES", "merge=union")
	equal(t, "with no round left", f.Read("CHANGES"), "first\n")

	f, _ = run("", scripted.Do(scripted.Shell(`echo "the job's" >> CHANGES`)))
	equal(t, "after another round", f.Read("CHANGES")+f.Read("add.sh"), "first\nthe job's\n"+fixed)
}

func TestAChangeFollowsARenamedFile(t *testing.T) {
	t.Parallel()
	const long = "# one\n# two\n# three\n# four\n"
	run := func(t *testing.T, contract fields, want proto.Reason) (*fixture, *proto.Result) {
		f := newFixture(t, files{"add.sh": ". ./lib/*.sh\n", "lib/sum.sh": long + broken})
		rename := func() {
			f.Git("mv", "lib/sum.sh", "lib/total.sh")
			f.Commit(nil)
		}
		contract["max_rounds"], contract["definition_of_done"], contract["blind_tests"] = 1, "grep -r + lib", "grep -r + lib"
		return f, f.run(f.job(contract, after(rename, scripted.Do(scripted.Write("lib/sum.sh", long+fixed)))), want)
	}
	f, r := run(t, fields{"allowlist": "lib/sum.sh"}, "")
	equal(t, "file", f.Read("lib/total.sh"), long+fixed)
	equal(t, "changed", strings.Join(r.ChangedPaths, ","), "lib/total.sh")
	contains(t, "warnings", asJSON(r.Warnings), "lib/total.sh")

	for _, forbidding := range []fields{{"allowlist": []string{"lib", "!lib/total.sh"}}, {"allowlist": "lib", "hidden": "lib/total.sh"}} {
		f, _ := run(t, forbidding, proto.ReasonConflict)
		equal(t, "the forbidden file", f.Read("lib/total.sh"), long+broken)
	}
}

func TestAJobThatLosesEveryRaceIsToldSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	pushes := 0
	pushFirst := func(e proto.Event) {
		if strings.HasPrefix(e.Message, "landing ") {
			pushes++
			f.Commit(files{"notes.txt": fmt.Sprintln(pushes)})
		}
	}
	r := f.deliver(t.Context(), runner.Request{Job: f.job(fields{"timeout_seconds": 120}, fix).text, Events: pushFirst}, proto.ReasonConflict)
	contains(t, "the error", r.Error, "lost 10 races")
	equal(t, "retryable", r.CourseCorrection.Retryable, true)
	equal(t, "file", f.Read("add.sh"), broken)
}

func TestHooksSetInConfigDoNotRunAndPreflightSaysSo(t *testing.T) {
	testenv.NewGit(t)
	f := newFixture(t, nil)
	ran := filepath.Join(t.TempDir(), "ran")
	for _, event := range []string{"pre-commit", "reference-transaction", "post-index-change"} {
		f.Git("config", "--add", "hook.note.event", event)
	}
	f.Git("config", "hook.note.command", "touch "+ran+"; true")
	contains(t, "warnings", asJSON(f.run(f.job(nil, fake), proto.ReasonBlindTestsFailed).Warnings), "commit hooks do not run")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a hook ran")
	}
}

func TestACherryPickIsSeenWithReftable(t *testing.T) {
	testenv.NewGit(t)
	f := newFixture(t, nil)
	f.Repo = f.Clone("--ref-format=reftable")
	f.makeClashingBranch()
	f.stops("cherry-pick", "side")
	contains(t, "the error", f.run(f.job(nil, fix), proto.ReasonRepoUnusable).Error, "cherry-pick is in progress")
}

func TestBareRepositoriesThatGitWillNotDiscover(t *testing.T) {
	f := newFixture(t, nil)
	source := f.remote()
	home := testenv.At(t, t.TempDir())
	home.Write("config", "[safe]\nbareRepository = explicit\n")
	t.Setenv("GIT_CONFIG_GLOBAL", home.Dir+"/config")
	f.run(f.job(source, fake), proto.ReasonBlindTestsFailed)
	f.run(f.job(source, fix), "")
}

func TestAPassIsOfTheBranchAsItIsOnceThePassIsOnRecord(t *testing.T) {
	t.Parallel()
	reset := func(f *fixture) { f.Git("reset", "-q", "--hard", "main~") }
	spoil := func(f *fixture) {
		f.Write("add.sh", fixed+"echo 0\n")
		f.Git("commit", "-qa", "--amend", "--no-edit")
	}
	for name, test := range map[string]struct {
		gate          string
		person        func(*fixture)
		kill, abandon bool
		want          proto.Reason
	}{
		"reset":                       {gate: "after_apply", person: reset, want: proto.ReasonConflict},
		"reset, tested first":         {gate: "before_apply", person: reset, want: proto.ReasonConflict},
		"reset after a kill":          {gate: "before_apply", person: reset, kill: true, want: proto.ReasonConflict},
		"spoilt after a kill":         {gate: "after_apply", person: spoil, kill: true, want: proto.ReasonRevertFailed},
		"amended after a kill":        {gate: "after_apply", person: rewrites["amend"], kill: true},
		"amended, and none can judge": {gate: "after_apply", person: rewrites["amend"], kill: true, abandon: true, want: proto.ReasonWorkerLost},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			j, record := f.job(fields{"job_id": "j", "blind_gate": test.gate}, fix), &memoryJournal{}
			record.hook = func(e journal.Entry) error {
				if e.Landed && e.Verdict == journal.Passed {
					record.hook = nil
					test.person(f)
					if test.kill {
						runtime.Goexit()
					}
				}
				return nil
			}
			if test.kill {
				f.die(runner.Request{Job: j.text, Journal: record})
			}
			r := f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last, Abandon: test.abandon}, test.want)
			equal(t, "the change stands", strings.HasPrefix(f.Read("add.sh"), fixed), test.want == "" || test.want == proto.ReasonRevertFailed)
			equal(t, "head after", r.SourceHeadAfter, f.Git("rev-parse", "main"))
		})
	}
}

func TestAnEarlierRunsCommitDoesNotInheritTheVerdict(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"job_id": "j", "target_branch": "review", "blind_tests": "true"}, fake), "")
	j := f.job(fields{"job_id": "j", "blind_gate": "before_apply", "max_rounds": 1}, fix)
	r := f.duringBlindTests(j, func() { f.Git("merge", "-q", "review") }, proto.ReasonConflict)
	equal(t, "commit", r.SourceCommit, "")
	equal(t, "head after", r.SourceHeadAfter, f.Git("rev-parse", "review"))
}

func TestAChangeThatTheBranchGainedPassesOnlyIfItAllStands(t *testing.T) {
	t.Parallel()
	gained := func(f *fixture) scripted.Round { return after(func() { f.Commit(files{"add.sh": fixed}) }, fix) }
	t.Run("and loses again", func(t *testing.T) {
		f := newFixture(t, nil)
		f.duringBlindTests(f.job(nil, gained(f)), func() { f.Git("reset", "-q", "--hard", "main~") }, "")
		equal(t, "history", f.subjects("main"), "Fix add")
	})
	t.Run("without its base patch", func(t *testing.T) {
		f := newFixture(t, nil)
		const patch = "diff --git a/lib b/lib\nnew file mode 100644\n--- /dev/null\n+++ b/lib\n@@ -0,0 +1 @@\n+lib\n"
		f.run(f.job(fields{"base_patches": []string{patch}}, gained(f)), "")
		equal(t, "the patch's file", f.Read("lib"), "lib\n")
	})
	t.Run("after a reverted attempt", func(t *testing.T) {
		f := newFixture(t, nil)
		r := f.run(f.job(fields{"blind_attempts": 2}, fake, gained(f)), "")
		equal(t, "commits", r.SourceCommit+r.RevertCommit, "")
		contains(t, "warnings", asJSON(r.Warnings), "an earlier commit of this job")
	})
}

func TestWhatAPersonsRevertLeftOfAFailedChangeIsReverted(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string]string{
		"a part":       "revert -n main; checkout HEAD -- add.sh; commit -q --no-edit",
		"brought back": "revert --no-edit main; revert --no-edit main",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			j := f.job(fields{"allowlist": "*"}, scripted.Do(scripted.Write("add.sh", overfit), scripted.Write("extra.txt", "extra\n")))
			r := f.duringBlindTests(j, func() {
				for command := range strings.SplitSeq(commands, ";") {
					f.Git(strings.Fields(command)...)
				}
			}, proto.ReasonBlindTestsFailed)
			equal(t, "files", f.Read("add.sh")+f.Git("ls-files"), broken+"add.sh\nnotes.txt")
			equal(t, "revert", r.RevertCommit, f.Git("rev-parse", "main"))
		})
	}
}

func TestAKilledJobKnowsThatItLandedWhenOnlyItsLinesShowIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	source := f.remote()
	source["job_id"] = "j"
	f.Write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/code-runner\n")
	j, record := f.job(source, fake), &memoryJournal{}
	f.die(runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBlindTests, runtime.Goexit)})
	person := f.Clone()
	person.Git("commit", "-q", "--amend", "-m", "Mine")
	person.Git("push", "-qf")
	f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last, Abandon: true}, proto.ReasonWorkerLost)
	equal(t, "file", f.Git("show", "main:add.sh")+"\n", broken)
}
