package forge

import (
	"context"
	"net/http"
	"net/url"
)

// dialect is all that differs between the kinds of forge. Its paths start at the API's root.
type dialect interface {
	apiRoot(site *url.URL) string
	authorize(header http.Header, token string)
	gitUser() string

	// nests reports whether a repository's path may have more than an owner and a name.
	nests() bool
	repositoryPath(name string) string
	pullsPath(name string) string
	comparePage(head, base string) string

	// onlyReads reports whether an account is one that may not push, if git would not find that out.
	onlyReads(about wireRepository) bool

	// find lists the pull requests from a branch of the repository itself. It may leave
	// out the closed ones if one is open.
	find(ctx context.Context, r *Repository, head, base string) ([]Pull, error)
	opening(p Wanted) map[string]any
	editMethod() string
	describing(body string) map[string]any
	closing() map[string]any
	passing(head, description string) map[string]any
}

// statusName is what our commit status is called.
const statusName = "code-runner"
