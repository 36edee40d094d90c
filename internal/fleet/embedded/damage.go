package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// These folders lie in the store.
const (
	streamsFolder = server.JetStreamStoreDir + "/" + server.DEFAULT_GLOBAL_ACCOUNT + "/streams"
	damagedFolder = "damaged"
)

// openStore calls open, and sets aside the metadata that JetStream passed over, which would
// else spoil a new stream or consumer of the same name. No message is touched: a stream that
// is made again finds its own, and a new consumer gets each job that is not acknowledged.
func (s *Server) openStore(open func() error) error {
	// The folders are listed first, so that one which a client is making is not taken for damage.
	stored := os.DirFS(filepath.Join(s.path(storeFolder), streamsFolder))
	streams, _ := fs.Glob(stored, "[^.]*") // a dot marks a stream that is being deleted
	consumers, _ := fs.Glob(stored, "[^.]*/obs/*")
	s.log.streamFault.Store(nil)
	if err := open(); err != nil {
		return err
	}
	if fault := s.log.streamFault.Load(); fault != nil {
		return fmt.Errorf("the stream in %s cannot be opened: %s; repair that folder or its disk, or move the folder away to start without its messages",
			filepath.Join(s.path(storeFolder), streamsFolder, fault.stream), fault.cause)
	}
	opened, err := s.opened()
	if err != nil {
		return err
	}
	for _, consumer := range consumers {
		if !opened[consumer] {
			err = errors.Join(err, s.setAside(consumer))
		}
	}
	for _, stream := range streams {
		if !opened[stream] {
			err = errors.Join(err, s.setAside(path.Join(stream, server.JetStreamMetaFile)), s.setAside(path.Join(stream, server.JetStreamMetaFileSum)))
		}
	}
	return err
}

// opened returns the folders, below streamsFolder, of the streams and consumers that JetStream has.
func (s *Server) opened() (map[string]bool, error) {
	info, err := s.nats.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Consumer: true})
	if err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	folders := map[string]bool{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			folders[stream.Name] = true
			for _, consumer := range stream.Consumer {
				folders[path.Join(stream.Name, "obs", consumer.Name)] = true
			}
		}
	}
	return folders, nil
}

// setAside moves name, if it is there, from streamsFolder to damagedFolder. It replaces an earlier copy.
func (s *Server) setAside(name string) error {
	from := filepath.Join(s.path(storeFolder), streamsFolder, name)
	to := filepath.Join(s.path(storeFolder), damagedFolder, name)
	if !hostpath.Exists(from) {
		return nil
	}
	err := errors.Join(os.RemoveAll(to), os.MkdirAll(filepath.Dir(to), 0o700))
	if err == nil {
		err = os.Rename(from, to)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged, and cannot be set aside: %w; delete it, which loses no queued job", from, err)
	}
	s.log.log.Warn("set aside metadata that could not be opened; no message is lost", "path", from, "to", to)
	return nil
}
