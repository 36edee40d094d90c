// Package config owns the operator's settings: their shape, defaults and checks.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// The codes of this package's problems.
const (
	BadSetting     problem.Code = "bad_setting"
	NoBackend      problem.Code = "no_backend"
	UnknownBackend problem.Code = "unknown_backend"
)

// Config is one host's settings. It never comes from a job's repository.
type Config struct {
	SchemaVersion  int                `yaml:"schema_version"` // 0 if the file does not say
	StateDir       string             `yaml:"state_dir" config:"path"`
	Repos          []string           `yaml:"repos"`
	OutputRoots    []string           `yaml:"output_roots" config:"path"`
	DefaultBackend string             `yaml:"default_backend"`
	Backends       map[string]Backend `yaml:"backends"`
	Roles          map[string]string  `yaml:"roles"` // the backend for a role, in place of the job's
	Sandbox        Sandbox            `yaml:"sandbox"`
	Git            Git                `yaml:"git"`
	Forges         []Forge            `yaml:"forges"`
	Disk           Disk               `yaml:"disk"`
	Fleet          Fleet              `yaml:"fleet"`
	SkillCommand   string             `yaml:"skill_command"`        // runs a plan's skill tasks
	Skills         []string           `yaml:"skills" config:"path"` // folders of skills, besides a repository's own

	oneModel bool // the default backend serves every name
}

// Git says how commits are made, and where they may land.
type Git struct {
	Author    string   `yaml:"author"`
	Sign      bool     `yaml:"sign"`
	Branches  []string `yaml:"branches"`
	BlindGate string   `yaml:"blind_gate"`
}

// Disk caps what the state directory keeps between jobs.
type Disk struct {
	Mirrors   Size `yaml:"mirrors"`
	Worktrees Size `yaml:"worktrees"`
	Artifacts Size `yaml:"artifacts"`
}

// Default returns the settings of a host that has no config file.
func Default() *Config {
	return &Config{
		StateDir: filepath.Join(xdgDir("XDG_STATE_HOME", ".local/state"), "code-runner"),
		Sandbox:  defaultSandbox(),
		Git:      Git{Branches: []string{"**"}},
		Disk:     Disk{Mirrors: 20 << 30, Worktrees: 20 << 30, Artifacts: 5 << 30},
		Fleet:    defaultFleet(),
	}
}

// DefaultPath is where [Load] looks when it is given no path.
func DefaultPath() string {
	return filepath.Join(xdgDir("XDG_CONFIG_HOME", ".config"), "code-runner", "config.yaml")
}

// xdgDir ignores a relative path, as the XDG specification says. That also keeps
// the config and the state out of whatever repository is the current folder.
func xdgDir(variable, underHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(hostpath.Home(), underHome)
}

func (c *Config) validate() error {
	return errors.Join(
		validatePatterns("repos", c.Repos),
		c.validateBackends(),
		c.validateRoles(),
		c.Sandbox.validate(),
		c.Git.validate(),
		c.validateForges(),
		c.Fleet.validate(),
	)
}

var authorForm = lazyregexp.New(`^([^<>\pC]*[^<>\pC\s]) *<([^<>\pC\s]+)>$`)

// Identity splits Author into its parts. They are empty if it is not set.
func (g Git) Identity() (name, email string) {
	if parts := authorForm.FindStringSubmatch(g.Author); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

func (g Git) validate() error {
	problems := []error{validatePatterns("git.branches", g.Branches)}
	if g.Author != "" && !authorForm.MatchString(g.Author) {
		problems = append(problems, fmt.Errorf(`git.author: %q is not a git identity; write it as "Name <mail>"`, g.Author))
	}
	if gate := proto.BlindGate(g.BlindGate); gate != "" && gate != proto.AfterApply && gate != proto.BeforeApply {
		problems = append(problems, fmt.Errorf("git.blind_gate: %q is not a gate; write before_apply, or leave it out so that each job chooses", gate))
	}
	return errors.Join(problems...)
}

func validatePatterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%s: %q is not a valid glob; close its brackets, or put a backslash before them", key, pattern)
		}
	}
	return nil
}
