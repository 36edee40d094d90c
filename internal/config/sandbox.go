package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The sandbox modes.
const (
	ModeNamespaces = "namespaces"
	ModeNone       = "none"
)

// Sandbox says what a job's commands may see and use.
type Sandbox struct {
	Mode         string   `yaml:"mode"`
	ReadPaths    []string `yaml:"read_paths" config:"path"`
	BlindPaths   []string `yaml:"blind_paths" config:"path"`
	PassEnv      []string `yaml:"pass_env"`
	AllowNetwork bool     `yaml:"allow_network"`
	Services     []string `yaml:"services"`
	Limits       Limits   `yaml:"limits"`
}

// Limits cap one command with all its children. Zero lifts a limit.
type Limits struct {
	Memory Size `yaml:"memory"`
	// Processes counts threads too, as the kernel does.
	Processes int `yaml:"processes"`
	// Scratch is all that the command writes, wherever it does so.
	Scratch Size `yaml:"scratch"`
}

func defaultSandbox() Sandbox {
	return Sandbox{Mode: ModeNamespaces, Limits: Limits{Memory: 8 << 30, Processes: 4096, Scratch: 16 << 30}}
}

func (s Sandbox) validate() error {
	var problems []error
	if s.Mode != ModeNamespaces && s.Mode != ModeNone {
		problems = append(problems, fmt.Errorf("sandbox.mode: %q is not a mode; use %s or %s", s.Mode, ModeNamespaces, ModeNone))
	}
	for _, entry := range s.PassEnv {
		if name, _, _ := strings.Cut(entry, "="); name != entry || !variableName.MatchString(name) {
			problems = append(problems, fmt.Errorf("sandbox.pass_env: the entry %q is not just a variable's name; list names, and set values in the worker's environment", name))
		}
	}
	return errors.Join(append(problems,
		validateHostPaths("read_paths", s.ReadPaths),
		validateHostPaths("blind_paths", s.BlindPaths),
		validateServices(s.Services),
		s.Limits.validate())...)
}

func validateHostPaths(key string, paths []string) error {
	for _, path := range paths {
		if slices.Contains([]string{"/", "/tmp", "/var/tmp", "/dev", "/dev/shm", "/proc"}, filepath.Clean(path)) {
			return fmt.Errorf("sandbox.%s: every command has its own %s; name the folders in it that commands need", key, path)
		}
	}
	return nil
}

func validateServices(services []string) error {
	byPort := map[int]string{}
	for _, service := range services {
		host, digits, _ := net.SplitHostPort(service)
		port, err := strconv.Atoi(digits)
		if err != nil || port < 1 || port > 65535 || host == "" || strings.ContainsAny(host, "/@ \t\n") {
			return fmt.Errorf("sandbox.services: %q is not host:port; write it like localhost:5432", service)
		}
		if other, taken := byPort[port]; taken {
			return fmt.Errorf("sandbox.services: %s and %s would both be port %d in the sandbox; move one to another port", other, service, port)
		}
		byPort[port] = service
	}
	return nil
}

func (l Limits) validate() error {
	const fewestBytes, fewestProcesses = 1 << 20, 16
	switch {
	case l.Memory != 0 && l.Memory < fewestBytes:
		return fmt.Errorf("sandbox.limits.memory: no command fits in %d bytes; give a size such as 8GiB, or 0 for no limit", int64(l.Memory))
	case l.Scratch != 0 && l.Scratch < fewestBytes:
		return fmt.Errorf("sandbox.limits.scratch: no build fits in %d bytes; give a size such as 16GiB, or 0 for no limit", int64(l.Scratch))
	case l.Processes != 0 && l.Processes < fewestProcesses:
		return fmt.Errorf("sandbox.limits.processes: %d is too few, since threads count; give at least %d, or 0 for no limit", l.Processes, fewestProcesses)
	}
	return nil
}
