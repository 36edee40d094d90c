package forge

import (
	"context"
	"net/http"
	"net/url"
)

// gitLab calls a pull request a merge request.
type gitLab struct{}

func (gitLab) apiRoot(site *url.URL) string               { return site.String() + "/api/v4" }
func (gitLab) authorize(header http.Header, token string) { header.Set("PRIVATE-TOKEN", token) }
func (gitLab) gitUser() string                            { return "oauth2" }
func (gitLab) nests() bool                                { return true }
func (gitLab) repositoryPath(name string) string          { return "/projects/" + url.PathEscape(name) }
func (g gitLab) pullsPath(name string) string             { return g.repositoryPath(name) + "/merge_requests" }
func (gitLab) onlyReads(wireRepository) bool              { return false }
func (gitLab) editMethod() string                         { return http.MethodPut }

func (gitLab) comparePage(head, base string) string {
	return "/-/merge_requests/new?" + url.Values{"merge_request[source_branch]": {head}, "merge_request[target_branch]": {base}}.Encode()
}

func (gitLab) find(ctx context.Context, r *Repository, head, _ string) ([]Pull, error) {
	return r.list(ctx, url.Values{"source_branch": {head}, "state": {"all"}, "per_page": {"100"}}, head, allPages)
}

func (gitLab) opening(p Wanted) map[string]any {
	return map[string]any{"title": p.titleWith("Draft: "), "source_branch": p.Head, "target_branch": p.Base, "description": p.body()}
}

func (gitLab) describing(body string) map[string]any { return map[string]any{"description": body} }
func (gitLab) closing() map[string]any               { return map[string]any{"state_event": "close"} }

func (gitLab) passing(head, description string) map[string]any {
	return map[string]any{"state": "success", "name": statusName, "ref": head, "description": description}
}
