package worker

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

// wantOutUntilMended gives a broken worker a job, which must wait for mend and then pass.
func wantOutUntilMended(r *Rig, w *Worker, cause string, handBacks int, mend func()) {
	t := r.T
	r.Enqueue("", r.JobText("a", nil))
	Eventually(t, "the worker to be out, with no job", func() bool {
		if job, err := r.Client.Job(t.Context(), "a"); err == nil && job.Result != nil {
			t.Fatalf("the job ended: %s", job.Result.Error)
		}
		status := reported(r)
		return len(status.Jobs) == 0 && strings.Contains(status.Fault, cause)
	})
	if code, why := get(w, "/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(why, cause) {
		t.Errorf("/readyz gave %d: %s", code, why)
	}
	mend()
	r.Expect("a", proto.StatusPass)
	if _, metrics := get(w, "/metrics"); !strings.Contains(metrics, fmt.Sprintln("coderunner_handed_back_total", handBacks)) || Must(r.Client.Job(t.Context(), "a")).LostAttempts != 0 {
		t.Errorf("want %d hand-backs, at no cost in attempts", handBacks)
	}
	Check(t, w.whyNotReady())
}

// blockFolder puts a file where the worker needs a folder.
func blockFolder(t *testing.T, w *Worker, name string) (path string) {
	path = filepath.Join(w.options.Config.StateDir, name)
	Check(t, os.RemoveAll(path))
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, nil, 0o600))
	return path
}

func TestAWorkerThatLacksAFolderIsOutUntilItIsMended(t *testing.T) {
	for _, name := range []string{"results", "sources", "tasks"} {
		t.Run(name, func(t *testing.T) {
			r := NewRig(t, AckWait(2*time.Second))
			r.Script("a", nil)
			w := startWorker(r, 1)
			path := blockFolder(t, w, name)
			wantOutUntilMended(r, w, name+" a folder", 1, func() { Check(t, os.Remove(path)) })
		})
	}
}

func TestAWorkerWhoseGitBreaksIsOutUntilItIsMended(t *testing.T) {
	r := SerialRig(t, AckWait(2*time.Second))
	r.Script("a", nil)
	bin := t.TempDir()
	git, working := filepath.Join(bin, "git"), Must(exec.LookPath("git"))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	w := startWorker(r, 1)
	Check(t, os.Symlink(Must(exec.LookPath("false")), git))
	wantOutUntilMended(r, w, "git does not work", 1, func() {
		Check(t, os.Symlink(working, git+".new"))
		Check(t, os.Rename(git+".new", git))
	})
}

func TestAWorkerWithOneFullVolumeIsOutUntilThereIsRoom(t *testing.T) {
	r := inOwnMounts(t)
	if r == nil {
		return
	}
	r.Script("a", nil)
	disk, state := testenv.NewDisk(t, "size=8m"), StateDir(t)
	Check(t, os.Symlink(disk.Dir, filepath.Join(state, "sources")))
	w := runWorker(r, connectWorker(r, Options{Slots: 1}, state))
	disk.Fill(0)
	wantOutUntilMended(r, w, "disk is full", 0, disk.Free)
}

func TestChecksCanUseGitWhenTasksIsAVolumeOfItsOwn(t *testing.T) {
	r := inOwnMounts(t)
	if r == nil {
		return
	}
	r.Script("a", nil)
	state := StateDir(t)
	Check(t, os.Symlink(testenv.NewDisk(t, "size=8m").Dir, filepath.Join(state, "tasks")))
	runWorker(r, connectWorker(r, Options{Slots: 1}, state))
	r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_tests": []string{"git show HEAD:a"}}))
	r.Expect("a", proto.StatusPass)
}

func TestReadinessFindsABrokenHostBeforeAnyJobDoes(t *testing.T) {
	r := NewRig(t)
	w := startWorker(r, 1)
	path := blockFolder(t, w, "tasks")
	WantError(t, w.whyNotReady(), path)
	Check(t, os.Remove(path))
	Eventually(t, "the worker to be ready", func() bool { return w.whyNotReady() == nil })
}

func TestAnErrorOnASoundHostEndsItsJob(t *testing.T) {
	r := NewRig(t)
	r.Script("a", nil)
	w := startWorker(r, 1)
	blockFolder(t, w, "results/a")
	r.Enqueue("", r.JobText("a", nil))
	r.Expect("a", proto.StatusError)
	if _, metrics := get(w, "/metrics"); !strings.Contains(metrics, "coderunner_handed_back_total 0\n") {
		t.Error("the job was handed back")
	}
}
