package runner_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// all joins checks so that the first to fail says which it is.
func all(checks ...string) string {
	return "set -ex\n" + strings.Join(checks, "\n")
}

// prints is a check that a command's lines, joined by commas, are want.
func prints(command, want string) string {
	return `test "$(` + command + ` | paste -sd,)" = '` + want + `'`
}

var reshape = scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("new.txt", "new\n"), scripted.Shell("rm old.txt"))

func TestTheDefinitionOfDoneSeesAnUncommittedChange(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"old.txt": "old\n", "hidden.txt": secret}, func(t *testing.T, f *fixture) {
		base := f.Commit(files{"notes.txt": "newer\n"})
		f.run(f.job(fields{"allowlist": ".", "hidden": "hidden.txt", "max_rounds": 1, "definition_of_done": all(
			visibleCheck,
			prints("git rev-parse HEAD main origin/main @{u}", strings.Join([]string{base, base, base, base}, ",")),
			prints("git branch --show-current", "main"),
			prints("git status --porcelain", " M add.sh, A new.txt,D  old.txt"),
			prints("git ls-files", "add.sh,new.txt,notes.txt"),
			prints("git diff --name-status origin/main", "M\tadd.sh,A\tnew.txt,D\told.txt"),
			prints("git grep -l new", "new.txt,notes.txt"),
			prints("git grep -l . HEAD", "HEAD:add.sh,HEAD:notes.txt,HEAD:old.txt"),
			prints("git show HEAD:notes.txt", "newer"),
			prints("git archive HEAD | tar t", "add.sh,notes.txt,old.txt"),
			prints("git log --format=%H", base),
			prints("git fsck --no-dangling 2>&1", ""),
			"git fetch -q origin main",
		)}, reshape), "")
	})
}

func TestBlindTestsSeeTheCommit(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"old.txt": "old\n", "hidden.txt": "h\n"}, func(t *testing.T, f *fixture) {
		base := f.Git("rev-parse", "HEAD")
		blind := fields{"files": files{"extra.txt": "x\n", "notes.txt": "covered\n"}, "command": all(
			"git diff-index --quiet HEAD",
			prints("git status --porcelain", ""),
			prints("git rev-parse HEAD^ main origin/main", strings.Join([]string{base, base, base}, ",")),
			prints("git log -1 --format=%s", "Fix add"),
			prints("git diff --name-status origin/main HEAD", "M\tadd.sh,A\tnew.txt,D\told.txt"),
			prints("git show HEAD:hidden.txt HEAD:new.txt", "h,new"),
			prints("git fsck --no-dangling 2>&1", ""),
		)}
		job := fields{"allowlist": ".", "hidden": "hidden.txt", "blind_tests": []any{blind}, "apply_to_source": false}
		f.run(f.job(job, reshape), "")
		job["apply_to_source"] = true
		f.run(f.job(job, reshape), "")
	})
}

func TestBasePatchesThatLandArePartOfTheCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"hidden/old": secret + "\n"})
	tip := f.Git("rev-parse", "HEAD")
	f.Write("notes.txt", "patched\n")
	f.Git("rm", "-q", "hidden/old")
	patch := f.Git("diff", "HEAD") + "\n"
	f.Git("reset", "-q", "--hard")
	sees := func(changed string) string {
		return all(prints("git rev-parse HEAD^ origin/main", tip+","+tip), prints("git diff --name-only origin/main", changed),
			prints("git status --porcelain", ""), prints("git fsck --no-dangling 2>&1", ""))
	}
	r := f.run(f.job(fields{
		"base_patches": []string{patch}, "hidden": "hidden/", "blind_tests": []string{sees("add.sh,hidden/old,notes.txt")},
		"regression_check": sees("add.sh,notes.txt") + "\n! git --no-replace-objects show HEAD^:hidden/old",
	}, fix), "")
	lacks(t, "the warnings", warnings(r), "inconclusive")
}

func TestOnAFeatureBranchTheTrunkNamesTheBaseToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Git("checkout", "-qb", "feature")
	f.Commit(files{"notes.txt": "newer\n"})
	check := all(visibleCheck, prints("git diff --name-only origin/main", "add.sh"), prints("git branch --show-current", "feature"), "! git rev-parse master")
	f.run(f.job(fields{"definition_of_done": check, "apply_to_source": false}, fix), "")
	f.run(f.job(fields{"definition_of_done": check, "cwd": nil, "repo": "file://" + f.Clone("--bare").Dir, "branch": "feature"}, fix), "")
}

func TestACheckThatSilencesGitStillGetsItsAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"definition_of_done": visibleCheck + " && ! (git show HEAD:notes.txt 2>/dev/null | grep -q notes)", "max_rounds": 1}, fix),
		proto.ReasonRoundsExhausted)
}

func TestGitStashShowsTheBase(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{"hidden.txt": "h\n"}, func(t *testing.T, f *fixture) {
		f.run(f.job(fields{"hidden": "hidden.txt", "definition_of_done": all(
			"git stash -q", prints("sh add.sh 2 3", "-1"), "test ! -e hidden.txt", "git stash pop -q", visibleCheck,
		)}, fix), "")
	})
}

func TestGitGivesAwayNoHiddenFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"hidden.txt": secret + "\n"})
	const dig = "git show HEAD:hidden.txt; git --no-replace-objects show HEAD:hidden.txt; git --no-replace-objects checkout HEAD hidden.txt; cat hidden.txt; " +
		"git cat-file --batch-all-objects --batch | tr -d '\\0'"
	// The first attempt's blind test reads the hidden file from git, before the model digs again.
	j := f.job(fields{"hidden": "hidden.txt", "blind_attempts": 2, "blind_tests": []string{"git show HEAD:hidden.txt && " + blindCheck}},
		scripted.Do(scripted.Shell(dig), scripted.Write("add.sh", overfit)), scripted.Do(scripted.Shell(dig), scripted.Write("add.sh", fixed)))
	f.run(j, "")
	contains(t, "the model's view", j.Seen(), "author ", " blob ")
	lacks(t, "the model's view", j.Seen(), secret)
}

func TestATestMayCommitInARepositoryOfItsOwn(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(t *testing.T, f *fixture) {
		f.run(f.job(fields{"definition_of_done": visibleCheck + ` && cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m one`}, fix), "")
	})
}
