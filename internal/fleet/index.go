package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// readersPerEnd is how many windows are read at once from each end of the queues.
	readersPerEnd = 8
	// widestWindow is the most sequences that one reader covers in a round.
	widestWindow = 32
	// staleAllowance is how many more tickets than twice the queues' length an index may hold.
	staleAllowance = 1000
)

// queueIndex finds queued messages by job id. A job's id is only in its message's body,
// which any client may have written, so the messages have to be read. The index reads each
// at most once, and works inward from both ends, where the jobs that people ask about are.
//
// It is not told when a message leaves its queue. It is safe for concurrent use.
type queueIndex struct {
	client *Client

	mu      sync.Mutex
	created time.Time // of the stream that the rest describes
	lastSeq uint64    // the newest sequence that is read or in unread
	unread  []span    // in order
	tickets map[string][]Ticket
	count   int  // of tickets
	stale   bool // it has tickets of messages that have gone
	length  int  // of the queues together, at the last refresh
}

// span is the sequences from first to last, both included.
type span struct{ first, last uint64 }

// find returns the ticket of a job that is in a queue now, and reads no further than it must.
func (x *queueIndex) find(ctx context.Context, jobID string) (found Ticket, ok bool, err error) {
	if err := x.refresh(ctx); err != nil {
		return Ticket{}, false, err
	}
	for width := uint64(1); ; width = min(2*width, widestWindow) {
		tickets, complete := x.ticketsOf(jobID)
		for _, t := range tickets {
			msg, err := x.client.messageOf(ctx, t)
			if msg != nil || err != nil {
				return t, msg != nil, err
			}
		}
		if complete {
			return Ticket{}, false, nil
		}
		if _, err := x.readEnds(ctx, width); err != nil {
			return Ticket{}, false, err
		}
	}
}

// readAll brings the index up to date.
func (x *queueIndex) readAll(ctx context.Context) error {
	err := x.refresh(ctx)
	for more := true; more && err == nil; {
		more, err = x.readEnds(ctx, widestWindow)
	}
	return err
}

// ticketsOf returns a job's known tickets, oldest first, and whether every message has been read.
func (x *queueIndex) ticketsOf(jobID string) (tickets []Ticket, complete bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.SortedFunc(slices.Values(x.tickets[jobID]), inQueueOrder), len(x.unread) == 0
}

func inQueueOrder(a, b Ticket) int { return cmp.Compare(a.Seq, b.Seq) }

func (x *queueIndex) jobIDs() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.tickets))
}

// unended drops the tickets of the jobs that have ended, and returns the first of each other job.
// If more are left than the queues hold, some have gone without running, and all are read again.
func (x *queueIndex) unended(ctx context.Context, hasEnded func(jobID string) bool) ([]Ticket, error) {
	tickets, sound := x.sift(hasEnded)
	if sound {
		return tickets, nil
	}
	err := x.readAll(ctx)
	tickets, _ = x.sift(hasEnded)
	return tickets, err
}

// sift is one try of [queueIndex.unended]. If that is not sound, the next refresh starts afresh.
func (x *queueIndex) sift(hasEnded func(jobID string) bool) (first []Ticket, sound bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for jobID, tickets := range x.tickets {
		if hasEnded(jobID) {
			delete(x.tickets, jobID)
			x.count -= len(tickets)
		} else {
			first = append(first, slices.MinFunc(tickets, inQueueOrder))
		}
	}
	x.stale = len(first) > x.length
	return first, !x.stale
}

// refresh notes the messages that have arrived. It starts afresh if the stream was made anew,
// or if most of its tickets are stale, which keeps its size in line with the queues'.
func (x *queueIndex) refresh(ctx context.Context) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	info, err := x.client.infoOf(ctx, x.client.streams.tasks)
	if err != nil {
		return err
	}
	state := info.State
	remade := !info.Created.Equal(x.created) || state.LastSeq < x.lastSeq
	if x.tickets == nil || remade || x.stale || x.count > 2*int(state.Msgs)+staleAllowance {
		x.created = info.Created
		x.lastSeq = 0
		x.unread = nil
		x.tickets = map[string][]Ticket{}
		x.count = 0
		x.stale = false
	}
	first := max(x.lastSeq+1, state.FirstSeq)
	if first <= state.LastSeq {
		x.unread = append(x.unread, span{first, state.LastSeq})
	}
	x.lastSeq = state.LastSeq
	x.length = int(state.Msgs)
	return nil
}

// readEnds reads some of the oldest and the newest unread messages, and reports whether any are left.
func (x *queueIndex) readEnds(ctx context.Context, width uint64) (more bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	windows := windowsAtEnds(x.unread, width)
	tickets := make([][]Ticket, len(windows))
	readers, ctx := errgroup.WithContext(ctx)
	for i, window := range windows {
		readers.Go(func() (err error) {
			tickets[i], windows[i].last, err = x.readWindow(ctx, window)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return true, err
	}
	for i, window := range windows {
		x.unread = without(x.unread, window)
		for _, t := range tickets[i] {
			x.tickets[t.JobID] = append(x.tickets[t.JobID], t)
		}
		x.count += len(tickets[i])
	}
	return len(x.unread) > 0, nil
}

// readWindow also returns how far the window may be stretched without gaining a message.
func (x *queueIndex) readWindow(ctx context.Context, window span) (tickets []Ticket, last uint64, err error) {
	c := x.client
	for seq := window.first; seq <= window.last; {
		msg, err := c.tryNext(ctx, c.streams.tasks, c.subjects.Tasks("*"), seq)
		switch {
		case msg == nil:
			return tickets, x.lastSeq, err
		case msg.Sequence > window.last:
			return tickets, msg.Sequence - 1, nil
		}
		tickets = append(tickets, c.newTicket(msg))
		seq = msg.Sequence + 1
	}
	return tickets, window.last, nil
}

// windowsAtEnds cuts windows of at most width sequences off both ends of spans.
func windowsAtEnds(spans []span, width uint64) (windows []span) {
	for len(spans) > 0 && len(windows) < 2*readersPerEnd {
		window := spans[0]
		if len(windows)%2 == 0 {
			window.last = min(window.last, window.first+width-1)
		} else {
			window = spans[len(spans)-1]
			window.first = window.last - min(window.last-window.first, width-1)
		}
		windows = append(windows, window)
		spans = without(spans, window)
	}
	return windows
}

func without(spans []span, cut span) (rest []span) {
	for _, s := range spans {
		if s.first < cut.first {
			rest = append(rest, span{s.first, min(s.last, cut.first-1)})
		}
		if s.last > cut.last {
			rest = append(rest, span{max(s.first, cut.last+1), s.last})
		}
	}
	return rest
}

// messageOf returns a ticket's message, or nil if it has left its queue.
func (c *Client) messageOf(ctx context.Context, t Ticket) (*jetstream.RawStreamMsg, error) {
	msg, err := c.tryNext(ctx, c.streams.tasks, c.subjects.Tasks("*"), t.Seq)
	if msg == nil || !t.is(Ticket{Seq: msg.Sequence, Queued: msg.Time}) {
		return nil, err
	}
	return msg, nil
}
