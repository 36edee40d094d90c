package request

import (
	"context"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// maxIssueBytes is about as much as GitHub lets an issue hold.
const maxIssueBytes = 64 << 10

// ReadIssue returns the words of an issue on a configured forge. They become a prompt and a
// title, and no other field of a job.
func ReadIssue(ctx context.Context, cfg *config.Config, address string) (Words, error) {
	issue, err := forge.ReadIssue(ctx, cfg, address)
	if err != nil {
		return Words{}, err
	}
	return Words{Text: text.OneLine(issue.Title) + "\n\n" + text.Fit(issue.Body, maxIssueBytes), IssueURL: issue.URL}, nil
}

// issueAddress matches an issue's URL, and captures the owner and name of its repository.
var issueAddress = lazyregexp.New(`https?://\S*?/([^/\s]+/[^/\s]+)(?:/-)?/issues/\d+`)

// issueWarnings tells of an issue that was not read, or that may be another repository's.
func issueWarnings(ctx context.Context, repo git.Repo, words Words) []string {
	if words.IssueURL == "" && issueAddress.MatchString(words.Text) {
		return []string{"the task has an issue's address, which the model cannot open; to have the issue read, give its address alone"}
	}
	address := issueAddress.FindStringSubmatch(words.IssueURL)
	remotes, _ := repo.Run(ctx, "config", "--get-regexp", `^remote\..*\.url$`) // it fails if there are none
	if address == nil || text.HasWord(strings.ReplaceAll(remotes, ".git", ""), address[1]) {
		return nil
	}
	return []string{fmt.Sprintf("the issue is one of %s, which is no remote of this checkout", address[1])}
}
