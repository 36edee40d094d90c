package doctor

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/problem"
)

// checkForge sees that a forge takes its token. What that may do depends on the repository, so each job checks that.
func checkForge(ctx context.Context, entry config.Forge) Finding {
	f := forge.New(entry)
	name := "forge " + f.URL()
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout,
		problem.New(forge.Unavailable, "check that it is running and that this host can reach it", "it did not answer within %s", answerTimeout))
	defer cancel()
	account, err := f.Account(ctx)
	switch {
	case err != nil:
		return failed(name, problem.From(err))
	case account == "":
		return healthy(name, fmt.Sprintf("%s, which does not say whose the token in %s is", entry.Kind, entry.TokenEnv))
	}
	return healthy(name, fmt.Sprintf("%s, as %s", entry.Kind, account))
}
