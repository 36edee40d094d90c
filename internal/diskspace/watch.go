package diskspace

import (
	"fmt"
	"sync"
	"time"
)

const (
	// fastestWriter, in bytes a millisecond, tells how soon a disk could be full.
	fastestWriter = 4 << 20
	// fastestCreator is the same in files.
	fastestCreator = 200

	// tight is the room that a program can use up and give back between two samples.
	tight = 256 << 20

	shortestRest = 2 * time.Millisecond
	longestRest  = 2 * time.Second
)

// Watch looks at the disks on which some work writes.
type Watch struct{ disks []*diskWatch }

// Start watches the disk of each folder until [Watch.Stop].
func Start(dirs ...string) *Watch {
	w := &Watch{}
	for _, dir := range Volumes(dirs...) {
		w.disks = append(w.disks, watchDisk(dir))
	}
	return w
}

// Err returns an error if a disk has been full since Start, or its folder has been replaced
// or cannot be written now. complaint is what the work said if it failed.
func (w *Watch) Err(complaint string) error {
	for _, disk := range w.disks {
		if err := disk.err(complaint); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the watch. It may be called twice.
func (w *Watch) Stop() {
	for _, disk := range w.disks {
		disk.stop()
	}
}

// diskWatch remembers the least room that a disk has had. A program that meets a full disk
// often deletes what it wrote, so a look afterwards is not enough. The less room
// there is, the more often it looks, so on a roomy disk it costs next to nothing.
type diskWatch struct {
	dir string
	pin Pin

	mu      sync.Mutex
	least   Amount
	timer   *time.Timer
	stopped bool
}

func watchDisk(dir string) *diskWatch {
	free, _ := Measure(dir)
	w := &diskWatch{dir: dir, pin: NewPin(dir), least: free}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(rest(free), func() { w.sample() })
	return w
}

func rest(free Amount) time.Duration {
	soonest := min(free.Bytes/fastestWriter, free.Files/fastestCreator, longestRest.Milliseconds())
	return max(time.Duration(soonest)*time.Millisecond, shortestRest)
}

// sample looks once more, and returns the least room so far.
func (w *diskWatch) sample() Amount {
	free, _ := Measure(w.dir)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.least = Amount{Bytes: min(w.least.Bytes, free.Bytes), Files: min(w.least.Files, free.Files)}
	if !w.stopped {
		w.timer.Reset(rest(free))
	}
	return w.least
}

// err counts the complaint's words only on a disk that had little room,
// where one large write can fail and leave no trace.
func (w *diskWatch) err(complaint string) error {
	if err := w.pin.Err(); err != nil {
		return err
	}
	least := w.sample()
	if err := shortage(w.dir, least, nearlyNone); err != nil {
		return err
	}
	if (least.Bytes < tight || least.Files < shortestRest.Milliseconds()*fastestCreator) && Mentioned(complaint) {
		return fmt.Errorf("%w to %s: its disk is full, as a write failed with %d KiB free", ErrCannotWrite, w.dir, least.Bytes>>10)
	}
	return Try(w.dir, probeBytes)
}

func (w *diskWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	w.pin.Release()
}
