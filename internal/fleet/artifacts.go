package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

// transferTimeout bounds one upload or download of an artifact.
const transferTimeout = 2 * time.Minute

var uploadRetries = retry.Policy{First: 250 * time.Millisecond, Longest: time.Second, Tries: 5}

// objectName includes the worker, so that one that lost the job cannot
// overwrite the artifacts of the one that ended it.
func objectName(r *proto.Result, name string) string { return r.JobID + "/" + r.Worker + "/" + name }

// storeOf keeps the secret artifacts in a store of their own, which planners may not read.
func (c *Client) storeOf(name string) *stream {
	if artifact.Named(name).Secret {
		return c.streams.blindLogs
	}
	return c.streams.artifacts
}

// openStore returns the request that sets store to the object store in s.
func (c *Client) openStore(s *stream, store *jetstream.ObjectStore) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		*store, err = c.js.ObjectStore(ctx, strings.TrimPrefix(s.Name, "OBJ_"))
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			return permanent(err)
		}
		return err
	}
}

// Upload stores r's artifacts, and returns a warning for each one that it could not.
func (c *Client) Upload(ctx context.Context, r *proto.Result) []string {
	names := slices.Sorted(maps.Keys(artifact.Of(r)))
	warnings := make([]string, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			if err := c.uploadFile(ctx, r, name); err != nil {
				warnings[i] = fmt.Sprintf("the artifact %s is only on the worker: %v", name, err)
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(warnings, func(w string) bool { return w == "" })
}

func (c *Client) uploadFile(ctx context.Context, r *proto.Result, name string) error {
	file, err := os.Open(artifact.Of(r)[name])
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A full store drops its oldest data, so one huge file could empty it.
	s := c.storeOf(name)
	if s.MaxBytes > 0 && info.Size() > s.MaxBytes/4 {
		return fmt.Errorf("its %d bytes are over a quarter of its store: raise fleet.max_bytes.artifacts", info.Size())
	}
	meta := jetstream.ObjectMeta{
		Name: objectName(r, name),
		Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(128<<10, c.resultLimit()))},
	}
	// A small file gets a short deadline at first, so that a lost request is soon repeated.
	step := c.timeout * time.Duration(1+info.Size()>>20)
	var timeout time.Duration
	return uploadRetries.Do(ctx, func() error {
		// An outage costs no try: the outcome must wait for NATS too, and a patch may be the job's whole product.
		var store jetstream.ObjectStore
		err := c.persist(ctx, c.openStore(s, &store))
		if errors.Is(err, jetstream.ErrBucketNotFound) { // the next try finds it made again
			return errors.Join(err, c.try(ctx, func(ctx context.Context) error { return c.setUpStream(ctx, s, false) }))
		}
		if err != nil {
			return retry.Final(err)
		}
		timeout = min(timeout+step, transferTimeout)
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, err = store.Put(ctx, meta, io.NewSectionReader(file, 0, info.Size()))
		return err
	})
}

// Artifact returns one file of an ended job. name is a key of [artifact.Of].
func (c *Client) Artifact(ctx context.Context, r *proto.Result, name string) ([]byte, error) {
	data, err := c.download(ctx, r, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil, fmt.Errorf("the artifact %s has aged out of the object store, or never reached it: look at %s on %s", name, artifact.Of(r)[name], r.Worker)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the artifact %s: %w", name, err)
	}
	return data, nil
}

func (c *Client) download(ctx context.Context, r *proto.Result, name string) ([]byte, error) {
	var store jetstream.ObjectStore
	if err := c.try(ctx, c.openStore(c.storeOf(name), &store)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	return store.GetBytes(ctx, objectName(r, name))
}
