// Package config owns the operator's settings: their shape, defaults and checks.
package config

// Config is one host's settings. It never comes from a job's repository.
type Config struct {
	StateDir       string             `yaml:"state_dir"`
	Repos          []string           `yaml:"repos"`
	OutputRoots    []string           `yaml:"output_roots"`
	DefaultBackend string             `yaml:"default_backend"`
	Backends       map[string]Backend `yaml:"backends"`
	Sandbox        Sandbox            `yaml:"sandbox"`
	Git            Git                `yaml:"git"`
	Disk           Disk               `yaml:"disk"`
	Fleet          Fleet              `yaml:"fleet"`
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

// Size is a number of bytes. A config file may write it as 512MB or 4GiB.
type Size int64
