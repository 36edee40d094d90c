package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// Fleet says how workers share jobs over NATS.
type Fleet struct {
	AckWait       time.Duration `yaml:"ack_wait"`
	MaxAttempts   int           `yaml:"max_attempts"`
	SubjectPrefix string        `yaml:"subject_prefix"`
	// Replicas of 0 leaves existing streams as they are, and gives new ones 1.
	Replicas      int           `yaml:"replicas"`
	Retention     time.Duration `yaml:"retention"`
	MaxBytes      StreamCaps    `yaml:"max_bytes"`
	MetricsListen string        `yaml:"metrics_listen"`
	NATS          NATS          `yaml:"nats"`
}

// StreamCaps bounds what JetStream stores. Zero means no cap.
type StreamCaps struct {
	Tasks     Size `yaml:"tasks"`
	Results   Size `yaml:"results"`
	Events    Size `yaml:"events"`
	Artifacts Size `yaml:"artifacts"`
}

// NATS says how to reach an outside server. It names secrets and holds none.
type NATS struct {
	URL         string `yaml:"url"`
	Domain      string `yaml:"domain"` // of the JetStream to use, when URL names a leaf node
	CredsFile   string `yaml:"creds_file" config:"path"`
	NkeyFile    string `yaml:"nkey_file" config:"path"`
	TokenFile   string `yaml:"token_file" config:"path"`
	TokenEnv    string `yaml:"token_env"`
	User        string `yaml:"user"`
	PasswordEnv string `yaml:"password_env"`
	InboxPrefix string `yaml:"inbox_prefix"`
	TLS         TLS    `yaml:"tls"`
}

// TLS names the files of a TLS connection to NATS.
type TLS struct {
	CAFile         string `yaml:"ca_file" config:"path"`
	CertFile       string `yaml:"cert_file" config:"path"`
	KeyFile        string `yaml:"key_file" config:"path"`
	HandshakeFirst bool   `yaml:"handshake_first"`
}

func defaultFleet() Fleet {
	return Fleet{
		AckWait:       time.Minute,
		MaxAttempts:   3,
		SubjectPrefix: string(proto.DefaultSubjects),
		Retention:     30 * 24 * time.Hour,
		MaxBytes:      StreamCaps{Tasks: 128 << 20, Results: 256 << 20, Events: 128 << 20, Artifacts: 1 << 30},
	}
}

var subjectPrefix = lazyregexp.New(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

func (f Fleet) validate() error {
	const minCap = 1 << 20
	switch {
	case f.AckWait < time.Second:
		return fmt.Errorf("fleet.ack_wait is %s: write a duration of at least 1s, such as 60s", f.AckWait)
	case f.MaxAttempts < 1:
		return fmt.Errorf("fleet.max_attempts is %d: use 1 or more", f.MaxAttempts)
	case !subjectPrefix.MatchString(f.SubjectPrefix):
		return fmt.Errorf("fleet.subject_prefix %q is not a subject: use letters, digits, - and _, with single dots between words", f.SubjectPrefix)
	case f.Replicas < 0 || f.Replicas > 5:
		return fmt.Errorf("fleet.replicas is %d: use 1 for one server, or 3 or 5 for a cluster", f.Replicas)
	case f.Retention < time.Hour:
		return fmt.Errorf("fleet.retention is %s: use at least 1h, since a job's record must outlast the job", f.Retention)
	}
	for _, size := range []Size{f.MaxBytes.Tasks, f.MaxBytes.Results, f.MaxBytes.Events, f.MaxBytes.Artifacts} {
		if size != 0 && size < minCap {
			return fmt.Errorf("fleet.max_bytes has a cap of %d bytes: use at least 1MiB, or 0 for no cap", int64(size))
		}
	}
	if _, _, err := net.SplitHostPort(f.MetricsListen); f.MetricsListen != "" && err != nil {
		return fmt.Errorf("fleet.metrics_listen %q is not an address: write host:port, such as 127.0.0.1:9464", f.MetricsListen)
	}
	return f.NATS.validate()
}

func (n NATS) validate() error {
	logins := 0
	for _, value := range []string{n.CredsFile, n.NkeyFile, n.TokenFile, n.TokenEnv, n.User} {
		if value != "" {
			logins++
		}
	}
	switch {
	case logins > 1:
		return errors.New("fleet.nats names more than one login: keep one of creds_file, nkey_file, token_file, token_env and user")
	case (n.User == "") != (n.PasswordEnv == ""):
		return errors.New("fleet.nats.user and fleet.nats.password_env go together: set both")
	case (n.TLS.CertFile == "") != (n.TLS.KeyFile == ""):
		return errors.New("fleet.nats.tls.cert_file and key_file go together: set both")
	case n.InboxPrefix != "" && !subjectPrefix.MatchString(n.InboxPrefix):
		return fmt.Errorf("fleet.nats.inbox_prefix %q is not a subject: write one such as _INBOX_worker", n.InboxPrefix)
	case strings.ContainsAny(n.Domain, ".*> \t\r\n"):
		return fmt.Errorf("fleet.nats.domain %q is not a domain's name: write the hub's jetstream.domain, which has no dot, space or wildcard", n.Domain)
	}
	return nil
}

// SecretFiles lists the files that hold the login, which no job's command may see.
func (n NATS) SecretFiles() []string {
	files := []string{n.CredsFile, n.NkeyFile, n.TokenFile, n.TLS.KeyFile}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}
