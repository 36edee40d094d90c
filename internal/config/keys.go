package config

import (
	"cmp"
	"os"
)

// usualModels are what a provider's key stands for on a host that names no model. The first key that is set wins.
var usualModels = []struct{ provider, model, baseURLEnv string }{
	{"anthropic", "claude-sonnet-5-5", "ANTHROPIC_BASE_URL"},
	{"openai", "gpt-6.1-terra", "OPENAI_BASE_URL"},
	{"openrouter", "openrouter/auto", "OPENROUTER_BASE_URL"},
}

// UseKeyInEnvironment gives a host with no backend the usual model of a provider whose key is set.
// It returns that as PROVIDER/NAME with the key's variable, or "" for both if it chose none.
// A baseURL beats the one in the environment.
func (c *Config) UseKeyInEnvironment(baseURL string) (model, keyEnv string, err error) {
	if len(c.Backends) > 0 {
		return "", "", nil
	}
	for _, usual := range usualModels {
		keyEnv = providers[usual.provider].APIKeyEnv
		if os.Getenv(keyEnv) != "" {
			model = usual.provider + "/" + usual.model
			return model, keyEnv, c.UseModel(model, cmp.Or(baseURL, os.Getenv(usual.baseURLEnv)))
		}
	}
	return "", "", nil
}
