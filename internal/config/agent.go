package config

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Agent is an outside coding agent. In Command and Env, {base_url} and {model}
// are filled in. The arguments {prompt_file} and {files} become the path of the
// prompt, which is also on stdin, and the writable files.
type Agent struct {
	Preset string `yaml:"preset"`
	// Program takes the place of Command's first word.
	Program string   `yaml:"program"`
	Command []string `yaml:"command"`
	// Speaks is the wire format in which the program talks to its model.
	Speaks string            `yaml:"speaks"`
	Env    map[string]string `yaml:"env"`
	// ReadPaths are host paths that only this program's sandbox can read.
	ReadPaths []string `yaml:"read_paths" config:"path"`
}

//go:embed agents.yaml
var agentPresets []byte

// Resolve returns a with its preset's values wherever it has none of its own,
// and with Program in Command.
func (a Agent) Resolve() (Agent, error) {
	var presets map[string]Agent
	if err := yaml.Unmarshal(agentPresets, &presets); err != nil {
		return a, fmt.Errorf("reading the agent presets: %w", err)
	}
	names := strings.Join(slices.Sorted(maps.Keys(presets)), " or ")
	preset, known := presets[a.Preset]
	if a.Preset != "" && !known {
		return a, fmt.Errorf("agent.preset is %q: use %s, or give agent.command", a.Preset, names)
	}
	if len(a.Command) == 0 {
		a.Command = preset.Command
	}
	if len(a.Command) == 0 {
		return a, fmt.Errorf("agent names no program: set agent.preset to %s, or give agent.command", names)
	}
	a.Program = cmp.Or(a.Program, a.Command[0])
	a.Command = append([]string{a.Program}, a.Command[1:]...)
	if a.Speaks = cmp.Or(a.Speaks, preset.Speaks); !isWireFormat(a.Speaks) {
		return a, fmt.Errorf("agent.speaks is %q: use openai-chat, openai-responses or anthropic", a.Speaks)
	}
	env := map[string]string{}
	maps.Copy(env, preset.Env)
	maps.Copy(env, a.Env)
	a.Env = env
	if slices.ContainsFunc(a.ReadPaths, func(path string) bool { return !filepath.IsAbs(path) }) {
		return a, errors.New("agent.read_paths holds a relative path: write it from /")
	}
	return a, nil
}
