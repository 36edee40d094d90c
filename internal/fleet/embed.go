package fleet

import (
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

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
)

// The embedded server's files in the state directory.
const (
	TokenFile   = "nats.token"
	AddressFile = "nats.url"
	lockFile    = "nats.lock"
	storeFolder = "nats"
)

// Server is a JetStream server inside this process.
type Server struct {
	nats  *server.Server
	url   string
	close func()
}

// Embed starts a server at listen (port 0 picks one) with its store in stateDir.
// It leaves its address and token there, for [Connect] to find.
func Embed(stateDir, listen string, log hclog.Logger) (_ *Server, err error) {
	host, port, err := splitListen(listen)
	if err != nil {
		return nil, err
	}
	lock, err := lockStore(stateDir)
	if err != nil {
		return nil, err
	}
	s := &Server{}
	s.close = sync.OnceFunc(func() {
		_ = os.Remove(filepath.Join(stateDir, AddressFile)) // absent if the start failed
		if s.nats != nil {
			s.nats.Shutdown()
			s.nats.WaitForShutdown()
		}
		_ = lock.Close()
	})
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	token, err := keepToken(filepath.Join(stateDir, TokenFile))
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
		err = s.start(log)
	}
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server at %s: %w", listen, err)
	}
	s.url = "nats://" + dialable(s.nats.Addr().(*net.TCPAddr))
	return s, writePrivate(filepath.Join(stateDir, AddressFile), s.url)
}

// URL is the server's address, without its token.
func (s *Server) URL() string { return s.url }

// Close stops the server. Its store stays. It may be called twice.
func (s *Server) Close() { s.close() }

func (s *Server) start(log hclog.Logger) error {
	fatal := make(chan string, 1)
	s.nats.SetLogger(serverLog{named(log, "nats"), fatal}, false, false)
	s.nats.Start()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case message := <-fatal:
			if strings.Contains(message, syscall.EADDRINUSE.Error()) {
				return errors.New("the address is in use: choose another with --listen, or join that server with --nats")
			}
			return errors.New(message)
		default:
			if s.nats.ReadyForConnections(50 * time.Millisecond) {
				return nil
			}
		}
	}
	return errors.New("it did not come up within a minute: run with --log-level debug")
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
func lockStore(stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(stateDir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the NATS store: %w", err)
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return lock, nil
	}
	_ = lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		url, _ := readSecret(filepath.Join(stateDir, AddressFile))
		return nil, fmt.Errorf("another worker serves NATS from %s: join it with --nats %s, or choose another --state-dir", stateDir, url)
	}
	return nil, fmt.Errorf("lock the NATS store: %w", err)
}

// keepToken returns the token at path, which it makes on first use.
func keepToken(path string) (string, error) {
	token, err := readSecret(path)
	switch {
	case token != "":
		return token, os.Chmod(path, 0o600)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	token = rand.Text()
	return token, writePrivate(path, token)
}

// writePrivate replaces path with one line, so that no reader sees half of it.
func writePrivate(path, line string) error {
	if err := os.WriteFile(path+".new", []byte(line+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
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
var unready = strings.NewReplacer("already ", "", "ready", "up")

func (l serverLog) write(level hclog.Level, format string, v []any) {
	l.log.Log(level, unready.Replace(fmt.Sprintf(format, v...)))
}

func named(log hclog.Logger, name string) hclog.Logger {
	if log == nil {
		return hclog.NewNullLogger()
	}
	return log.Named(name)
}
