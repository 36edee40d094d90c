package forge

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// gitHub is github.com and GitHub Enterprise.
type gitHub struct{}

func (gitHub) apiRoot(site *url.URL) string {
	if site.Host == "github.com" || strings.HasSuffix(site.Host, ".ghe.com") {
		return site.Scheme + "://api." + site.Host
	}
	return site.String() + "/api/v3"
}

func (gitHub) authorize(header http.Header, token string) {
	header.Set("Authorization", "Bearer "+token)
	header.Set("Accept", "application/vnd.github+json")
	header.Set("X-GitHub-Api-Version", "2022-11-28")
}

func (gitHub) gitUser() string                   { return "x-access-token" }
func (gitHub) nests() bool                       { return false }
func (gitHub) repositoryPath(name string) string { return "/repos/" + escapeParts(name) }
func (g gitHub) pullsPath(name string) string    { return g.repositoryPath(name) + "/pulls" }
func (gitHub) editMethod() string                { return http.MethodPatch }

func (gitHub) comparePage(head, base string) string {
	return "/compare/" + escapeParts(base) + "..." + escapeParts(head)
}

// onlyReads does not go by GitHub's word, which may deny an app's token rights that it has.
func (gitHub) onlyReads(wireRepository) bool { return false }

func (g gitHub) find(ctx context.Context, r *Repository, head, _ string) ([]Pull, error) {
	owner, _, _ := strings.Cut(r.name, "/")
	query := url.Values{"head": {owner + ":" + head}, "state": {"all"}, "per_page": {"100"}}
	return r.list(ctx, query, head, allPages)
}

func (gitHub) opening(p Wanted) map[string]any {
	return map[string]any{"title": p.Title, "head": p.Head, "base": p.Base, "body": p.body(), "draft": p.Draft}
}

func (gitHub) describing(body string) map[string]any { return map[string]any{"body": body} }
func (gitHub) closing() map[string]any               { return map[string]any{"state": "closed"} }

func (gitHub) passing(_, description string) map[string]any {
	return map[string]any{"state": "success", "context": statusName, "description": description}
}

// escapeParts escapes a path, and keeps its slashes.
func escapeParts(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }
