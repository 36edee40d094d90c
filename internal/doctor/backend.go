package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/terminal"
)

func checkDefaultBackend(cfg *config.Config) []Finding {
	_, _, err := cfg.Backend("")
	switch {
	case errors.Is(err, config.ErrNoBackend):
		return []Finding{warning("backend", &problem.Problem{Cause: "none is configured", Fix: "pass --model PROVIDER/NAME, or add one under backends in the config"})}
	case err != nil:
		return []Finding{warning("backend", &problem.Problem{Cause: err.Error()})}
	}
	return nil
}

// checkBackend asks the server for its models, which is free. Then, unless noTokens
// is set, it puts two questions to the model: a short one, and a long one.
func checkBackend(ctx context.Context, name string, backend config.Backend, noTokens bool) []Finding {
	name = "backend " + name
	server := checkServer(ctx, name, backend)
	if server.Status == Failed || noTokens {
		return []Finding{server}
	}

	// An outside agent brings its own way to edit, which may need no tools.
	usesTools := backend.API != config.APICommand && backend.EditFormat != config.EditText
	question := plainQuestion
	if usesTools {
		question = toolQuestion
	}
	short, err := model.Ask(ctx, backend, question)
	slipped := errors.Is(err, model.ErrSlip)
	if err != nil && !slipped {
		return []Finding{unanswered(name, err)}
	}
	window, long := checkWindow(ctx, name+" window", backend, short.Usage)
	server.Detail += "; checking it took " + terminal.Spend(short.Usage.Add(long))
	if !usesTools {
		return []Finding{server, window}
	}
	return []Finding{server, judgeToolCall(name+" tools", short, err), window}
}

func checkServer(ctx context.Context, name string, backend config.Backend) Finding {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := model.Probe(ctx, backend); err != nil {
		return failed(name, &problem.Problem{Cause: err.Error()})
	}
	detail := fmt.Sprintf("the server for %s answers", backend.Model)
	if backend.APIKeyEnv != "" {
		detail += ", and " + backend.APIKeyEnv + " is set"
	}
	return healthy(name, detail)
}

// unanswered fails a backend that refuses a short request, as it would a job's.
// One that is only busy or slow gets a warning, since a job tries again.
func unanswered(name string, err error) Finding {
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Temporary() {
		return warning(name, &problem.Problem{Cause: "the server answers, but the model gave no reply this time: " + err.Error()})
	}
	return failed(name, &problem.Problem{Cause: err.Error()})
}
