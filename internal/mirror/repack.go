package mirror

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/statedir"
)

// A mirror is repacked once it has more of these.
const (
	mostLooseObjects = 200
	mostPacks        = 16
)

// leftoverAge is longer than any git command may take.
const leftoverAge = 2 * time.Hour

// Repack gathers the loose objects and small packs of the mirror in dir, if there are
// many. It drops no object, since jobs have trees and commits there that no ref names.
// Jobs go on reading and writing meanwhile, and a fetch waits.
func Repack(ctx context.Context, dir string) error {
	f := gitDir(dir)
	f.removeLeftovers()
	if !f.isScattered() {
		return nil
	}
	unlock, err := statedir.Lock(ctx, dir+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	if free, _ := diskspace.Measure(dir); free.Bytes < 2*f.bytesToRepack() { // it must not fill the disk under a job
		return nil
	}
	partial := isPartial(dir)
	err = f.repack(ctx, partial)
	if err == nil {
		return nil
	}
	if mended, _ := f.heal(ctx, partial); mended {
		return nil
	}
	return fmt.Errorf("repack the mirror %s: %w", dir, err)
}

// isScattered counts no object that is linked to the source's, as that takes up no room of its own.
func (f gitDir) isScattered() bool {
	own := 0
	for _, file := range f.looseObjects() {
		var info syscall.Stat_t
		if syscall.Stat(file, &info) == nil && info.Nlink == 1 {
			own++
		}
	}
	return own > mostLooseObjects || len(f.packs()) > mostPacks
}

// bytesToRepack is the most that a repack may have to write.
func (f gitDir) bytesToRepack() (bytes int64) {
	for _, file := range slices.Concat(f.looseObjects(), f.packs()) {
		if info, err := os.Stat(file); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// repack leaves the large packs alone, so its cost follows what was added since the last time.
// A partial mirror, which holds few files, is copied whole into one pack.
func (f gitDir) repack(ctx context.Context, partial bool) error {
	r := f.git().Set("pack.threads=1", "pack.windowMemory=64m")
	if partial {
		return f.repackPartial(ctx)
	}
	_, err := r.Run(ctx, "repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index")
	return err
}

// repackPartial names each object to git, whose repack would follow the links to those that are missing.
func (f gitDir) repackPartial(ctx context.Context) error {
	old := f.packs()
	objects, err := f.git().Feed(ctx, nil, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	names, err := f.git().Feed(ctx, objects, "pack-objects", "--quiet", "--window=0", f.path("objects", "pack", "pack"))
	if err != nil {
		return err
	}
	for _, name := range strings.Fields(string(names)) {
		if err := statedir.WriteFile(f.path("objects", "pack", "pack-"+name+".promisor"), nil); err != nil {
			return err
		}
		old = slices.DeleteFunc(old, func(pack string) bool { return strings.Contains(pack, name) })
	}
	for _, pack := range old {
		for _, suffix := range []string{".pack", ".idx", ".rev", ".bitmap", ".promisor"} {
			_ = os.Remove(strings.TrimSuffix(pack, ".pack") + suffix)
		}
	}
	_, err = f.git().Run(ctx, "prune-packed", "--quiet")
	return err
}

// removeLeftovers deletes the temporary files of processes that were killed.
func (f gitDir) removeLeftovers() {
	for _, pattern := range []string{"objects/tmp_*", "objects/*/tmp_*", "objects/pack/.tmp-*", "merge-*", "patch-*"} {
		removeOld(string(f), pattern)
	}
}

// removeOld deletes what matches pattern in dir, and is too old for any process to be using it.
func removeOld(dir, pattern string) {
	for _, file := range hostpath.Glob(dir, pattern) {
		if time.Since(modified(file)) > leftoverAge {
			_ = os.RemoveAll(file)
		}
	}
}
