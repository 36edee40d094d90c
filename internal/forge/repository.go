package forge

import (
	"context"
	"net/http"
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

// Repository is one repository on a forge.
type Repository struct {
	forge *Forge
	name  string // its path there, such as owner/name
}

// Forge is the server that has the repository.
func (r *Repository) Forge() *Forge { return r.forge }

// URL is the repository's page.
func (r *Repository) URL() string { return r.forge.URL() + "/" + escapeParts(r.name) }

// Is reports whether both are one repository.
func (r *Repository) Is(other *Repository) bool { return strings.EqualFold(r.URL(), other.URL()) }

// ComparePage is where a person can open a pull request by hand.
func (r *Repository) ComparePage(head, base string) string {
	return r.URL() + r.forge.dialect.comparePage(head, base)
}

// CommitPage is where a person can read a commit. Every forge answers at this path.
func (r *Repository) CommitPage(commit string) string { return r.URL() + "/commit/" + commit }

// CheckAccess returns a problem if the token is seen to be unable to open a pull request.
// It changes nothing.
func (r *Repository) CheckAccess(ctx context.Context) error {
	f := r.forge
	var about wireRepository
	err := f.call(ctx, http.MethodGet, f.dialect.repositoryPath(r.name), nil, &about)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return problem.New(Unusable, "check the repository's URL and the forge's kind, and that the token's account may see the repository",
			"%s has no repository %s that the token in %s can see", f.URL(), r.name, f.tokenEnv)
	case err != nil:
		return err
	case about.Archived:
		return problem.New(Unusable, "unarchive it", "%s is archived", r.URL())
	case f.dialect.onlyReads(about):
		return problem.New(Unusable, "give that account the right to write there", "the account of the token in %s may only read %s", f.tokenEnv, r.URL())
	case !about.takesPulls():
		return problem.New(Unusable, "turn them on in its settings", "%s has pull requests turned off", r.URL())
	}
	// What a repository says of rights is about the account, not the token's scopes. No
	// pull request has the number 0, so only a token that may write is told that it is missing.
	_, err = f.send(ctx, f.dialect.editMethod(), r.pullPath(0), struct{}{}, nil)
	if statusOf(err) == http.StatusForbidden && problem.CodeOf(err) == Unusable {
		return problem.New(Unusable, "use a token that may write to the repository and its pull requests",
			"the token in %s may read %s, but not write its pull requests (%w)", f.tokenEnv, r.URL(), problem.From(err).Err)
	}
	return context.Cause(ctx)
}

// SetPassed gives a commit on a branch the status of success.
func (r *Repository) SetPassed(ctx context.Context, head, commit, description string) error {
	const longest = 140 // GitHub's limit, which is the lowest
	f := r.forge
	return f.call(ctx, http.MethodPost, f.dialect.repositoryPath(r.name)+"/statuses/"+commit, f.dialect.passing(head, text.FitLine(description, longest)), nil)
}
