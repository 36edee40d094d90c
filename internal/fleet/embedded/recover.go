package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/retry"
)

const (
	lookEvery = 500 * time.Millisecond

	// roomToOpen is what the disk must take before the store is opened again. With
	// less, the streams could not write their indexes, and would fail at once.
	roomToOpen = 1 << 20
)

// reopenings are the tries at a store whose disk has room.
var reopenings = retry.Policy{First: lookEvery, Longest: 2 * time.Second, Tries: 4}

var errShutDown = errors.New("JetStream has shut itself down, as it does when it may not write there: check the folder's owner and mode, and start the worker again")

// watch mends the store whenever it fails, until ctx ends or that cannot be done.
func (s *Server) watch(ctx context.Context) {
	for retry.Sleep(ctx, lookEvery) == nil {
		fault := s.lastingFault(ctx)
		if fault == nil {
			continue
		}
		s.log.log.Error("the embedded server's store has failed, and is closed until it can be written", "why", fault)
		err := reopenings.Do(ctx, func() error { return s.reopen(ctx) })
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.failed <- fmt.Errorf("the embedded NATS server cannot open its store %s again: %w", s.path(storeFolder), err)
			return
		}
		s.log.log.Info("the embedded server's store is open again")
	}
}

// lastingFault looks twice, since a stream that is being deleted lacks its files for a moment.
func (s *Server) lastingFault(ctx context.Context) error {
	first := s.fault()
	if first == nil || retry.Sleep(ctx, lookEvery/2) != nil {
		return nil
	}
	second := s.fault()
	if second == nil || second.Error() != first.Error() {
		return nil
	}
	return second
}

// fault says why a message that is stored now might not last. It does not ask the
// server's own health check, which takes a stream that is being made for a damaged one.
func (s *Server) fault() error {
	if message := s.log.writeFault.Load(); message != nil {
		return errors.New(*message)
	}
	if !s.holdsLock() {
		return fmt.Errorf("%s has been deleted", s.lock.Path())
	}
	if !s.nats.JetStreamEnabled() {
		return errShutDown
	}
	return s.missingFile()
}

// missingFile finds a stream whose files are gone. The server would go on writing to them.
func (s *Server) missingFile() error {
	info, err := s.nats.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return err
	}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			folder := filepath.Join(info.Config.StoreDir, account.Name, "streams", stream.Name)
			for _, name := range []string{server.JetStreamMetaFile, "msgs"} {
				if _, err := os.Stat(filepath.Join(folder, name)); errors.Is(err, os.ErrNotExist) {
					return fmt.Errorf("%s has been deleted", filepath.Join(folder, name))
				}
			}
		}
	}
	return nil
}

// reopen closes and opens the account's streams alone, so that clients keep their connections and
// subscriptions. JetStream itself must stay up: once started again, it would serve each request twice.
func (s *Server) reopen(ctx context.Context) error {
	if !s.nats.JetStreamEnabled() {
		return retry.Final(errShutDown)
	}
	account := s.nats.GlobalAccount()
	if account.JetStreamEnabled() {
		if err := account.DisableJetStream(); err != nil {
			return err
		}
	}
	if err := s.waitForRoom(ctx); err != nil {
		return retry.Final(err)
	}
	s.log.writeFault.Store(nil)
	if err := s.openStore(func() error { return account.EnableJetStream(nil, nil) }); err != nil {
		return err
	}
	return s.lastingFault(ctx)
}

// waitForRoom returns once the state directory is this server's again, and takes writes.
func (s *Server) waitForRoom(ctx context.Context) error {
	return retry.Policy{First: lookEvery}.Do(ctx, func() error {
		err := s.reclaim()
		if errors.Is(err, errTaken) {
			return retry.Final(err)
		}
		return err
	})
}

// reclaim puts back the server's own files. The token stays the same, since clients have it.
func (s *Server) reclaim() error {
	if !s.holdsLock() {
		lock, err := lockStore(s.stateDir)
		if err != nil {
			return err
		}
		_ = s.lock.Unlock()
		s.lock = lock
	}
	if err := diskspace.Try(s.stateDir, roomToOpen); err != nil {
		return err
	}
	return errors.Join(s.writeLine(fleet.TokenFile, s.token), s.writeLine(fleet.AddressFile, s.url))
}
