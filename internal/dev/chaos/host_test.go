package chaos

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/diskspace"
)

// diskSize is far more than a host needs. A tmpfs takes memory only for what it holds.
const diskSize = "size=2g"

// host is one machine of a random run, with its worker.
type host struct {
	name    string
	release bool // it runs the first release
	state   string
	disk    *testenv.Disk // nil where the test cannot mount
	worker  *process

	full        bool
	startedFull bool // its disk has been full while the present worker was starting
}

func (r *randomRun) newHost(release bool) *host {
	r.hostsMade++
	h := &host{name: fmt.Sprint("host-", r.hostsMade), release: release}
	if !testenv.HasOwnMounts() {
		h.state = r.lab.host()
		return h
	}
	h.disk = testenv.NewDisk(r.t, diskSize)
	h.state = filepath.Join(h.disk.Dir, "state")
	return h
}

func (r *randomRun) launch(h *host) {
	const slots = 2
	if h.release {
		h.worker = r.lab.launchRelease(h.state, slots)
	} else {
		h.worker = r.lab.launch(h.state, r.lab.nats.url(), slots)
	}
	h.startedFull = h.full
	r.note("%s runs process %d", h.name, h.worker.cmd.Process.Pid)
}

// fillDisk leaves a host no room, or very little, for some seconds.
func (r *randomRun) fillDisk() bool {
	h := r.upToDateHost()
	if h.disk == nil || h.full {
		return false
	}
	// The disk shrinks first, so that there is little to write.
	free, total := diskspace.Measure(h.disk.Dir)
	h.disk.Remount(fmt.Sprint("size=", total.Bytes-free.Bytes+16<<20))
	filler := filepath.Join(h.disk.Dir, "filler")
	file, err := os.Create(filler)
	check(r.t, err)
	defer file.Close()
	var size int64
	for zeros := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = file.Write(zeros)
		size += int64(n)
	}
	left := []int64{0, 16 << 10, 300 << 10}[r.random.IntN(3)]
	check(r.t, file.Truncate(max(size-left, 0)))
	h.full, h.startedFull = true, true
	r.note("%s has %d bytes left", h.name, left)

	r.later(r.between(2*time.Second, 8*time.Second), func() {
		check(r.t, os.Remove(filler))
		h.disk.Remount(diskSize)
		h.full = false
		r.note("%s has room again", h.name)
	})
	return true
}

// damage returns a fault that kills a worker, spoils some of the files that match the
// patterns, and starts it again.
func damage(spoil func(*randomRun, string), patterns ...string) func(*randomRun) bool {
	return func(r *randomRun) bool {
		h := r.upToDateHost()
		if h.full || len(h.files(patterns)) == 0 {
			return false
		}
		h.worker.kill()
		files := h.files(patterns)
		for _, file := range files[:min(len(files), 1+r.random.IntN(8))] {
			r.note("%s: spoiling %s", h.name, strings.TrimPrefix(file, h.state))
			spoil(r, file)
		}
		r.launch(h)
		return len(files) > 0
	}
}

// files lists those that match, the newest first, since a power cut loses the latest writes.
func (h *host) files(patterns []string) []string {
	written := map[string]time.Time{}
	var files []string
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(h.state), pattern)
		for _, name := range names {
			file := filepath.Join(h.state, name)
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && !strings.HasSuffix(file, ".lock") {
				written[file] = info.ModTime()
				files = append(files, file)
			}
		}
	}
	slices.SortFunc(files, func(a, b string) int { return written[b].Compare(written[a]) })
	return files
}

// These ignore errors, since a killed worker's git may still be moving the file.

func leaveLock(_ *randomRun, file string) { _ = os.WriteFile(file+".lock", nil, 0o600) }

func empty(_ *randomRun, file string) { _ = os.Truncate(file, 0) }

func cutShort(r *randomRun, file string) {
	if info, err := os.Stat(file); err == nil {
		_ = os.Chmod(file, info.Mode()|0o200)
		_ = os.Truncate(file, info.Size()/2*r.random.Int64N(2))
	}
}

func cutShortOrRemove(r *randomRun, file string) {
	if r.oneIn(2) {
		_ = os.Remove(file)
		return
	}
	cutShort(r, file)
}
