package mcpserver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// checkGrace is how long a check outlives the last call for it. It must exceed longestCall.
const checkGrace = 2 * time.Minute

var errNowhereToCheck = errors.New("check runs on this host, and the server was started outside a git checkout with no repos: " +
	"submit the job, since a worker checks it before any model is called, or have the server started with --repo")

func (s *server) check(ctx context.Context, call *mcp.CallToolRequest, in checkInput) (*mcp.CallToolResult, any, error) {
	if s.Here == nil {
		return nil, nil, errNowhereToCheck
	}
	ctx, cancel := in.bound(ctx)
	defer cancel()
	p := &progress{call: call}
	r := s.checks.wait(ctx, in.Job, func(e proto.Event) { p.note(ctx, e) })
	if r == nil {
		answer := p.unfinished()
		answer.Next = "The check goes on. Call check again with the same text."
		return nil, answer, nil
	}
	short := shorten(r)
	short.JobID = "" // no job has it, so there is nothing to wait for
	return nil, reply{Done: true, Result: short}, nil
}

// checks runs checks apart from the calls that ask for them, since setup and a baseline may
// take longer than any client waits. A check is known by its job's text until its result has
// been given, or until no call has come for it within grace.
type checks struct {
	here    *service.Bound
	slots   chan struct{}
	grace   time.Duration
	running sync.WaitGroup

	mu     sync.Mutex
	byText map[string]*checkRun
}

type checkRun struct {
	cancel context.CancelFunc
	expiry *time.Timer

	// The mutex of checks guards these.
	events  []proto.Event
	result  *proto.Result
	changed chan struct{} // closed and replaced when either does
}

func newChecks(here *service.Bound, slots int, grace time.Duration) *checks {
	return &checks{here: here, slots: make(chan struct{}, slots), grace: grace, byText: map[string]*checkRun{}}
}

// wait returns a job's result, or nil if ctx ends first. watch gets its events from the first one.
func (c *checks) wait(ctx context.Context, job string, watch func(proto.Event)) *proto.Result {
	run := c.join(job)
	seen := 0
	for {
		c.mu.Lock()
		events, result, changed := slices.Clone(run.events[seen:]), run.result, run.changed
		c.mu.Unlock()
		seen += len(events)
		for _, e := range events {
			watch(e)
		}
		if result != nil {
			c.forget(job, run)
			return result
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// join returns the check of a job, and starts one if there is none.
func (c *checks) join(job string) *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.byText[job]
	if earlier != nil && earlier.expiry.Stop() {
		earlier.expiry.Reset(c.grace)
		return earlier
	}
	ctx, cancel := context.WithCancel(context.Background())
	run := &checkRun{cancel: cancel, changed: make(chan struct{})}
	run.expiry = time.AfterFunc(c.grace, func() { c.forget(job, run) })
	c.byText[job] = run
	c.running.Go(func() { c.run(ctx, job, run) })
	return run
}

func (c *checks) run(ctx context.Context, job string, run *checkRun) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return
	}
	result := c.here.Check(ctx, service.Job{Text: []byte(job)}, func(e proto.Event) {
		c.update(run, func() { run.events = append(run.events, e) })
	})
	c.update(run, func() { run.result = result })
}

func (c *checks) update(run *checkRun, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(run.changed)
	run.changed = make(chan struct{})
}

// forget stops a check, so that the next call for its job looks at the repository anew.
func (c *checks) forget(job string, run *checkRun) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run.expiry.Stop()
	run.cancel()
	if c.byText[job] == run {
		delete(c.byText, job)
	}
}

// close stops every check, and waits for its commands to end.
func (c *checks) close() {
	c.mu.Lock()
	all := maps.Clone(c.byText)
	c.mu.Unlock()
	for job, run := range all {
		c.forget(job, run)
	}
	c.running.Wait()
}
