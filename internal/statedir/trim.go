package statedir

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Evictable is something in the state directory that may be deleted for room.
type Evictable struct {
	Path    string               // its modification time is when it was last used
	Measure string               // the folder whose size counts
	Evict   func() (bool, error) // deletes it, unless it is in use
}

// Trim evicts items, least recently used first, until they take at most limit
// bytes. Zero is no limit.
func Trim(ctx context.Context, items []Evictable, limit int64) error {
	if limit == 0 {
		return nil
	}
	var total int64
	sizes, used := map[string]int64{}, map[string]time.Time{}
	for _, item := range items {
		if info, err := os.Stat(item.Path); err == nil {
			sizes[item.Path], used[item.Path] = diskUsage(ctx, item.Measure), info.ModTime()
			total += sizes[item.Path]
		}
	}
	slices.SortFunc(items, func(a, b Evictable) int { return used[a.Path].Compare(used[b.Path]) })
	for _, item := range items {
		if total <= limit || ctx.Err() != nil {
			break
		}
		if sizes[item.Path] == 0 {
			continue
		}
		evicted, err := item.Evict()
		if err != nil {
			return err
		}
		if evicted {
			total -= sizes[item.Path]
		}
	}
	return context.Cause(ctx)
}

func diskUsage(ctx context.Context, dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				if stat, ok := info.Sys().(*syscall.Stat_t); ok {
					bytes += stat.Blocks * 512
				}
			}
		}
		return ctx.Err()
	})
	return bytes
}
