package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAPresetNamesTheWireFormatInItsProgramsWords(t *testing.T) {
	for _, test := range []struct{ preset, speaks, want string }{
		{"aider", "", "--model=openai/{model}"},
		{"aider", APIAnthropic, "--model=anthropic/{model}"},
		{"opencode", "", `"npm": "@ai-sdk/openai-compatible"`},
		{"opencode", APIOpenAIResponses, `"npm": "@ai-sdk/openai"`},
		{"pi", APIAnthropic, `"api": "anthropic-messages"`},
	} {
		agent, err := Agent{Preset: test.preset, Speaks: test.speaks}.Resolve()
		if settings := fmt.Sprint(agent); err != nil || !strings.Contains(settings, test.want) {
			t.Errorf("%+v: got %s and %v", test, settings, err)
		}
		for name, text := range agent.HomeFiles {
			if !json.Valid([]byte(strings.ReplaceAll(text, "{context_tokens}", "1"))) {
				t.Errorf("%s: %s is not JSON", test.preset, name)
			}
		}
	}
}
