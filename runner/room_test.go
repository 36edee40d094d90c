package runner_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func TestAFullStateDiskIsNotTheChangesFault(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	const flood = "head -c 20000000 /dev/zero > big"
	for name, test := range map[string]struct {
		job     fields
		round   scripted.Round
		history string
	}{
		"the baseline":               {job: fields{"definition_of_done": flood + " && " + visibleCheck}},
		"setup":                      {job: fields{"setup": flood}},
		"a check that passes anyway": {job: fields{"definition_of_done": visibleCheck + " && { " + flood + " 2>/dev/null; true; }"}},
		"a check that clears up":     {job: fields{"definition_of_done": visibleCheck + " && { " + flood + " || { rm big; false; }; }"}},
		"a check out of inodes":      {job: fields{"definition_of_done": visibleCheck + " && touch $(seq 3000) 2>/dev/null"}},
		"the regression check":       {job: fields{"regression_check": flood}},
		"the model's command":        {round: scripted.Do(scripted.Write("add.sh", fixed), scripted.Shell("yes '#' | head -c 20000000 >> add.sh; true"))},
		"a blind test":               {job: fields{"blind_tests": flood}, history: `Fix add; Revert "Fix add"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.config.StateDir = testenv.NewDisk(t, "size=8m,nr_inodes=2000").Dir
			if len(test.round.Calls) == 0 {
				test.round = fix
			}
			r := f.run(f.job(test.job, test.round), proto.ReasonSandboxUnavailable)
			equal(t, "status", r.Status, proto.StatusError)
			contains(t, "the error", r.Error, f.config.StateDir, "disk is full")
			equal(t, "history", f.subjects("main"), test.history)
		})
	}
}

func TestAFullVolumeInTheStateDirectoryPassesNothing(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	f := newFixture(t, nil)
	disk := testenv.NewDisk(t, "size=8m")
	disk.Show(disk.Dir, filepath.Join(f.config.StateDir, "tasks"))
	check := visibleCheck + " && { head -c 20000000 /dev/zero > big 2>/dev/null; true; }"
	r := f.run(f.job(fields{"definition_of_done": check}, fix), proto.ReasonSandboxUnavailable)
	contains(t, "the error", r.Error, "tasks", "disk is full")

	disk.Fill(0)
	if err := f.runner().CheckRoom(); !errors.Is(err, runner.ErrCannotWrite) {
		t.Errorf("CheckRoom: %v", err)
	}
}

func TestWordsAloneDoNotMakeADiskFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.run(f.job(fields{"blind_tests": "echo No space left on device; false"}, fix), proto.ReasonBlindTestsFailed)
}

func TestAWorkerThatCannotWriteHandsItsJobBack(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	f := newFixture(t, nil)
	disk := testenv.NewDisk(t, "size=8m")
	f.worker, f.config.Repos, f.config.StateDir = true, []string{f.Dir}, filepath.Join(disk.Dir, "state")
	worker := f.runner()
	wantHandedBack := func(request runner.Request) {
		t.Helper()
		if result, err := worker.Run(t.Context(), request); result != nil || !errors.Is(err, runner.ErrCannotWrite) {
			t.Fatalf("ended as %s, %v", asJSON(result), err)
		}
		if err := worker.CheckRoom(); !errors.Is(err, runner.ErrCannotWrite) {
			t.Fatalf("CheckRoom: %v", err)
		}
	}

	disk.Remount("ro")
	wantHandedBack(runner.Request{Job: f.job(nil, fix).text, Journal: &memoryJournal{}})
	disk.Remount("rw")

	// With no room even for a revert, the commit stays marked as pending.
	j, record := f.job(fields{"job_id": "j"}, fake), &memoryJournal{}
	wantHandedBack(runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBlindTests, func() { disk.Fill(0) })})

	disk.Free()
	if err := errors.Join(os.RemoveAll(f.config.StateDir), worker.CheckRoom()); err != nil {
		t.Fatal(err)
	}
	if _, err := worker.Run(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Resume: record.last}); err != nil {
		t.Fatal(err)
	}
	equal(t, "add.sh", f.Read("add.sh"), broken)
	f.wantFreeTurn()
}

func TestARunOnAFullDiskHasAResult(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	f := newFixture(t, nil)
	disk := testenv.NewDisk(t, "size=8m")
	f.config.StateDir = disk.Dir
	disk.Fill(0)
	f.run(f.job(nil, fix), proto.ReasonSandboxUnavailable)
	disk.Remount("ro")
	f.run(f.job(nil, fix), proto.ReasonSandboxUnavailable)

	f.worker, f.config.Repos = true, []string{f.Dir}
	f.deliver(t.Context(), runner.Request{Job: f.job(nil, fix).text, Journal: &memoryJournal{}, LastTry: true}, proto.ReasonSandboxUnavailable)
}

func TestAFullSourceDiskTruncatesNoFile(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	padding := strings.Repeat("# pad\n", 100_000) // which git stores in a few KiB
	onSmallDisk := func(t *testing.T, more files) (*fixture, *testenv.Disk) {
		t.Helper()
		f, disk := newFixture(t, more), testenv.NewDisk(t, "size=8m")
		if err := exec.CommandContext(t.Context(), "cp", "-a", f.Dir, filepath.Join(disk.Dir, "source")).Run(); err != nil {
			t.Fatal(err)
		}
		f.Repo = testenv.At(t, filepath.Join(disk.Dir, "source"))
		f.Git("status") // which refreshes the index
		return f, disk
	}

	t.Run("a landing waits for room", func(t *testing.T) {
		f, disk := onSmallDisk(t, nil)
		grow := scripted.Do(scripted.Write("add.sh", fixed+padding))
		for _, room := range []int64{200 << 10, 0} {
			disk.Fill(room)
			r := f.run(f.job(nil, grow), proto.ReasonSourceUnavailable)
			contains(t, "the error", r.Error, "no room", f.Dir)
			equal(t, "the file's size", len(f.Read("add.sh")), len(broken))
			equal(t, "history", f.subjects("main"), "")
		}
		disk.Free()
		f.run(f.job(nil, grow), "")
		equal(t, "the file's size", len(f.Read("add.sh")), len(fixed+padding))
		equal(t, "files that git takes for changed", f.Git("diff-files", "--name-only"), "")
	})
	t.Run("files are written under the change's own attributes", func(t *testing.T) {
		f, _ := onSmallDisk(t, files{".gitattributes": "# none\n"})
		edits := scripted.Do(scripted.Write("add.sh", fixed), scripted.Write(".gitattributes", "*.bat eol=crlf\n"), scripted.Shell("echo rem > a.bat"))
		f.run(f.job(fields{"allowlist": []string{"add.sh", ".gitattributes", "a.bat"}}, edits), "")
		equal(t, "a.bat", f.Read("a.bat"), "rem\r\n")
		equal(t, "status", f.Git("status", "--porcelain"), "")
	})
	t.Run("files follow though the git folder is another mount", func(t *testing.T) {
		f, disk := onSmallDisk(t, nil)
		disk.Show(filepath.Join(f.Dir, ".git"), filepath.Join(f.Dir, ".git"))
		f.run(f.job(nil, fix), "")
		equal(t, "add.sh", f.Read("add.sh"), fixed)
	})
	t.Run("what a killed landing wrote aside is cleared away", func(t *testing.T) {
		f, _ := onSmallDisk(t, nil)
		left := filepath.Join(f.Dir, ".git", ".code-runner-stage-1")
		if err := errors.Join(os.Mkdir(left, 0o700), os.Chtimes(left, time.Time{}, time.Now().Add(-24*time.Hour))); err != nil {
			t.Fatal(err)
		}
		f.run(f.job(nil, fix), "")
		equal(t, "whether it is left", hostpath.Exists(left), false)
	})
	t.Run("a revert goes on without the file", func(t *testing.T) {
		f, disk := onSmallDisk(t, files{"add.sh": broken + padding})
		shrink := scripted.Do(scripted.Shell("echo 'echo 5' > add.sh"))
		request := runner.Request{Job: f.job(nil, shrink).text, Events: at(proto.StageBlindTests, func() { disk.Fill(200 << 10) })}
		r := f.deliver(t.Context(), request, proto.ReasonBlindTestsFailed)
		equal(t, "history", f.subjects("main"), `Fix add; Revert "Fix add"`)
		equal(t, "the file's size", len(f.Read("add.sh")), len(overfit))
		contains(t, "the warnings", warnings(r), "could not follow", "git restore")
	})
}
