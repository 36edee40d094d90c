// Package embedded runs a NATS server with JetStream inside this process, for a
// fleet of one host.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The server's own files in the state directory.
const (
	lockFile    = "nats.lock"
	storeFolder = "nats"
)

// The streams' own caps bound the store. Without so large a limit, a disk with
// less room than their sum would refuse to make them.
const maxStore, maxMemory = 1 << 50, 64 << 20

// Server is a JetStream server inside this process. It opens its store again once
// a full disk has room, and makes a new one if the state directory is deleted.
type Server struct {
	nats     *server.Server // nil if it could not be made
	log      *serverLog
	stateDir string
	url      string
	token    string
	lock     *flock.Flock

	stopWatching func()
	failed       chan error
	closing      sync.Once
}

// Start starts a server at listen (port 0 picks one) with its store in stateDir.
// It leaves its address and token there, for [fleet.Connect] to find. log may be nil.
func Start(stateDir, listen string, log hclog.Logger) (_ *Server, err error) {
	host, port, err := splitListen(listen)
	if err != nil {
		return nil, err
	}
	lock, err := lockStore(stateDir)
	if err != nil {
		return nil, err
	}
	s := &Server{
		log: newServerLog(cmp.Or(log, hclog.NewNullLogger()).Named("nats")), stateDir: stateDir, lock: lock,
		stopWatching: func() {}, failed: make(chan error, 1),
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	s.token, err = keepToken(s.path(fleet.TokenFile))
	if err != nil {
		return nil, err
	}
	s.nats, err = server.NewServer(&server.Options{
		ServerName: "code-runner", Host: host, Port: port, Authorization: s.token, NoSigs: true, MaxPayload: 8 << 20,
		JetStream: true, StoreDir: s.path(storeFolder), SyncAlways: true, JetStreamMaxStore: maxStore, JetStreamMaxMemory: maxMemory,
	})
	if err == nil {
		err = s.openStore(s.start)
	}
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server at %s: %w", listen, err)
	}
	s.url = "nats://" + dialable(s.nats.Addr().(*net.TCPAddr))
	if err := s.writeLine(fleet.AddressFile, s.url); err != nil {
		return nil, err
	}
	s.stopWatching = background.Start(context.Background(), s.watch)
	return s, nil
}

// URL is the server's address, without its token.
func (s *Server) URL() string { return s.url }

// Failed receives the reason if the server has lost its store and cannot get it back.
func (s *Server) Failed() <-chan error { return s.failed }

// Close stops the server. Its store stays. It may be called twice.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.stopWatching()
		if s.holdsLock() { // else the address may be another server's
			_ = os.Remove(s.path(fleet.AddressFile)) // absent if the start failed
		}
		if s.nats != nil {
			s.nats.Shutdown()
			s.nats.WaitForShutdown()
		}
		_ = s.lock.Unlock()
	})
}

func (s *Server) path(name string) string { return filepath.Join(s.stateDir, name) }

func (s *Server) writeLine(name, line string) error {
	return statedir.WriteFile(s.path(name), []byte(line+"\n"))
}

func (s *Server) start() error {
	s.nats.SetLogger(s.log, false, false)
	s.nats.Start()
	return retry.Policy{First: time.Millisecond, Within: time.Minute}.Do(context.Background(), func() error {
		select {
		case message := <-s.log.fatal:
			if strings.Contains(message, syscall.EADDRINUSE.Error()) {
				message = "the address is in use: choose another with --listen, or join that server with --nats"
			}
			return retry.Final(errors.New(message))
		default:
		}
		if !s.nats.ReadyForConnections(50 * time.Millisecond) {
			return errors.New("it did not come up within a minute: run with --log-level debug")
		}
		return nil
	})
}

func splitListen(listen string) (string, int, error) {
	host, digits, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, fmt.Errorf("--listen %q is not an address: write host:port, such as 127.0.0.1:4222", listen)
	}
	if port == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(port), nil
}

func dialable(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(addr.Port))
	}
	return addr.String()
}

var errTaken = errors.New("another worker serves NATS")

// lockStore keeps a second server off the store, which the two would corrupt.
func lockStore(stateDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state directory: %w", err)
	}
	lock := flock.New(filepath.Join(stateDir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the NATS store: %w", err)
	}
	if !locked {
		url, _ := fleet.ReadSecret(filepath.Join(stateDir, fleet.AddressFile))
		return nil, fmt.Errorf("%w from %s: join it with --nats %s, or choose another --state-dir", errTaken, stateDir, url)
	}
	return lock, nil
}

// holdsLock is false once the file that the server locked has been deleted or replaced.
func (s *Server) holdsLock() bool {
	locked, lockedErr := s.lock.Stat()
	present, presentErr := os.Stat(s.lock.Path())
	return lockedErr == nil && presentErr == nil && os.SameFile(locked, present)
}

// keepToken returns the token at path, which it makes on first use.
func keepToken(path string) (string, error) {
	token, err := fleet.ReadSecret(path)
	switch {
	case token != "":
		return token, os.Chmod(path, 0o600)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	token = rand.Text()
	return token, statedir.WriteFile(path, []byte(token+"\n"))
}
