package request

import (
	"context"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/forge"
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
