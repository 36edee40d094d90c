package runner_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func TestEightJobsAtOnceAllLand(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, name := range []string{"one state directory", "two state directories", "a bare remote"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			hosts, source := []*fixture{f, f}, fields{"cwd": f.Dir}
			if name != "one state directory" {
				hosts[1] = f.anotherHost()
			}
			if name == "a bare remote" {
				f.Repo = f.Clone("--bare")
				source = fields{"repo": f.Dir}
			}
			var jobs sync.WaitGroup
			for i := range 8 {
				file, want, blind := fmt.Sprintf("made/%d", i), proto.Reason(""), "true"
				if i%4 == 3 {
					want, blind = proto.ReasonBlindTestsFailed, "false"
				}
				j := f.job(fields{"cwd": source["cwd"], "repo": source["repo"], "allowlist": "made", "definition_of_done": "test -s " + file, "blind_tests": blind},
					scripted.Do(scripted.Write(file, "x\n")))
				jobs.Go(func() { hosts[i%2].run(j, want) })
			}
			jobs.Wait()
			equal(t, "files", f.Git("ls-tree", "--name-only", "main:made"), "0\n1\n2\n4\n5\n6")
			equal(t, "commits", f.Git("rev-list", "--count", "main"), "11")
			equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
		})
	}
}

func TestAMovedBranchIsMergedOnto(t *testing.T) {
	t.Parallel()
	const long = "# one\n# two\n# three\n# four\n"
	f := newFixture(t, files{"add.sh": long + broken})
	var theirs string
	move := func() { theirs = f.Commit(files{"add.sh": "# new\n" + long + broken}) }
	r := f.run(f.job(nil, after(move, scripted.Do(scripted.Write("add.sh", long+fixed)))), "")
	equal(t, "file", f.Read("add.sh"), "# new\n"+long+fixed)
	equal(t, "parent", r.SourceHeadBefore, theirs)
	equal(t, "rounds", r.Rounds, 1)
}

func TestAPushThatLosesARaceIsMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	race := at(proto.StageLanding, func() { f.Commit(files{"notes.txt": "just in time\n"}) })
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Events: race}, "")
	equal(t, "history", f.subjects("main"), "Change files; Fix add")
}

func TestAChangeThatNoLongerPassesDoesNotLand(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"lib.sh": "sum() { echo $(($1 + $2)); }\n"})
	rename := func() { f.Commit(files{"lib.sh": "total() { echo $(($1 + $2)); }\n"}) }
	caller := scripted.Do(scripted.Write("add.sh", ". ./lib.sh; sum $1 $2\n"))
	r := f.run(f.job(fields{"max_rounds": 1}, after(rename, caller)), proto.ReasonConflict)
	equal(t, "history", f.subjects("main"), "Change files")
	equal(t, "retryable", r.CourseCorrection.Retryable, true)
	equal(t, "passed on the landed tree", r.SourceDoDPassed, false)
}

func TestRemainingRoundsAreSpentOnTheNewBase(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	clash := func() { f.Commit(files{"add.sh": "echo $(($1 * $2))\n"}) }
	j := f.job(nil, after(clash, fix), fix)
	r := f.run(j, "")
	equal(t, "rounds", r.Rounds, 2)
	contains(t, "the model's second prompt", j.Seen(), "The branch moved", "$1 * $2")
	equal(t, "history", f.subjects("main"), "Change files; Fix add")

	f.Commit(files{"add.sh": broken})
	r = f.run(f.job(nil, after(clash, fix), scripted.Do(scripted.Write("add.sh", "echo 0\n"))), proto.ReasonConflict)
	equal(t, "conflicts", strings.Join(r.CourseCorrection.Evidence.ConflictPaths, ","), "add.sh")
}

func TestAChangeThatLandedMeanwhileIsNotLandedTwice(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.run(f.job(nil, after(func() { f.Commit(files{"add.sh": fixed}) }, fix)), "")
	equal(t, "history", f.subjects("main"), "Change files")
	equal(t, "commit", r.SourceCommit, "")
	equal(t, "blind tests passed", r.BlindTests.Passed, 1)
}

func TestUncommittedWorkInTheWayStopsALanding(t *testing.T) {
	t.Parallel()
	const mine = "the user's own\n"
	write := scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("new/file", "the model's\n"))
	for name, test := range map[string]struct {
		path   string
		before []string
		after  []string
		early  bool // preflight can see it
	}{
		"unstaged":            {path: "add.sh", early: true},
		"staged":              {path: "add.sh", after: []string{"add", "add.sh"}, early: true},
		"untracked":           {path: "new/file", early: true},
		"assume-unchanged":    {path: "add.sh", before: []string{"update-index", "--assume-unchanged", "add.sh"}},
		"skip-worktree":       {path: "add.sh", before: []string{"update-index", "--skip-worktree", "add.sh"}},
		"ignored":             {path: "new/file", before: []string{"config", "core.excludesFile", "notes.txt"}},
		"in a folder's place": {path: "new"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"notes.txt": "file\n"})
			edit := func() {
				if test.before != nil {
					f.Git(test.before...)
				}
				f.Write(test.path, mine)
				if test.after != nil {
					f.Git(test.after...)
				}
			}
			contract := fields{"allowlist": []string{"add.sh", "new/file"}}
			equal(t, "status", f.run(f.job(contract, after(edit, write)), proto.ReasonSourceDirty).Status, proto.StatusFail)
			if test.early {
				equal(t, "status", f.run(f.job(contract, write), proto.ReasonSourceDirty).Status, proto.StatusPreflightFail)
			}
			equal(t, "the user's file", f.Read(test.path), mine)
			equal(t, "history", f.subjects("main"), "")
		})
	}
}

func TestAJobThatMayWriteAnywhereMindsOnlyTheStrayFilesInItsWay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Write("stray.txt", "mine\n")
	f.run(f.job(fields{"allowlist": "."}, scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("stray.txt", "the model's\n"))), proto.ReasonSourceDirty)
	f.run(f.job(fields{"allowlist": "."}, fix), "")
	equal(t, "the stray file", f.Read("stray.txt"), "mine\n")
}

func TestARevertKeepsWhatHappenedMeanwhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"b": "b\n", "c": "c\n"})
	meanwhile := func() {
		f.Commit(files{"notes.txt": "committed meanwhile\n"})
		f.Write("add.sh", "unstaged\n")
		f.Write("b", "staged\n")
		f.Git("add", "b")
	}
	j := f.job(fields{"allowlist": "*"}, scripted.Do(scripted.Write("add.sh", overfit), scripted.Shell("echo 1 >> b; echo 1 >> c; mkdir d; echo 1 > d/d")))
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Events: at(proto.StageBlindTests, meanwhile)}, proto.ReasonBlindTestsFailed)

	equal(t, "history", f.subjects("main"), `Fix add; Change files; Revert "Fix add"`)
	equal(t, "net change", f.Git("diff", "--name-only", "main~3", "main"), "notes.txt")
	equal(t, "files", f.Read("add.sh")+f.Read("b")+f.Read("c"), "unstaged\nstaged\nc\n")
	equal(t, "status", f.Git("status", "--porcelain"), " M add.sh\nM  b")
	contains(t, "warnings", asJSON(r.Warnings), "add.sh, b")
}

func TestARevertThatCannotBeMadeNamesTheCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	buildOn := at(proto.StageBlindTests, func() { f.Commit(files{"add.sh": "echo 5 # mine\n"}) })
	r := f.deliver(t.Context(), runner.Request{Job: f.job(nil, fake).text, Events: buildOn}, proto.ReasonRevertFailed)
	equal(t, "named", r.CourseCorrection.Evidence.Commit, f.Git("rev-parse", "main~"))
	equal(t, "file", f.Read("add.sh"), "echo 5 # mine\n")
	equal(t, "refs", f.Git("for-each-ref", "refs/code-runner"), "")
}

func TestABranchThatIsNotCheckedOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("checkout", "-qb", "mine")
	f.Write("add.sh", "work in progress\n")
	f.run(f.job(fields{"branch": "main"}, fix), "")
	equal(t, "main", f.subjects("main"), "Fix add")
	equal(t, "file", f.Read("add.sh"), "work in progress\n")
}

func TestJobsStartFromTheLastSettledTip(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	settled := f.Git("rev-parse", "main")
	meanwhile := func() {
		equal(t, "base", f.anotherHost().run(f.job(fields{"apply_to_source": nil}, fix), "").SourceHeadBefore, settled)
	}
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fake).text, Events: at(proto.StageBlindTests, meanwhile)}, proto.ReasonBlindTestsFailed)
}
