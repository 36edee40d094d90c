package request

import (
	"context"
	"errors"

	"github.com/coderunner/code-runner/internal/config"
)

// ReadIssue returns the words of an issue on a configured forge.
func ReadIssue(ctx context.Context, cfg *config.Config, address string) (Words, error) {
	return Words{}, errors.New("TODO")
}
