package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/statedir"
)

// A mirror is mended in place, since running jobs and unsettled commits have objects
// there that no ref names and no source has. Mending deletes only what is damaged, and
// then every ref. A mirror with no refs claims nothing, so the next fetch fills each gap.

// These files lie beside the mirror, and their times tell when it was last found whole or mended.
const (
	checkedSuffix = ".checked"
	mendedSuffix  = ".mended"
)

// A mirror that was found whole rests for restFactor times as long as that took, so that a source's
// outage does not have every job read a large repository. Meanwhile only its new files are read.
const (
	restFactor = 20
	quickCheck = 500 * time.Millisecond // one that took less earns no rest
)

// Heal looks for damage after a job has met an error, and mends it. It reports whether
// anyone has mended the mirror since the given time, so that another try may succeed.
func (m *Mirror) Heal(ctx context.Context, since time.Time) (bool, error) {
	unlock, err := m.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	mended, err := m.heal(ctx)
	return mended || modified(m.dir+mendedSuffix).After(since), err
}

// heal is for the holder of the mirror's lock.
func (m *Mirror) heal(ctx context.Context) (mended bool, err error) {
	mended, err = gitDir(m.dir).heal(ctx, m.partial)
	if err != nil {
		return false, fmt.Errorf("check the mirror %s, which can be deleted while no job runs: %w", m.dir, err)
	}
	return mended, nil
}

func (f gitDir) heal(ctx context.Context, partial bool) (mended bool, err error) {
	if !f.isRepository() {
		return true, f.mend(ctx, f.damagedObjects(ctx, time.Time{}))
	}
	began := time.Now()
	wholeAt := f.restingSince()
	damaged := f.damagedObjects(ctx, wholeAt)
	if len(damaged) > 0 {
		return true, f.mend(ctx, damaged)
	}
	if !wholeAt.IsZero() {
		return false, nil
	}
	whole, err := f.refsAreWhole(ctx, partial)
	switch {
	case err != nil:
		return false, err
	case !whole:
		return true, f.mend(ctx, nil)
	}
	f.noteChecked(time.Since(began))
	return false, nil
}

// damagedObjects reads the files that were written after since, and the ends of every pack.
func (f gitDir) damagedObjects(ctx context.Context, since time.Time) []string {
	return slices.Concat(f.damagedLooseObjects(ctx, since), f.damagedPacks(ctx, since))
}

// noteChecked may fail, which only brings the next check forward.
func (f gitDir) noteChecked(took time.Duration) {
	_ = statedir.WriteFile(string(f)+checkedSuffix, []byte(took.String()))
}

// restingSince returns when the last check began, or the zero time if the mirror's rest is over.
func (f gitDir) restingSince() time.Time {
	text, _ := os.ReadFile(string(f) + checkedSuffix)
	took, _ := time.ParseDuration(string(text))
	ended := modified(string(f) + checkedSuffix)
	if took <= quickCheck || time.Since(ended).Abs() >= restFactor*took {
		return time.Time{}
	}
	return ended.Add(-took)
}

// isCheckedSinceBoot is false for a mirror that may have been through a power cut.
func (f gitDir) isCheckedSinceBoot() bool {
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime) != nil {
		return true
	}
	return time.Since(modified(string(f)+checkedSuffix)) < time.Duration(uptime.Nano())
}

// healAfterBoot looks only for what a power cut leaves: files that were never written to their ends.
func (f gitDir) healAfterBoot(ctx context.Context) error {
	damaged := slices.Concat(f.damagedLooseObjects(ctx, time.Time{}), f.damagedPacks(ctx, time.Now()))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(damaged) > 0 || !f.isRepository():
		return f.mend(ctx, damaged)
	}
	f.noteChecked(0)
	return nil
}

// modified returns the zero time for a file that is not there.
func modified(file string) time.Time {
	info, err := os.Stat(file)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// mend deletes the damaged files, and leaves a repository with no refs. The refs go
// first, so that none can vouch for a commit with a gap if this process dies.
func (f gitDir) mend(ctx context.Context, damaged []string) error {
	const config = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n"
	hclog.FromContext(ctx).Warn("mending a damaged mirror", "mirror", string(f), "damaged_files", len(damaged))
	doomed := slices.Concat(f.glob("packed-refs*"), f.glob("refs/*/*"), f.glob("*.lock"), damaged,
		f.glob("objects/info/*"), f.glob("objects/pack/multi-pack-index*"))
	if !f.shallowIsReadable() {
		doomed = append(doomed, f.path("shallow"))
	}
	for _, file := range doomed {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(f.path("objects", "pack"), 0o700), os.MkdirAll(f.path("refs", "fetched"), 0o700)); err != nil {
		return err
	}
	if err := errors.Join(statedir.WriteFile(f.path("config"), []byte(config)), statedir.WriteFile(f.path("HEAD"), []byte("ref: refs/heads/main\n"))); err != nil {
		return err
	}
	f.noteChecked(0)
	return statedir.WriteFile(string(f)+mendedSuffix, nil)
}

func (f gitDir) shallowIsReadable() bool {
	ends, _ := os.ReadFile(f.path("shallow"))
	return !slices.ContainsFunc(strings.Fields(string(ends)), func(end string) bool { return !plumbing.IsHash(end) })
}

// removeStaleLocks deletes what a killed fetch of ref has left. The caller holds the
// mirror's lock, as every fetch does, so no live job has any of git's own.
func (f gitDir) removeStaleLocks(ref string) {
	for _, name := range []string{fetchedRef(ref), "shallow", "packed-refs"} {
		_ = os.Remove(f.path(name + ".lock"))
	}
}

// holds reports whether the mirror has recorded that commit for a ref, and can read it.
func (m *Mirror) holds(ref, commit string) bool {
	return m.fetched(ref) == commit && isReadable(m.Objects, commit)
}

func isReadable(objects *git.Objects, commit string) bool {
	_, err := objects.Commit(commit)
	return err == nil
}
