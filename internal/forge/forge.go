// Package forge speaks to GitHub, GitLab and Gitea or Forgejo: it finds, opens and
// updates pull requests, sets commit statuses and reads issues. A token goes only to
// its own forge, and into no error.
package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/problem"
)

// The codes of this package's problems.
const (
	Unusable    problem.Code = "forge_unusable"    // the config, the token or the request must change
	Unavailable problem.Code = "forge_unavailable" // it may work later
)

// Forge is one server, and the token for it.
type Forge struct {
	site     *url.URL // the front page, whose path has no slash at its end
	api      string
	tokenEnv string
	token    string
	dialect  dialect
	timing   timing
}

// New returns the forge of a validated config entry, with the token that the environment has now.
func New(entry config.Forge) *Forge {
	site, err := url.Parse(strings.TrimRight(entry.URL, "/"))
	if err != nil {
		site = &url.URL{}
	}
	site.Host = strings.ToLower(site.Host)
	f := &Forge{site: site, tokenEnv: entry.TokenEnv, token: strings.TrimSpace(os.Getenv(entry.TokenEnv)), timing: usualTiming}
	switch entry.Kind {
	case config.ForgeGitHub:
		f.dialect = gitHub{}
	case config.ForgeGitLab:
		f.dialect = gitLab{}
	default:
		f.dialect = gitea{}
	}
	f.api = f.dialect.apiRoot(site)
	return f
}

// Known lists the forges of a host. A person's own commands also have github.com and
// gitlab.com, through their usual variables. A worker runs others' jobs, so it has
// only what its config names.
func Known(cfg *config.Config, worker bool) []*Forge {
	var forges []*Forge
	for _, entry := range cfg.Forges {
		forges = append(forges, New(entry))
	}
	if worker {
		return forges
	}
	gitHubVariable := "GITHUB_TOKEN"
	if os.Getenv(gitHubVariable) == "" && os.Getenv("GH_TOKEN") != "" {
		gitHubVariable = "GH_TOKEN"
	}
	for _, entry := range []config.Forge{
		{Kind: config.ForgeGitHub, URL: "https://github.com", TokenEnv: gitHubVariable},
		{Kind: config.ForgeGitLab, URL: "https://gitlab.com", TokenEnv: "GITLAB_TOKEN"},
	} {
		public := New(entry)
		if !slices.ContainsFunc(forges, func(f *Forge) bool { return f.site.Hostname() == public.site.Hostname() }) {
			forges = append(forges, public)
		}
	}
	return forges
}

// URL is the forge's front page.
func (f *Forge) URL() string { return f.site.String() }

// GitLogin returns what git may log in with over HTTP, and the one scheme and host for which it may.
func (f *Forge) GitLogin() (origin, user, password string) {
	return f.site.Scheme + "://" + f.site.Host, f.dialect.gitUser(), f.token
}

// Redact takes the token out of a text.
func (f *Forge) Redact(text string) string {
	if f.token == "" {
		return text
	}
	return strings.ReplaceAll(text, f.token, "[token]")
}

// Account returns the name of the token's account. It is empty if the forge takes the
// token but does not let it ask that, as with an app's token or one of narrow scope.
func (f *Forge) Account(ctx context.Context) (string, error) {
	var user struct {
		Login    string `json:"login"`
		Username string `json:"username"`
	}
	err := f.call(ctx, http.MethodGet, "/user", nil, &user)
	if statusOf(err) == http.StatusForbidden && problem.CodeOf(err) == Unusable {
		return "", nil
	}
	return cmp.Or(user.Login, user.Username), err
}
