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

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The server's own files in the state directory.
const (
	lockFile    = "nats.lock"
	storeFolder = "nats"
)

// Server is a JetStream server inside this process.
type Server struct {
	nats        *server.Server // nil if it could not be made
	url         string
	addressFile string
	lock        *flock.Flock
	closing     sync.Once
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
	s := &Server{lock: lock, addressFile: filepath.Join(stateDir, fleet.AddressFile)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	token, err := keepToken(filepath.Join(stateDir, fleet.TokenFile))
	if err != nil {
		return nil, err
	}
	s.nats, err = server.NewServer(&server.Options{
		ServerName: "code-runner", Host: host, Port: port, Authorization: token, NoSigs: true, MaxPayload: 8 << 20,
		JetStream: true, StoreDir: filepath.Join(stateDir, storeFolder), SyncAlways: true,
		// The streams' own caps bound the store. Without this, a disk with less
		// room than their sum would refuse to make them.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 64 << 20,
	})
	if err == nil {
		err = s.start(cmp.Or(log, hclog.NewNullLogger()).Named("nats"))
	}
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server at %s: %w", listen, err)
	}
	s.url = "nats://" + dialable(s.nats.Addr().(*net.TCPAddr))
	return s, statedir.WriteFile(s.addressFile, []byte(s.url+"\n"))
}

// URL is the server's address, without its token.
func (s *Server) URL() string { return s.url }

// Close stops the server. Its store stays. It may be called twice.
func (s *Server) Close() {
	s.closing.Do(func() {
		_ = os.Remove(s.addressFile) // absent if the start failed
		if s.nats != nil {
			s.nats.Shutdown()
			s.nats.WaitForShutdown()
		}
		_ = s.lock.Unlock()
	})
}

func (s *Server) start(log hclog.Logger) error {
	fatal := make(chan string, 1)
	s.nats.SetLogger(serverLog{log, fatal}, false, false)
	s.nats.Start()
	return retry.Policy{First: time.Millisecond, Within: time.Minute}.Do(context.Background(), func() error {
		select {
		case message := <-fatal:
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
		return nil, fmt.Errorf("another worker serves NATS from %s: join it with --nats %s, or choose another --state-dir", stateDir, url)
	}
	return lock, nil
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

// serverLog passes the server's log on, and turns its fatal errors into ours.
type serverLog struct {
	log   hclog.Logger
	fatal chan<- string
}

func (l serverLog) Noticef(format string, v ...any) { l.write(hclog.Debug, format, v) }
func (l serverLog) Warnf(format string, v ...any)   { l.write(hclog.Warn, format, v) }
func (l serverLog) Errorf(format string, v ...any)  { l.write(hclog.Warn, format, v) }
func (l serverLog) Debugf(string, ...any)           {}
func (l serverLog) Tracef(string, ...any)           {}

func (l serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
		l.write(hclog.Error, format, v)
	}
}

// Scripts wait for the worker's "ready", so the server may not say it.
var withoutReady = strings.NewReplacer("already ", "", "ready", "up")

func (l serverLog) write(level hclog.Level, format string, v []any) {
	l.log.Log(level, withoutReady.Replace(fmt.Sprintf(format, v...)))
}
