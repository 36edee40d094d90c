package git

import "context"

// Root returns the top of the working tree that r is in.
func (r Repo) Root(ctx context.Context) (string, error) {
	return r.Run(ctx, "rev-parse", "--show-toplevel")
}

// CurrentBranch is the branch that is checked out. There is none for a detached HEAD, or outside a repository.
func (r Repo) CurrentBranch(ctx context.Context) string {
	name, _ := r.Run(ctx, "branch", "--show-current")
	return name
}
