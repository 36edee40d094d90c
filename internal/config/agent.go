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

// Agent is an outside coding agent. In Command, Env and HomeFiles, {base_url}, {model}
// and {context_tokens} are filled in. The arguments {prompt_file} and {files} become
// the path of the prompt, which is also on stdin, and the writable files.
type Agent struct {
	Preset string `yaml:"preset"`
	// Program takes the place of Command's first word.
	Program string   `yaml:"program"`
	Command []string `yaml:"command"`
	// Args follow Command, to add to a preset.
	Args []string `yaml:"args"`
	// Speaks is the wire format in which the program talks to its model.
	Speaks string            `yaml:"speaks"`
	Env    map[string]string `yaml:"env"`
	// HomeFiles maps a path in the sandbox's own HOME to its text.
	HomeFiles map[string]string `yaml:"home_files"`
	// ReadPaths are host paths that only this program's sandbox can read.
	ReadPaths []string `yaml:"read_paths" config:"path"`
}

//go:embed agents.yaml
var agentPresets []byte

// agentPreset is an Agent that may be able to speak several wire formats.
type agentPreset struct {
	Agent `yaml:",inline"`
	// Formats has the program's own name for each of them, which takes the place of {format}.
	Formats map[string]string `yaml:"formats"`
}

// speaking returns the preset's settings for a wire format. For one that it does not
// list they are its usual settings, which the user's own may be there to adapt.
func (p agentPreset) speaking(format string) Agent {
	fill := strings.NewReplacer("{format}", cmp.Or(p.Formats[format], p.Formats[p.Speaks])).Replace
	for i, word := range p.Command {
		p.Command[i] = fill(word)
	}
	for _, texts := range []map[string]string{p.Env, p.HomeFiles} {
		for name, text := range texts {
			texts[name] = fill(text)
		}
	}
	return p.Agent
}

// Resolve returns a with its preset's values wherever it has none of its own,
// and with Program and Args in Command.
func (a Agent) Resolve() (Agent, error) {
	var presets map[string]agentPreset
	if err := yaml.Unmarshal(agentPresets, &presets); err != nil {
		return a, fmt.Errorf("reading the agent presets: %w", err)
	}
	names := strings.Join(slices.Sorted(maps.Keys(presets)), ", ")
	named, known := presets[a.Preset]
	if a.Preset != "" && !known {
		return a, fmt.Errorf("agent.preset is %q: use one of %s, or give agent.command", a.Preset, names)
	}
	preset := named.speaking(a.Speaks)
	if len(a.Command) == 0 {
		a.Command = preset.Command
	}
	if len(a.Command) == 0 {
		return a, fmt.Errorf("agent names no program: set agent.preset to one of %s, or give agent.command", names)
	}
	a.Program = cmp.Or(a.Program, a.Command[0])
	a.Command = slices.Concat([]string{a.Program}, a.Command[1:], a.Args)
	a.Speaks = cmp.Or(a.Speaks, preset.Speaks)
	if !isWireFormat(a.Speaks) {
		return a, fmt.Errorf("agent.speaks is %q: use openai-chat, openai-responses or anthropic", a.Speaks)
	}
	a.Env = overlaid(preset.Env, a.Env)
	a.HomeFiles = overlaid(preset.HomeFiles, a.HomeFiles)
	for name := range a.HomeFiles {
		if !filepath.IsLocal(name) {
			return a, fmt.Errorf("agent.home_files: %q is not inside HOME: write it like .config/tool.json", name)
		}
	}
	if slices.ContainsFunc(a.ReadPaths, func(path string) bool { return !filepath.IsAbs(path) }) {
		return a, errors.New("agent.read_paths holds a relative path: write it from /")
	}
	return a, nil
}

func overlaid(below, above map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}
