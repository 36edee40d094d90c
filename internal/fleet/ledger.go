package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// ledgerReaders is how many requests a [Ledger] has under way at once, since each message costs a round trip.
const ledgerReaders = 16

// Ledger lists every job that is queued or has a record. It reads each message once, so after
// the first reading its cost follows what has changed. It is not safe for concurrent use.
type Ledger struct {
	client *Client
	queued *queueIndex

	created time.Time // of the stream of records that the rest describes
	lastSeq uint64
	records map[string]recorded
}

type recorded struct {
	job JobStatus
	seq uint64
}

// NewLedger returns a Ledger that shares what it reads of the queues with the Finder.
func (f *Finder) NewLedger() *Ledger { return &Ledger{client: f.client, queued: &f.queued} }

// Status is [Client.Status] with all the jobs, in no order, and each as [JobStatus.Brief] leaves it.
func (l *Ledger) Status(ctx context.Context) (*Status, error) {
	return l.client.statusWith(ctx, l.listJobs)
}

// listJobs reads the queues first, for the reason that [Finder] gives.
func (l *Ledger) listJobs(ctx context.Context, _ map[string]int, workers []WorkerStatus) ([]JobStatus, error) {
	if err := l.queued.readAll(ctx); err != nil {
		return nil, err
	}
	if err := l.readRecords(ctx); err != nil {
		return nil, err
	}
	tickets, err := l.queued.unended(ctx, func(jobID string) bool { return l.records[jobID].job.State == StateEnded })
	if err != nil {
		return nil, err
	}
	jobs := make([]JobStatus, 0, len(l.records)+len(tickets))
	for _, r := range l.records {
		r.job.NoteLostWorker(workers)
		jobs = append(jobs, r.job)
	}
	for _, t := range tickets {
		if _, hasRecord := l.records[t.JobID]; !hasRecord {
			job := record{Ticket: t}.status()
			job.Changed = t.Queued
			job.noteWorker(workers)
			jobs = append(jobs, job)
		}
	}
	return jobs, l.addLastEvents(ctx, jobs)
}

func (l *Ledger) addLastEvents(ctx context.Context, jobs []JobStatus) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(ledgerReaders)
	for i := range jobs {
		if jobs[i].State == StateRunning {
			readers.Go(func() (err error) {
				jobs[i].LastEvent, err = l.client.lastEvent(ctx, jobs[i].JobID)
				return err
			})
		}
	}
	return readers.Wait()
}

// readRecords takes in the records that are new, and drops those that have aged out.
func (l *Ledger) readRecords(ctx context.Context) error {
	info, err := l.client.infoOf(ctx, l.client.streams.jobs)
	if err != nil {
		return err
	}
	state := info.State
	if l.records == nil || !info.Created.Equal(l.created) || state.LastSeq < l.lastSeq {
		l.created = info.Created
		l.lastSeq = 0
		l.records = map[string]recorded{}
	}
	maps.DeleteFunc(l.records, func(_ string, r recorded) bool { return r.seq < state.FirstSeq })
	if err := l.readSpan(ctx, span{max(l.lastSeq+1, state.FirstSeq), state.LastSeq}); err != nil {
		return err
	}
	l.lastSeq = state.LastSeq
	return nil
}

// readSpan passes over a record that it cannot read, as the list of recent jobs does. One that is
// replaced meanwhile lies beyond the span, and is taken too: its job would else be missing for a moment.
func (l *Ledger) readSpan(ctx context.Context, all span) error {
	var mu sync.Mutex
	keep := func(msg *jetstream.RawStreamMsg) {
		var r record
		if decode(msg.Data, &r) != nil {
			return
		}
		job := r.status().Brief()
		job.Changed = msg.Time.UTC()
		mu.Lock()
		defer mu.Unlock()
		if msg.Sequence > l.records[job.JobID].seq {
			l.records[job.JobID] = recorded{job, msg.Sequence}
		}
	}
	c := l.client
	readers, group := errgroup.WithContext(ctx)
	width := (all.last-all.first)/ledgerReaders + 1
	for first := all.first; first <= all.last; first += width {
		window := span{first, min(first+width-1, all.last)}
		readers.Go(func() error {
			_, err := c.each(group, c.streams.jobs, c.state("job", "*"), window, keep)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	_, err := c.each(ctx, c.streams.jobs, c.state("job", "*"), since(all.last+1), keep)
	return err
}
