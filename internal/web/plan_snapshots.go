package web

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan/execute"
)

// standings remembers where plans at rest stand, since finding that out asks git about every task.
type standings struct {
	mu    sync.Mutex
	known map[string]knownStanding
}

type knownStanding struct {
	standing         *execute.Standing
	progress, edited time.Time // when those files had last changed
	found            time.Time
}

// standingLife is how long a change to a branch may go unseen.
const standingLife = 10 * time.Second

func (c *standings) of(ctx context.Context, recorded *execute.Recorded, cfg *config.Config) (*execute.Standing, error) {
	now := knownStanding{progress: recorded.Changed, found: time.Now()}
	if info, err := os.Stat(recorded.Plan); err == nil {
		now.edited = info.ModTime()
	}
	c.mu.Lock()
	old := c.known[recorded.Key]
	c.mu.Unlock()
	if !recorded.Running && old.progress.Equal(now.progress) && old.edited.Equal(now.edited) && time.Since(old.found) < standingLife {
		return old.standing, nil
	}
	p, err := loadPlan(ctx, recorded)
	if err != nil {
		return nil, err
	}
	now.standing, err = recorded.Standing(ctx, p, cfg)
	if err == nil && !recorded.Running {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.known[recorded.Key] = now
	}
	return now.standing, err
}
