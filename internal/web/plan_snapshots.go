package web

import (
	"context"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan/execute"
)

// planSnapshotLife is how long a change to a plan's branch may go unseen.
const planSnapshotLife = 10 * time.Second

// planSnapshots remembers where plans at rest stand, since finding that out asks git about every task.
// Requests for one plan share one look at it.
type planSnapshots struct {
	mu    sync.Mutex
	known map[planVersion]planLook
}

// planVersion changes with a plan's progress and with its file.
type planVersion struct {
	key              string
	progress, edited int64
}

type planLook struct {
	began time.Time
	await func() (*execute.Snapshot, error)
}

func (c *planSnapshots) of(ctx context.Context, recorded *execute.Recorded, cfg *config.Config) (*execute.Snapshot, error) {
	look := func() (*execute.Snapshot, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout) // others may be waiting for it
		defer cancel()
		p, err := loadPlan(ctx, recorded)
		if err != nil {
			return nil, err
		}
		return recorded.Snapshot(ctx, p, cfg)
	}
	if recorded.Running {
		return look()
	}
	version := planVersion{key: recorded.Key, progress: recorded.Changed.UnixNano()}
	if info, err := os.Stat(recorded.Plan); err == nil {
		version.edited = info.ModTime().UnixNano()
	}
	return c.share(version, look)()
}

func (c *planSnapshots) share(version planVersion, look func() (*execute.Snapshot, error)) (await func() (*execute.Snapshot, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.known, func(_ planVersion, old planLook) bool { return time.Since(old.began) > planSnapshotLife })
	if _, known := c.known[version]; !known {
		c.known[version] = planLook{began: time.Now(), await: sync.OnceValues(look)}
	}
	return c.known[version].await
}
