package web

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

var commitHash = lazyregexp.New(`^[0-9a-f]{40}$`)

// addLinks leads to a job's pull request, and to its commit where a forge is known to have that.
func (s *Server) addLinks(ctx context.Context, o *outcome) {
	r := o.Result
	o.PullURL = pullURL(r.PullRequest)
	if !commitHash.MatchString(r.SourceCommit) {
		return
	}
	remote := r.Source
	if filepath.IsAbs(r.Source) {
		o.ShowCommit = "git -C " + terminal.Quote(r.Source) + " show " + shortCommit(r.SourceCommit)
		remote = originWith(ctx, r)
	}
	repository, err := forge.Match(forge.Known(s.options.Config, false), remote)
	if err == nil {
		o.CommitURL = repository.CommitPage(r.SourceCommit)
	}
}

// pullURL is empty unless the address is that of a web page.
func pullURL(pull *proto.PullRequest) string {
	if pull == nil || !strings.HasPrefix(pull.URL, "https://") && !strings.HasPrefix(pull.URL, "http://") {
		return ""
	}
	return pull.URL
}

// originWith returns the URL of a checkout's origin if the job's commit has been pushed there, and else "".
func originWith(ctx context.Context, r *proto.Result) string {
	repo := git.Repo{Dir: r.Source}
	if r.PullRequest == nil {
		branch, _ := repo.Run(ctx, "for-each-ref", "--count=1", "--contains", r.SourceCommit, "refs/remotes/origin")
		if branch == "" {
			return ""
		}
	}
	url, _ := repo.Run(ctx, "config", "--get", "remote.origin.url")
	return url
}
