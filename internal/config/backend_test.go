package config

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestBackendProblemsNameTheFieldAndNeverAKey(t *testing.T) {
	for want, spoil := range map[string]func(*Backend){
		"":                         func(*Backend) {},
		`api is "openai"`:          func(b *Backend) { b.API = "openai" },
		"model is missing":         func(b *Backend) { b.Model = "" },
		"base_url is not":          func(b *Backend) { b.BaseURL = "localhost:8080/?key=sk-canary" },
		"api_key_env is not":       func(b *Backend) { b.APIKeyEnv = "sk-canary" },
		"use tools or text":        func(b *Backend) { b.EditFormat = "diff" },
		"context_tokens is 8":      func(b *Backend) { b.ContextTokens = 8 },
		"price is":                 func(b *Backend) { b.Price = &Price{CacheRead: new(math.NaN())} },
		`"X-Key" is not a valid`:   func(b *Backend) { b.Headers = map[string]string{"X-Key": "sk-canary\nb: c"} },
		`params sets "messages"`:   func(b *Backend) { b.Params = map[string]any{"messages": nil} },
		"params cannot be written": func(b *Backend) { b.Params = map[string]any{"top_p": math.Inf(1)} },
		"use api: command":         func(b *Backend) { b.Agent.Preset = "codex" },
		"agent names no program":   func(b *Backend) { b.API = APICommand },
		"codex, opencode, pi":      func(b *Backend) { b.API, b.Agent.Preset = APICommand, "codx" },
		"agent.speaks":             func(b *Backend) { b.API, b.Agent.Command = APICommand, []string{"mine"} },
	} {
		b := Backend{API: APIOpenAIChat, BaseURL: "http://127.0.0.1:8080/v1", Model: "m"}
		spoil(&b)
		got := ""
		if err := b.validate(); err != nil {
			got = err.Error()
		}
		if (got == "") != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "canary") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAgentsOwnSettingsBeatItsPreset(t *testing.T) {
	agent, err := Agent{Preset: "aider", Program: "/opt/aider", Args: []string{"--edit-format=diff"}, Env: map[string]string{"OPENAI_API_KEY": "other"}}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	if agent.Command[0] != "/opt/aider" || !slices.Contains(agent.Command, "--no-git") || agent.Command[len(agent.Command)-1] != "--edit-format=diff" ||
		agent.Speaks != APIOpenAIChat || agent.Env["OPENAI_API_KEY"] != "other" || len(agent.Env) < 2 {
		t.Errorf("got %+v", agent)
	}
}
