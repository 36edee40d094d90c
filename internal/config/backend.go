package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// The values of a backend's api.
const (
	APIOpenAIChat      = "openai-chat"
	APIOpenAIResponses = "openai-responses"
	APIAnthropic       = "anthropic"
	APICommand         = "command"
)

// The values of a backend's edit_format. The default is EditTools.
const (
	EditTools = "tools"
	EditText  = "text"
)

// Backend is one way to reach a model. A zero value takes the default.
type Backend struct {
	API       string   `yaml:"api"`
	BaseURL   string   `yaml:"base_url"`
	Model     string   `yaml:"model"`
	APIKeyEnv string   `yaml:"api_key_env"`
	Aliases   []string `yaml:"aliases"`
	Price     *Price   `yaml:"price"`

	// Headers go with every request. ${NAME} in a value reads the worker's environment.
	Headers map[string]string `yaml:"headers"`
	// Params are set in every request's body. A null removes the field.
	Params map[string]any `yaml:"params"`

	EditFormat    string        `yaml:"edit_format"`
	ContextTokens int           `yaml:"context_tokens"`
	CallsPerRound int           `yaml:"calls_per_round"`
	IdleTimeout   time.Duration `yaml:"idle_timeout"`
	Retries       *int          `yaml:"retries"`

	// Agent is the outside program of an APICommand backend.
	Agent Agent `yaml:"agent"`
}

// Price is in US dollars for a million tokens. Without a price of its own, a read
// of the cache costs as much as other input, and a write 1.25 times as much.
type Price struct {
	Input      float64  `yaml:"input" config:"required"`
	Output     float64  `yaml:"output" config:"required"`
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
}

var (
	variableName = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]*$`)
	headerToken  = lazyregexp.New("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

// validate never quotes a value that might be a key.
func (b Backend) validate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(isWireFormat(b.API) || b.API == APICommand,
		"api is %q: use openai-chat, openai-responses, anthropic or command", b.API)
	require(b.Model != "", "model is missing: give the name that the server knows it by")
	address, err := url.Parse(b.BaseURL)
	require(err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https"),
		"base_url is not an http or https URL, or is missing: write one such as https://api.openai.com/v1 or http://127.0.0.1:8080/v1")
	require(b.APIKeyEnv == "" || variableName.MatchString(b.APIKeyEnv),
		"api_key_env is not a variable's name: put the key in a variable, and its name here")
	require(b.EditFormat == "" || b.EditFormat == EditTools || b.EditFormat == EditText,
		"edit_format is %q: use tools or text", b.EditFormat)
	require(b.ContextTokens == 0 || b.ContextTokens >= 1024,
		"context_tokens is %d: give the model's window, at least 1024", b.ContextTokens)
	require(b.CallsPerRound >= 0, "calls_per_round is negative: give 1 or more")
	require(b.IdleTimeout >= 0, "idle_timeout is negative: give a time such as 5m")
	require(b.Retries == nil || *b.Retries >= 0, "retries is negative: give 0 or more")
	require(b.Price == nil || b.Price.valid(), "price is negative or not a number: give US dollars for a million tokens")
	for name, value := range b.Headers {
		require(headerToken.MatchString(name) && !strings.ContainsAny(value, "\r\n\x00"),
			"headers: %q is not a valid header: use a name without spaces, and a value of one line", name)
	}
	_, err = json.Marshal(b.Params)
	require(err == nil, "params cannot be written as JSON: use text keys and finite numbers")
	for _, name := range []string{"model", "messages", "input", "system", "instructions", "tools"} {
		_, set := b.Params[name]
		require(!set, "params sets %q, which belongs to the conversation: remove it", name)
	}
	if b.API == APICommand {
		_, err := b.Agent.Resolve()
		problems = append(problems, err)
	} else {
		require(b.Agent.Preset == "" && len(b.Agent.Command) == 0, "agent is set, but api is %q: use api: command", b.API)
	}
	return errors.Join(problems...)
}

func isWireFormat(api string) bool {
	return api == APIOpenAIChat || api == APIOpenAIResponses || api == APIAnthropic
}

func (p Price) valid() bool {
	for _, dollars := range []*float64{&p.Input, &p.Output, p.CacheRead, p.CacheWrite} {
		if dollars != nil && (*dollars < 0 || math.IsNaN(*dollars) || math.IsInf(*dollars, 0)) {
			return false
		}
	}
	return true
}
