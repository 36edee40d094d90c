package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// lineEntry is a place in the branch's line, as NATS stores it.
type lineEntry struct {
	JobID  string `json:"job_id"`
	Commit string `json:"commit"`
}

// line returns the branch's line, the head first. It is unknown while NATS does not answer.
func (l *lab) line() (entries []lineEntry, known bool) {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Second)
	defer cancel()
	var msg *jetstream.RawStreamMsg
	lines, err := l.js.Stream(ctx, l.prefix+"_LINES")
	if err == nil {
		msg, err = lines.GetLastMsgForSubject(ctx, l.prefix+".state.line.record.*")
	}
	if err != nil {
		return nil, errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	}
	var record struct {
		Entries []lineEntry `json:"entries"`
	}
	check(l.t, json.Unmarshal(msg.Data, &record))
	return record.Entries, true
}

func (l *lab) knownLine() (entries []lineEntry) {
	eventually(l.t, "the line", func() (known bool) {
		entries, known = l.line()
		return known
	})
	return entries
}

// leftInLine returns the entries that outlast all jobs. A dead worker's are for the next job to
// clear away, so if there are any, one more job is run. It may settle a turn, so read the branch first.
func (l *lab) leftInLine() []lineEntry {
	if len(l.knownLine()) == 0 {
		return nil
	}
	const last = "last"
	l.submit(job{id: last})
	l.expect(last, "")
	delete(l.jobs, last)
	return l.knownLine()
}
