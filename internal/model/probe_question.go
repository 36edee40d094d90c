package model

import (
	"context"
	"errors"
	"maps"

	"github.com/coderunner/code-runner/internal/config"
)

// Question is a single request that tries a backend out.
type Question struct {
	Text      string
	Tools     []Tool
	OutputCap int // in tokens; it bounds what the answer costs
}

// Ask puts a question to a backend's model, without retries. If the server will not take
// the output cap, Ask sends the question as a job would. The error does not name the backend.
func Ask(ctx context.Context, backend config.Backend, q Question) (Reply, error) {
	if backend.API == config.APICommand {
		agent, err := backend.Agent.Resolve()
		if err != nil {
			return Reply{}, err
		}
		backend.API = agent.Speaks
	}
	backend.Retries = new(0)
	reply, err := q.put(ctx, withOutputCap(backend, q.OutputCap))
	if failure, ok := errors.AsType[*Error](err); ok && failure.kind == invalid {
		return q.put(ctx, backend)
	}
	return reply, err
}

func (q Question) put(ctx context.Context, backend config.Backend) (Reply, error) {
	client, err := New("", backend)
	if err != nil {
		return Reply{}, err
	}
	talk := client.Start("Do as you are asked, and be brief.", q.Tools)
	talk.Say(q.Text)
	return talk.Next(ctx)
}

func withOutputCap(backend config.Backend, tokens int) config.Backend {
	field := "max_tokens"
	if backend.API == config.APIOpenAIResponses {
		field = "max_output_tokens"
	} else if backend.Params["max_completion_tokens"] != nil {
		field = "max_completion_tokens"
	}
	params := map[string]any{}
	maps.Copy(params, backend.Params)
	params[field] = tokens
	backend.Params = params
	return backend
}
