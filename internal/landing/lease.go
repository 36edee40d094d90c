package landing

import (
	"context"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/statedir"
)

// Leases lets one job at a time ask for a branch's turn.
type Leases interface {
	// Acquire waits for the lease on key, which is hexadecimal. The context that
	// it returns outlives ctx, and ends with ErrLeaseLost once the lease may have
	// lapsed.
	Acquire(ctx context.Context, key string) (held context.Context, release func(), err error)

	// Scope is the same for all who share these leases, and for nobody else. Only
	// then does holding a lease prove that the turn's last holder has lost it.
	Scope(ctx context.Context) (string, error)
}

// FileLeases are the leases of the processes that share one folder. Each lasts
// as long as its process.
type FileLeases string

// Acquire implements Leases.
func (dir FileLeases) Acquire(ctx context.Context, key string) (context.Context, func(), error) {
	release, err := statedir.Lock(ctx, filepath.Join(string(dir), key+".lock"))
	return context.WithoutCancel(ctx), release, err
}

// Scope implements Leases.
func (dir FileLeases) Scope(context.Context) (string, error) {
	host, _ := os.Hostname()
	return host + ":" + string(dir), nil
}
