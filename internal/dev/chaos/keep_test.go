package chaos

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// logDirs has the folder for the logs of a test's processes, if they are to outlast it.
// It is written only by the random run, which is not parallel.
var logDirs = map[*testing.T]string{}

// keepIfFailed returns a folder that takes every process's log, and remains unless the test passes.
func keepIfFailed(t *testing.T) string {
	dir, err := os.MkdirTemp("", fmt.Sprintf("chaos-seed-%d-", *seed))
	check(t, err)
	logDirs[t] = dir
	fmt.Printf("chaos: the logs are in %s, which stays unless the run passes\n", dir)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the run's logs, events, results and repositories are in %s", dir)
			return
		}
		check(t, os.RemoveAll(dir))
	})
	return dir
}

// note adds a line to the run's timeline.
func (r *randomRun) note(format string, args ...any) {
	fmt.Fprintf(r.timeline, "%s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// keepEvidence saves what a failed run would otherwise take with it. NATS may be
// the trouble, so it is not asked: the timeline has the events and results.
func (r *randomRun) keepEvidence() {
	if !r.t.Failed() {
		return
	}
	var jobs strings.Builder
	sightings := r.lab.witness.sightings()
	for _, id := range slices.Sorted(maps.Keys(r.lab.jobs)) {
		fmt.Fprintf(&jobs, "%+v\n", r.lab.jobs[id])
		for _, s := range sightings[id] {
			fmt.Fprintf(&jobs, "\t%+v\n", s)
		}
	}
	check(r.t, os.WriteFile(filepath.Join(r.kept, "jobs.txt"), []byte(jobs.String()), 0o600))

	copies := map[string]string{"remote.git": r.lab.remote.repo.Dir}
	for _, h := range r.hosts {
		h.worker.dumpStacks()
		copies[h.name] = h.state
	}
	for name, dir := range copies {
		if out, err := exec.Command("cp", "-Rp", dir, filepath.Join(r.kept, name)).CombinedOutput(); err != nil {
			r.t.Logf("not all of %s was kept: %s", name, out)
		}
	}
}
