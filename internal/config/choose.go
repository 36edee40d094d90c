package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
)

// ErrNoBackend means that the host has no model at all.
var ErrNoBackend error = &problem.Problem{
	Code:  NoBackend,
	Cause: "no model backend is configured",
	Fix:   "pass --model PROVIDER/NAME, such as --model ollama/qwen3-coder, or add one under backends in the config file",
}

// Backend returns the backend that has name as its own or as an alias. The empty
// name means default_backend, or else the only backend.
func (c *Config) Backend(name string) (canonical string, b Backend, err error) {
	names := slices.Sorted(maps.Keys(c.Backends))
	if name == "" || c.oneModel {
		name = c.DefaultBackend
	}
	switch {
	case len(names) == 0:
		return "", Backend{}, ErrNoBackend
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		return "", Backend{}, problem.New(UnknownBackend, "set default_backend, or the job's backend, to one of "+strings.Join(names, ", "),
			"several backends are configured and none is the default")
	}
	if b, ok := c.Backends[name]; ok {
		return name, b, nil
	}
	for _, canonical := range names {
		if b := c.Backends[canonical]; slices.Contains(b.Aliases, name) {
			return canonical, b, nil
		}
	}
	return "", Backend{}, problem.New(UnknownBackend, "use one of "+strings.Join(names, ", ")+", or add the name to a backend's aliases",
		"no backend is named %.80q", name)
}

var providers = map[string]Backend{
	"openai":     {API: APIOpenAIResponses, BaseURL: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY"},
	"anthropic":  {API: APIAnthropic, BaseURL: "https://api.anthropic.com", APIKeyEnv: "ANTHROPIC_API_KEY"},
	"openrouter": {API: APIOpenAIChat, BaseURL: "https://openrouter.ai/api/v1", APIKeyEnv: "OPENROUTER_API_KEY"},
	"ollama":     {API: APIOpenAIChat, BaseURL: "http://127.0.0.1:11434/v1"},
	"local":      {API: APIOpenAIChat},
}

// UseModel replaces the backends by the one that PROVIDER/NAME describes, which
// then serves every backend name. A baseURL replaces the provider's usual one.
func (c *Config) UseModel(providerSlashName, baseURL string) error {
	provider, model, _ := strings.Cut(providerSlashName, "/")
	b, known := providers[provider]
	if !known || model == "" {
		return fmt.Errorf("--model %q is not PROVIDER/NAME; the providers are %s", providerSlashName, strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	b.Model = model
	b.BaseURL = cmp.Or(baseURL, b.BaseURL)
	if b.BaseURL == "" {
		return fmt.Errorf("--model %s needs the server's address; add --base-url, such as http://127.0.0.1:8080/v1", providerSlashName)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		if same := c.Backends[name]; same.Model == b.Model && same.BaseURL == b.BaseURL {
			b.Price = cmp.Or(b.Price, same.Price)
		}
	}
	if err := b.validate(); err != nil {
		return fmt.Errorf("--model %s: %w", providerSlashName, err)
	}
	c.Backends = map[string]Backend{providerSlashName: b}
	c.DefaultBackend = providerSlashName
	c.oneModel = true
	return nil
}

func (c *Config) validateBackends() error {
	var problems []error
	owners := map[string]string{}
	for name := range c.Backends {
		owners[name] = name
	}
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		for _, fault := range problem.All(c.Backends[name].validate()) {
			problems = append(problems, fmt.Errorf("backends.%s: %w", name, fault))
		}
		for _, alias := range c.Backends[name].Aliases {
			if owner, taken := owners[alias]; taken && owner != name {
				problems = append(problems, fmt.Errorf("backends.%s.aliases: %q already names the backend %s; keep it in one place", name, alias, owner))
			}
			owners[alias] = name
		}
	}
	if _, _, err := c.Backend(c.DefaultBackend); err != nil && c.DefaultBackend != "" {
		problems = append(problems, fmt.Errorf("default_backend: %w", err))
	}
	return errors.Join(problems...)
}
