package mirror

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
)

// Branch is [Mirror.Branch] for the remote.
func (r *Remote) Branch(ctx context.Context, name string) (Branch, error) {
	return r.mirror.readBranch(ctx, r, name)
}

// IsOrigin reports whether the remote is the origin of a source on this host.
func (r *Remote) IsOrigin() bool { return r.isOrigin }

func (r *Remote) contact(ctx context.Context, limit time.Duration, args ...string) (out string, err error) {
	err = r.withLogin(func(g git.Repo) error {
		out, err = contact(ctx, r.Name, g, limit, args...)
		return err
	})
	if isDenied(err) {
		return out, problem.New(Unusable, "give this host's git credentials, or for an http or https URL the forge's token, the right to read and push there",
			"%s", problem.From(err).Cause)
	}
	return out, err
}

func (r *Remote) list(ctx context.Context, name string) (Branch, error) {
	out, err := r.contact(ctx, askTimeout, listArgs(r.readFrom, name)...)
	if err != nil {
		return Branch{}, err
	}
	return r.mirror.readListing(out, name)
}

// recordedAs keeps the mirror's record of the remote's ref apart from that of the source's.
func (r *Remote) recordedAs(ref string) string { return forgeRemote + ":" + ref }

// LastFetched returns the commit at which the mirror last saw one of the remote's branches.
func (r *Remote) LastFetched(branch string) string {
	return r.mirror.fetched(r.recordedAs(headsPrefix + branch))
}

// Fetch is [Mirror.Fetch] for the remote. An origin's commits come by way of the source,
// which gains their objects and no ref.
func (r *Remote) Fetch(ctx context.Context, ref, seen string) (string, error) {
	m, name := r.mirror, r.recordedAs(ref)
	if !r.isOrigin {
		return m.fetchWith(ctx, name, seen, func() error {
			_, err := r.contact(ctx, fetchTimeout, fetchArgs("--update-shallow", r.readFrom, "+"+ref+":"+fetchedRef(name))...)
			return err
		})
	}
	if m.fetched(name) != seen || !r.sourceHas(ctx, seen) {
		if _, err := r.contact(ctx, fetchTimeout, fetchArgs("--refmap=", r.readFrom, ref)...); err != nil {
			return "", err
		}
	}
	return m.fetchWith(ctx, name, seen, func() error { return m.fetchAs(ctx, seen, name) })
}

func (r *Remote) sourceHas(ctx context.Context, commit string) bool {
	_, err := r.git.Run(ctx, "rev-list", "--quiet", "--no-walk", "--missing=allow-any", commit) // that option keeps a partial clone from fetching
	return err == nil
}

// MergeBase returns the newest commit that two share, or "" if the mirror knows of none.
func (m *Mirror) MergeBase(ctx context.Context, a, b string) (string, error) {
	base, err := m.Git().Run(ctx, "merge-base", a, b)
	if git.ExitCode(err) == 1 {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("find where %.12s left %.12s: %w", a, b, err)
	}
	return base, nil
}

// Ahead counts the commits up to tip that other lacks.
func (m *Mirror) Ahead(ctx context.Context, tip, other string) (int, error) {
	count, err := m.Git().Run(ctx, "rev-list", "--count", tip, "^"+other)
	if err != nil {
		return 0, fmt.Errorf("compare %.12s with %.12s: %w", tip, other, err)
	}
	return strconv.Atoi(count)
}
