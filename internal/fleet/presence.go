package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// WorkerStatus is what a worker says of itself. It lapses an ack wait after its last report.
type WorkerStatus struct {
	Name     string    `json:"name"`
	Version  string    `json:"version,omitempty"`
	Started  time.Time `json:"started"`
	Queues   []string  `json:"queues"`
	Slots    int       `json:"slots"`
	Jobs     []string  `json:"jobs"`
	Waiting  int       `json:"waiting,omitempty"` // how many of Jobs hold no slot
	Draining bool      `json:"draining"`
	Fault    string    `json:"fault,omitempty"` // why it could not finish a job at present
}

type presenceRecord struct {
	Version int           `json:"version"`
	Worker  *WorkerStatus `json:"worker"` // nil once it has stopped
}

// Presence is one worker's place in the list of workers.
type Presence struct {
	client  *Client
	subject string
}

// NewPresence returns a place that shows nothing until its first report.
func (c *Client) NewPresence() *Presence {
	return &Presence{client: c, subject: c.state("worker", rand.Text())}
}

// Report stores a worker's status, or nil for one that has stopped. It is best effort.
func (p *Presence) Report(ctx context.Context, status *WorkerStatus) {
	c := p.client
	data, err := json.Marshal(presenceRecord{Version: format, Worker: status})
	if err == nil && c.IsConnected() {
		err = c.once(ctx, c.store(p.subject, data))
	}
	if err != nil {
		c.log.Debug("cannot report this worker's status", "error", err)
	}
}

// Workers lists the workers that are up, by name.
func (c *Client) Workers(ctx context.Context) ([]WorkerStatus, error) {
	bySubject := map[string]*WorkerStatus{}
	_, err := c.each(ctx, c.streams.workers, c.state("worker", "*"), since(1), func(msg *jetstream.RawStreamMsg) {
		var p presenceRecord
		if err := decode(msg.Data, &p); err == nil {
			bySubject[msg.Subject] = p.Worker
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list the workers: %w", err)
	}
	workers := []WorkerStatus{}
	for _, w := range bySubject {
		if w != nil {
			workers = append(workers, *w)
		}
	}
	slices.SortFunc(workers, func(a, b WorkerStatus) int { return cmp.Compare(a.Name, b.Name) })
	return workers, nil
}
