package forge

import (
	"context"
	"net/http"
	"net/url"
)

// gitea is Gitea and Forgejo, whose API follows GitHub's but for these methods.
type gitea struct{ gitHub }

func (gitea) apiRoot(site *url.URL) string               { return site.String() + "/api/v1" }
func (gitea) authorize(header http.Header, token string) { header.Set("Authorization", "token "+token) }

// onlyReads matters because Gitea lets any reader begin a push, and refuses it only at the end.
func (gitea) onlyReads(about wireRepository) bool {
	return about.Permissions.Push != nil && !*about.Permissions.Push
}

// find cannot ask for the pull requests of one branch. It reads all the open ones. Of
// the closed, which may be thousands, it reads the latest and asks for one by its two branches.
func (g gitea) find(ctx context.Context, r *Repository, head, base string) ([]Pull, error) {
	found, err := r.list(ctx, url.Values{"state": {"open"}, "limit": {"50"}}, head, allPages)
	if err != nil || len(found) > 0 {
		return found, err
	}
	found, err = r.list(ctx, url.Values{"state": {"closed"}, "sort": {"recentupdate"}, "limit": {"20"}}, head, 1)
	if err != nil || len(found) > 0 {
		return found, err
	}
	var one wirePull
	err = r.forge.call(ctx, http.MethodGet, g.pullsPath(r.name)+"/"+url.PathEscape(base)+"/"+escapeParts(head), nil, &one)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return nil, nil
	case err != nil || !one.isFrom(head):
		return nil, err
	}
	return []Pull{one.pull()}, nil
}

func (gitea) opening(p Wanted) map[string]any {
	return map[string]any{"title": p.titleWith("WIP: "), "head": p.Head, "base": p.Base, "body": p.body()}
}
