package service

import (
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/runlog"
)

// localIndex lists every job of a state directory. It reads one that is at rest again only
// when its folder has changed. It is not safe for concurrent use.
type localIndex struct {
	local *Local
	known map[string]*JobStatus
}

// read returns the jobs by id. The caller must change none of them.
func (x *localIndex) read() (map[string]*JobStatus, error) {
	ids, err := x.local.ids()
	if err != nil {
		return nil, err
	}
	found := make([]*JobStatus, len(ids))
	inParallel(len(ids), func(i int) { found[i] = x.current(ids[i]) })
	x.known = make(map[string]*JobStatus, len(ids))
	for i, entry := range found {
		if entry != nil {
			x.known[ids[i]] = entry
		}
	}
	return x.known, nil
}

// current returns nil for a folder that holds no job.
func (x *localIndex) current(jobID string) *JobStatus {
	folder := x.local.folder(jobID)
	var changed time.Time
	if info, err := os.Stat(folder); err == nil {
		changed = info.ModTime().UTC()
	}
	old := x.known[jobID]
	if old != nil && old.State != StateRunning && old.Changed.Equal(changed) {
		return old
	}
	status := x.local.status(jobID)
	if status == nil {
		return nil
	}
	status.JobID = jobID // a result that was copied here may name another
	status.Changed = changed
	if status.Source == "" { // it runs in this process
		log, _ := runlog.Peek(folder)
		status.Source = log.Source
	}
	return new(status.Brief())
}

// inParallel calls do for each number below n, on every core.
func inParallel(n int, do func(i int)) {
	workers := runtime.GOMAXPROCS(0)
	var working sync.WaitGroup
	for first := range workers {
		working.Go(func() {
			for i := first; i < n; i += workers {
				do(i)
			}
		})
	}
	working.Wait()
}
