package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
)

// The keys of a stream's metadata.
const (
	formatKey = "code_runner_format"
	fleetKey  = "code_runner_fleet" // tells this fleet's turns from those of another on the same source
)

type stream = jetstream.StreamConfig

// streams are what one subject prefix keeps in JetStream. No stream allows direct
// gets, so that every read is the leader's and never a lagging replica's. That
// is why records and leases are streams with one message a subject, not KV buckets.
type streams struct {
	tasks, results, events, cancels *stream // the contract's subjects
	jobs, leases, workers           *stream // the workers' own state
	lines, ended                    *stream // more of it, which workers can do without
	artifacts, blindLogs            *stream // object stores
}

func newStreams(cfg config.Fleet) streams {
	var set streams
	prefix := proto.Subjects(cfg.SubjectPrefix)
	base := strings.ToUpper(strings.ReplaceAll(cfg.SubjectPrefix, ".", "_")) + "_"
	keep := func(name string, age time.Duration, size config.Size, perSubject int64, subjects ...string) *stream {
		return &stream{
			Name: name, Subjects: subjects, Replicas: cfg.Replicas, Storage: jetstream.FileStorage,
			MaxAge: age, MaxBytes: cmp.Or(int64(size), -1), MaxMsgsPerSubject: perSubject,
			Metadata: map[string]string{formatKey: strconv.Itoa(format)},
		}
	}
	objects := func(bucket string, size config.Size) *stream {
		s := keep("OBJ_"+bucket, cfg.Retention, size, -1, "$O."+bucket+".C.>", "$O."+bucket+".M.>")
		s.AllowRollup = true
		return s
	}
	caps := cfg.MaxBytes

	// A job that never ran must not age out or be pushed out: a full queue refuses new ones.
	set.tasks = keep(base+"TASKS", 0, caps.Tasks, -1, prefix.Tasks("*"))
	set.tasks.Retention = jetstream.WorkQueuePolicy
	set.tasks.Discard = jetstream.DiscardNew

	set.results = keep(base+"RESULTS", cfg.Retention, caps.Results, 16, prefix.Results("*"), prefix.Corrections("*"))
	set.events = keep(base+"EVENTS", cfg.Retention, caps.Events, -1, prefix.Events("*"))
	set.cancels = keep(base+"CANCELS", cfg.Retention, 16<<20, 1, prefix.Cancel("*"))
	set.jobs = keep(base+"JOBS", cfg.Retention, caps.Results, 1, stateSubject(prefix, "job", "*"))
	set.ended = keep(base+"ENDED", cfg.Retention, endedCap(caps.Results), 1, stateSubject(prefix, "ended", "*"))
	set.leases = keep(base+"LEASES", cfg.AckWait, 1<<20, 1, stateSubject(prefix, "lease", "*"))
	set.leases.Metadata[fleetKey] = rand.Text() // whoever makes the stream names the fleet
	set.workers = keep(base+"WORKERS", cfg.AckWait, 16<<20, 1, stateSubject(prefix, "worker", "*"))
	set.lines = keep(base+"LINES", cfg.Retention, min(cmp.Or(caps.Events, mostLineBytes), mostLineBytes), 1, stateSubject(prefix, "line", ">"))
	set.artifacts = objects(base+"ARTIFACTS", caps.Artifacts)
	set.blindLogs = objects(base+"BLIND", caps.Artifacts/4)
	return set
}

// needed are the streams without which no worker starts.
func (set streams) needed() []*stream {
	return []*stream{set.tasks, set.results, set.events, set.cancels, set.jobs, set.leases, set.workers, set.artifacts, set.blindLogs}
}

// optional are those that an account which was sized for the first release may have no room for.
func (set streams) optional() []*stream { return []*stream{set.ended, set.lines} }

// stateSubject names one of the workers' own subjects.
func stateSubject(prefix proto.Subjects, kind, key string) string {
	return string(prefix) + ".state." + kind + "." + key
}

func (c *Client) state(kind, key string) string { return stateSubject(c.subjects, kind, key) }

// setUp makes the streams that are missing. With adjust it also brings the
// others' limits in line with the config, which only workers do.
func (c *Client) setUp(ctx context.Context, adjust bool, wanted ...*stream) error {
	for _, want := range wanted {
		if c.keeps(want) && !adjust {
			continue
		}
		if err := c.try(ctx, func(ctx context.Context) error { return c.setUpStream(ctx, want, adjust) }); err != nil {
			return fmt.Errorf("set up the stream %s: %w", want.Name, err)
		}
	}
	return nil
}

func (c *Client) setUpStream(ctx context.Context, want *stream, adjust bool) error {
	handle, err := c.describe(ctx, want)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		handle, err = c.create(ctx, want)
	case err == nil && handle.CachedInfo().Config.Subjects[0] != want.Subjects[0]:
		return permanent(errors.New("it belongs to a prefix that differs only in case or dots: choose another fleet.subject_prefix"))
	case err == nil && adjust:
		if next, differs := adjusted(handle.CachedInfo().Config, want); differs {
			handle, err = c.js.UpdateStream(ctx, next)
		}
	}
	switch {
	case err == nil:
		c.handles.Store(want.Name, handle)
		c.kept.Store(want, handle.CachedInfo())
	case hasCode(err, jetstream.JSErrCodeStreamNameInUse):
		return errMoved // another process has just made it
	case hasCode(err, codeStorageExceeded):
		return permanent(fmt.Errorf("%w: lower fleet.max_bytes, or give JetStream more storage", err))
	case hasCode(err, codeReplicasUnsupported):
		return permanent(fmt.Errorf("%w: set fleet.replicas to 1, or use a cluster", err))
	}
	return err
}

// create makes a stream. One that takes the place of a deleted one keeps its replicas and
// the fleet's name, so that the fleet need not wait for its own dead turns as for a stranger's.
func (c *Client) create(ctx context.Context, want *stream) (jetstream.Stream, error) {
	config := *want
	before := c.lastSeen(want)
	if before != nil {
		c.log.Warn("a stream is gone from NATS; making it again", "stream", want.Name)
		config.Replicas = cmp.Or(want.Replicas, before.Config.Replicas)
	}
	if before != nil && before.Config.Metadata[fleetKey] != "" {
		config.Metadata = maps.Clone(want.Metadata)
		config.Metadata[fleetKey] = before.Config.Metadata[fleetKey]
	}
	return c.js.CreateStream(ctx, config)
}

func adjusted(have stream, want *stream) (next stream, differs bool) {
	next = have
	next.MaxAge = want.MaxAge
	next.MaxBytes = want.MaxBytes
	next.Replicas = cmp.Or(want.Replicas, have.Replicas)
	if next.MaxAge > 0 {
		next.Duplicates = min(next.Duplicates, next.MaxAge)
	}
	return next, next.MaxAge != have.MaxAge || next.MaxBytes != have.MaxBytes || next.Replicas != have.Replicas
}
