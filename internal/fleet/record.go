package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/versioned"
)

// record is all that the fleet knows of a job that has been claimed.
type record struct {
	Version int `json:"version"`
	Ticket      // the message that the job runs from; embedded, as its fields are stored beside the rest

	Owner   string    `json:"owner,omitempty"` // one delivery's token; empty once handed back
	Worker  string    `json:"worker"`
	Claimed time.Time `json:"claimed"`
	Lost    int       `json:"lost,omitempty"` // deliveries that died as its owner
	NoRoom  []NoRoom  `json:"no_room,omitempty"`

	Entry  *journal.Entry  `json:"entry,omitempty"`
	Result json.RawMessage `json:"result,omitempty"` // once set, nothing changes again
}

// NoRoom is a delivery that was handed back because its host could not write.
type NoRoom struct {
	Worker string `json:"worker"`
	// Freed means that the host had room again once the job's files were gone, so the job may be what filled it.
	Freed bool `json:"freed,omitempty"`
}

func (r record) ended() bool { return len(r.Result) > 0 }

// readRecord returns revision 0 for a job that was never claimed.
func (c *Client) readRecord(ctx context.Context, jobID string) (r record, revision uint64, err error) {
	msg, err := c.last(ctx, c.streams.jobs, c.state("job", jobID))
	if msg == nil {
		return r, 0, err
	}
	err = decode(msg.Data, &r)
	if err == nil && r.Entry != nil && r.Entry.Version > journal.Version {
		err = otherFormat(r.Entry.Version, journal.Version)
	}
	if err != nil {
		return r, 0, fmt.Errorf("read the record of job %s: %w", jobID, err)
	}
	return r, msg.Sequence, nil
}

func (c *Client) writeRecord(ctx context.Context, r record, revision uint64) (uint64, error) {
	r.Version = format
	data, err := json.Marshal(r)
	if err != nil {
		return 0, permanent(err)
	}
	if len(data) > int(c.nc.MaxPayload())-1024 {
		return 0, permanent(fmt.Errorf("the record of job %s has %d bytes: raise the NATS server's max_payload to 1MB", r.JobID, len(data)))
	}
	return c.swap(ctx, c.state("job", r.JobID), revision, data)
}

// decode reads any stored record, and refuses one of another format.
func decode(data []byte, into any) error {
	if err := versioned.Decode(data, format, into); err != nil {
		return permanent(err)
	}
	return nil
}

func otherFormat(found, known int) error {
	return permanent(versioned.FormatError{Found: found, Known: known})
}
