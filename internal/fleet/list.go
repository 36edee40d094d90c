package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// RecentJobs is how many jobs a Status lists of each kind that it cannot list in full.
const RecentJobs = 20

// listing holds jobs by id, each with the time at which it last changed.
type listing map[string]listed

type listed struct {
	job     JobStatus
	changed time.Time
}

// listJobs returns every job that workers have taken and not ended, the next to run in each
// queue, the last to be submitted and the last to change. Its cost does not follow the queues'
// length. It reads the queues first, for the reason that [Finder] gives.
func (c *Client) listJobs(ctx context.Context, delivered map[string]int, workers []WorkerStatus) ([]JobStatus, error) {
	tickets, err := c.endsOfQueues(ctx, delivered)
	if err != nil {
		return nil, err
	}
	all, err := c.describeQueued(ctx, tickets, workers)
	if err != nil {
		return nil, err
	}
	if err := c.addRecent(ctx, all); err != nil {
		return nil, err
	}
	newestFirst := func(a, b listed) int {
		return cmp.Or(b.changed.Compare(a.changed), cmp.Compare(b.job.JobID, a.job.JobID))
	}
	jobs := []JobStatus{}
	for _, l := range slices.SortedFunc(maps.Values(all), newestFirst) {
		l.job.Result = nil
		jobs = append(jobs, l.job)
	}
	return jobs, nil
}

// endsOfQueues returns the oldest messages of each queue, which are those that have been
// delivered and the next few, and the newest of all. A job that is there twice has its first ticket.
func (c *Client) endsOfQueues(ctx context.Context, delivered map[string]int) ([]Ticket, error) {
	byID := map[string]Ticket{}
	add := func(msg *jetstream.RawStreamMsg) {
		t := c.newTicket(msg)
		if other, twice := byID[t.JobID]; !twice || t.Seq < other.Seq {
			byID[t.JobID] = t
		}
	}
	for queue, taken := range delivered {
		seq := uint64(1)
		for range taken + RecentJobs {
			msg, err := c.tryNext(ctx, c.streams.tasks, c.subjects.Tasks(queue), seq)
			if err != nil {
				return nil, err
			}
			if msg == nil {
				break
			}
			add(msg)
			seq = msg.Sequence + 1
		}
	}
	err := c.eachNewest(ctx, c.streams.tasks, c.subjects.Tasks("*"), add)
	return slices.Collect(maps.Values(byID)), err
}

// describeQueued says where the jobs of some messages stand. One whose record is unreadable is still listed.
func (c *Client) describeQueued(ctx context.Context, tickets []Ticket, workers []WorkerStatus) (listing, error) {
	records := make([]record, len(tickets))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(2 * readersPerEnd)
	for i, t := range tickets {
		readers.Go(func() error {
			return c.try(ctx, func(ctx context.Context) (err error) {
				records[i], _, err = c.readRecord(ctx, t.JobID)
				if isPermanent(err) {
					return nil
				}
				return err
			})
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	all := listing{}
	for i, t := range tickets {
		if r := records[i]; r.JobID != "" {
			all[t.JobID] = listed{r.status(), r.Claimed}
			continue
		}
		job := record{Ticket: t}.status()
		job.noteWorker(workers)
		all[t.JobID] = listed{job, t.Queued}
	}
	return all, nil
}

// addRecent adds the jobs whose records changed last. Where a cap or a deletion has left
// too few records, results stand in for them.
func (c *Client) addRecent(ctx context.Context, all listing) error {
	records := 0
	err := c.eachNewest(ctx, c.streams.jobs, c.state("job", "*"), func(msg *jetstream.RawStreamMsg) {
		var r record
		if decode(msg.Data, &r) == nil {
			all[r.JobID] = listed{r.status(), msg.Time}
			records++
		}
	})
	if err != nil || records == RecentJobs {
		return err
	}
	return c.eachNewest(ctx, c.streams.results, c.subjects.Results("*"), func(msg *jetstream.RawStreamMsg) {
		result, err := decodeResult(msg.Data)
		if err != nil || all[result.JobID].job.State == StateEnded {
			return
		}
		job := EndedAs(result)
		job.Started = msg.Time.UTC()
		all[result.JobID] = listed{*job, msg.Time}
	})
}

// eachNewest visits the last [RecentJobs] messages on subject, newest first.
func (c *Client) eachNewest(ctx context.Context, s *stream, subject string, visit func(*jetstream.RawStreamMsg)) error {
	info, err := c.infoOf(ctx, s)
	if err != nil {
		return err
	}
	rest := span{max(info.State.FirstSeq, 1), info.State.LastSeq}
	for range RecentJobs {
		msg, err := c.newestIn(ctx, s, subject, rest)
		if msg == nil {
			return err
		}
		visit(msg)
		rest.last = msg.Sequence - 1
	}
	return nil
}

// newestIn returns the last message on subject within a span, or nil. The server only searches
// forward, so this steps back ever further until it meets a message, and then bisects.
func (c *Client) newestIn(ctx context.Context, s *stream, subject string, within span) (newest *jetstream.RawStreamMsg, err error) {
	for step := uint64(0); within.first <= within.last; step = 2*step + 1 {
		from := within.last - min(step, (within.last-within.first+1)/2)
		msg, err := c.tryNext(ctx, s, subject, from)
		switch {
		case err != nil:
			return nil, err
		case msg == nil || msg.Sequence > within.last:
			within.last = from - 1
		default:
			newest = msg
			within.first = msg.Sequence + 1
		}
	}
	return newest, nil
}
