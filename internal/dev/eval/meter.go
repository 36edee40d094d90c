package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

var errLimit = errors.New("the eval's limit for this task is reached")

// limits are what one agent may spend on one task. The counts are checked before each call.
type limits struct {
	Calls        int   `json:"calls"`
	OutputTokens int64 `json:"output_tokens"`
	// Time runs from the first call, so that no agent pays for its start. It also ends a call that is under way.
	Time time.Duration `json:"time"`
}

// spending is what went through a relay.
type spending struct {
	usage          proto.Usage
	calls, replies int
	time           time.Duration // since the first call
	limit          string        // the one that stopped a call, if any did
	failure        error         // of the last call
}

// meter holds one attempt to its limits, and writes its transcript. It is a [model.Meter].
type meter struct {
	limits     limits
	transcript *os.File
	abandon    func() // ends the call that is under way, and every later one

	mu       sync.Mutex
	spent    spending
	start    time.Time
	clock    *time.Timer
	writeErr error
}

// hear notes a request. The first one starts the clock.
func (m *meter) hear(request []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clock == nil {
		m.start = time.Now()
		m.clock = time.AfterFunc(m.limits.Time, m.abandon)
	}
	if m.reached() == "" && json.Valid(request) {
		m.write(map[string]any{"request": json.RawMessage(request)})
	}
}

func (m *meter) outOfTime() bool { return m.clock != nil && time.Since(m.start) >= m.limits.Time }

// reached names the limit that allows no further call, if there is one.
func (m *meter) reached() string {
	switch {
	case m.outOfTime():
		return "time"
	case m.spent.calls >= m.limits.Calls:
		return "calls"
	case m.spent.usage.OutputTokens >= m.limits.OutputTokens:
		return "output tokens"
	}
	return ""
}

// turnedAway reports whether it was a limit that made the last request fail.
func (m *meter) turnedAway() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.outOfTime() {
		m.spent.limit = cmp.Or(m.spent.limit, m.reached())
	}
	return m.spent.limit != ""
}

// Admit refuses a call past a limit.
func (m *meter) Admit(int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent.limit = cmp.Or(m.spent.limit, m.reached())
	if m.spent.limit != "" {
		return errLimit
	}
	m.spent.calls++
	return nil
}

// Dropped notes the fields of a request that the server was not sent.
func (m *meter) Dropped(names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(names) > 0 {
		m.write(map[string]any{"dropped": names})
	}
}

// Record counts a call. One that the clock ended is no failure of the server's.
func (m *meter) Record(reply model.Reply, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent.usage = m.spent.usage.Add(reply.Usage)
	switch {
	case err == nil:
		m.spent.failure = nil
		m.spent.replies++
		m.write(map[string]any{"reply": reply.Text, "calls": reply.Calls, "cut": reply.Cut, "usage": reply.Usage})
	case m.outOfTime():
		m.write(map[string]any{"error": errLimit.Error(), "usage": reply.Usage})
	default:
		m.spent.failure = err
		m.write(map[string]any{"error": err.Error(), "usage": reply.Usage})
	}
}

func (m *meter) write(line map[string]any) {
	line["second"] = time.Since(m.start).Round(time.Millisecond).Seconds()
	m.writeErr = cmp.Or(m.writeErr, json.NewEncoder(m.transcript).Encode(line))
}

// close returns the totals. The error is the transcript's.
func (m *meter) close() (spending, error) {
	m.abandon()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clock != nil {
		m.clock.Stop()
		m.spent.time = time.Since(m.start)
	}
	return m.spent, errors.Join(m.writeErr, m.transcript.Close())
}
