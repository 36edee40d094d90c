// Package lease lets one job at a time ask for a branch's turn. A fleet keeps its
// leases in NATS, and lone runs keep theirs in files.
package lease

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/statedir"
)

// ErrLost is the cause of a lease's context once the lease may have lapsed.
var ErrLost = errors.New("the branch's lease has lapsed")

// Leases hands out one lease for each key at a time.
type Leases interface {
	// Acquire waits for the lease on key, which has only hexadecimal digits and hyphens. The context that
	// it returns outlives ctx, and ends with ErrLost once the lease may have
	// lapsed.
	Acquire(ctx context.Context, key string) (held context.Context, release func(), err error)

	// Scope is the same for all who share these leases, and for nobody else. Only
	// then does holding a lease prove that the turn's last holder has lost it.
	Scope(ctx context.Context) (string, error)
}

// Files are the leases of the processes that share one folder. Each lasts
// as long as its process.
type Files string

// Acquire implements Leases.
func (dir Files) Acquire(ctx context.Context, key string) (context.Context, func(), error) {
	release, err := statedir.Lock(ctx, filepath.Join(string(dir), key+".lock"))
	return context.WithoutCancel(ctx), release, err
}

// Scope implements Leases.
func (dir Files) Scope(context.Context) (string, error) {
	host, _ := os.Hostname()
	return host + ":" + string(dir), nil
}
