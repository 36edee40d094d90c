package config

import (
	"strings"
	"testing"
)

func TestSandboxValidation(t *testing.T) {
	if err := defaultSandbox().validate(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*Sandbox){
		`"docker" is not a mode`:       func(s *Sandbox) { s.Mode = "docker" },
		"its own /tmp":                 func(s *Sandbox) { s.ReadPaths = []string{"/tmp/"} },
		"blind_paths":                  func(s *Sandbox) { s.BlindPaths = []string{"/"} },
		`"KEY" is not just a variable`: func(s *Sandbox) { s.PassEnv = []string{"KEY=secret"} },
		"is not host:port":             func(s *Sandbox) { s.Services = []string{"postgres://db:5432"} },
		"both be port 5432":            func(s *Sandbox) { s.Services = []string{"a:5432", "[::1]:5432"} },
		"limits.memory":                func(s *Sandbox) { s.Limits.Memory = 8 },
		"limits.scratch":               func(s *Sandbox) { s.Limits.Scratch = 16 },
		"limits.processes":             func(s *Sandbox) { s.Limits.Processes = 1 },
	} {
		sandbox := defaultSandbox()
		spoil(&sandbox)
		if err := sandbox.validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want it to say %s", err, want)
		}
	}
}
