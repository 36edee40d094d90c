package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestAVersion1ConfigStillLoads(t *testing.T) {
	got, err := Load("../../testdata/v1/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.SchemaVersion, want.StateDir, want.DefaultBackend, want.SkillCommand = 1, "/var/lib/code-runner", "main", "/opt/tools/skill"
	want.Repos, want.OutputRoots = []string{"/srv/repos/**", "git@git.example.com:team/*"}, []string{"/srv/results"}
	want.Backends = map[string]Backend{
		"main": {
			API: "openai-chat", BaseURL: "http://127.0.0.1:8080/v1", Model: "small-model", APIKeyEnv: "MODEL_KEY", Aliases: []string{"codex", "text"},
			Price:   &Price{Input: 0.5, Output: 2, CacheRead: new(0.05), CacheWrite: new(0.6)},
			Headers: map[string]string{"X-Team": "shop"}, Params: map[string]any{"temperature": 0.2},
			ContextTokens: 64000, CallsPerRound: 30, IdleTimeout: 2 * time.Minute, Retries: new(2),
		},
		"large": {API: "anthropic", BaseURL: "https://llm.example.com", Model: "large-model", APIKeyEnv: "LARGE_KEY", Price: &Price{Input: 3, Output: 15}},
	}
	want.Sandbox = Sandbox{
		Mode: "namespaces", ReadPaths: []string{"/opt/tools"}, BlindPaths: []string{"/srv/blind"}, PassEnv: []string{"TZ"},
		AllowNetwork: true, Services: []string{"127.0.0.1:5432"}, Limits: Limits{Memory: 4 << 30, Processes: 512, Scratch: 2 << 30},
	}
	want.Git = Git{Author: "Build Bot <bot@example.com>", Sign: true, Branches: []string{"main", "bot/**"}, BlindGate: "before_apply"}
	want.Disk = Disk{Mirrors: 10 << 30, Worktrees: 8 << 30, Artifacts: 512e6}
	want.Fleet = Fleet{
		AckWait: 30 * time.Second, MaxAttempts: 5, SubjectPrefix: "shop.ci", Replicas: 3, Retention: 7 * 24 * time.Hour,
		MaxBytes: StreamCaps{Tasks: 64 << 20, Results: 128 << 20, Events: 32 << 20, Artifacts: 2 << 30}, MetricsListen: "127.0.0.1:9464",
		NATS: NATS{
			URL: "tls://nats.example.com:4222", User: "worker", PasswordEnv: "NATS_PASSWORD", InboxPrefix: "_INBOX_worker",
			TLS: TLS{CAFile: "/etc/code-runner/ca.pem", CertFile: "/etc/code-runner/cert.pem", KeyFile: "/etc/code-runner/key.pem", HandshakeFirst: true},
		},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Config{})); diff != "" {
		t.Error(diff)
	}
}

func TestTheKeysOfTheSecondReleaseStillLoad(t *testing.T) {
	got, err := Load("../../testdata/v2/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.SchemaVersion, want.DefaultBackend, want.Skills = 1, "main", []string{"/opt/skills"}
	want.Backends = map[string]Backend{
		"main":   {API: "openai-chat", BaseURL: "http://127.0.0.1:8080/v1", Model: "small-model", EditFormat: "text"},
		"strong": {API: "anthropic", BaseURL: "https://llm.example.com", Model: "large-model", APIKeyEnv: "LARGE_KEY"},
	}
	want.Roles = map[string]string{"tests": "main", "blind_tests": "strong", "plan": "strong", "review": "strong"}
	want.Forges = []Forge{{Kind: "gitea", URL: "https://git.example.com", TokenEnv: "FORGE_TOKEN"}}
	want.Fleet.NATS = NATS{URL: "nats://leaf.example.com:4222", Domain: "hub"}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Config{})); diff != "" {
		t.Error(diff)
	}
}
