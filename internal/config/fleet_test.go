package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFleetSettings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	load := func(fleet string) (*Config, error) {
		if err := os.WriteFile(path, []byte("fleet: {"+fleet+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	for fleet, want := range map[string]string{
		"ack_wait: 10ms":                     "at least 1s",
		"max_attempts: 0":                    "1 or more",
		"subject_prefix: a.>":                "not a subject",
		"replicas: 7":                        "3 or 5",
		"retention: 1m":                      "at least 1h",
		"max_bytes: {events: 10KiB}":         "at least 1MiB",
		"metrics_listen: localhost":          "host:port",
		"nats: {token_env: T, nkey_file: k}": "more than one login",
		"nats: {domain: a.b}":                "jetstream.domain",
		"nats: {user: u}":                    "password_env",
		"nats: {tls: {cert_file: c}}":        "key_file",
	} {
		if _, err := load(fleet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", fleet, err, want)
		}
	}

	cfg, err := load("max_bytes: {tasks: 0}, nats: {creds_file: worker.creds}")
	if err != nil {
		t.Fatal(err)
	}
	if caps := cfg.Fleet.MaxBytes; caps.Tasks != 0 || caps.Events != defaultFleet().MaxBytes.Events {
		t.Errorf("the caps are %+v", caps)
	}
	if files := cfg.Fleet.NATS.SecretFiles(); !slices.Equal(files, []string{filepath.Join(filepath.Dir(path), "worker.creds")}) {
		t.Errorf("the secret files are %q", files)
	}
}
