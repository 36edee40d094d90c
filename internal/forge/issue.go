package forge

import (
	"cmp"
	"context"
	"net/http"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// Issue is an issue as its forge has it. Anyone may have written its title and body.
type Issue struct{ Title, Body, URL string }

var issuePath = lazyregexp.New(`^(.+?)(?:/-)?/(?:issues|work_items)/([1-9]\d{0,8})$`)

// ReadIssue reads the issue at a page's address, for a person's own command. It makes no
// request unless that is the address of an issue on a known forge.
func ReadIssue(ctx context.Context, cfg *config.Config, address string) (Issue, error) {
	const giveAnIssue = "give the address of an issue, which ends in /issues/NUMBER, or describe the task in words"
	shown := git.Redact(address)
	a := parseAddress(address)
	found := serving(Known(cfg, false), a)
	if !a.web || len(found) == 0 {
		return Issue{}, problem.New(Unusable, "add its kind, url and token_env to forges in the config, or describe the task in words", "%s is on no configured forge", shown)
	}
	f := found[0]
	path, _ := f.below(a)
	parts := issuePath.FindStringSubmatch(path)
	if parts == nil || f.repository(parts[1]) == nil {
		return Issue{}, problem.New(Unusable, giveAnIssue, "%s is not an issue", shown)
	}

	var w wirePull
	err := f.call(ctx, http.MethodGet, f.dialect.repositoryPath(parts[1])+"/issues/"+parts[2], nil, &w)
	switch {
	case statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusGone:
		return Issue{}, problem.New(Unusable, "check the address, and that the token's account may see the repository",
			"there is no issue at %s that the token in %s can see", shown, f.tokenEnv)
	case err != nil:
		return Issue{}, err
	case w.PullRequest != nil:
		return Issue{}, problem.New(Unusable, giveAnIssue, "%s is a pull request, not an issue", shown)
	}
	read := w.pull()
	return Issue{Title: f.Redact(w.Title), Body: f.Redact(read.body), URL: cmp.Or(read.URL, shown)}, nil
}
