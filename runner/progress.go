package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
)

// mostItems bounds each list in a result that the job's own limits do not.
const mostItems = 100

// progress is what a job has to tell.
type progress struct {
	result    *proto.Result
	artifacts artifacts
	clock     clock
	stage     proto.Stage
	round     int
	began     time.Time
	entered   time.Time
}

func (j *job) newResult() *proto.Result {
	r := &proto.Result{
		SchemaVersion: proto.SchemaVersion, JobID: j.spec.JobID, TaskID: j.spec.TaskID, Title: j.spec.Title,
		Backend: j.spec.Backend, Metadata: j.spec.Metadata, Worker: j.name, Sandbox: config.ModeNamespaces,
		ApplyToSource: j.spec.ApplyToSource,
		FixedTests:    []string{}, RoundDetails: []proto.Round{}, ChangedPaths: []string{}, Warnings: []string{},
		BlindTests: proto.BlindSummary{Total: len(j.spec.BlindTests), Checks: []proto.BlindCheck{}},
		Timings:    map[string]int64{}, Artifacts: map[string]string{},
	}
	if name, _, err := j.config.Backend(j.spec.Backend); err == nil {
		r.Backend = name
	}
	if !j.box.Isolated() {
		r.Sandbox = config.ModeNone
	}
	if done := j.spec.DefinitionOfDone; done != nil && done.TestResults == proto.TestResultsOff ||
		slices.ContainsFunc(j.spec.BlindTests, func(test proto.BlindTest) bool { return test.TestResults == proto.TestResultsOff }) {
		r.TestResults = proto.TestResultsOff
	}
	return r
}

// enter starts a stage, and books the time since the last one.
func (j *job) enter(stage proto.Stage) {
	now := time.Now()
	if j.stage == "" {
		j.began = now
	} else {
		j.result.Timings[string(j.stage)] += now.Sub(j.entered).Milliseconds()
	}
	j.stage, j.entered, j.round = stage, now, 0
}

// say emits an event.
func (j *job) say(format string, args ...any) {
	event := proto.Event{
		SchemaVersion: proto.SchemaVersion, Time: time.Now().UTC(), JobID: j.result.JobID, TaskID: j.result.TaskID,
		Stage: j.stage, Message: fmt.Sprintf(format, args...), Round: j.round, Usage: j.result.Usage,
	}
	j.log.Debug(event.Message, "stage", event.Stage)
	if line, err := json.Marshal(event); err == nil {
		j.artifacts.event(append(line, '\n'))
	}
	if j.request.Events != nil {
		j.request.Events(event)
	}
}

func (j *job) warn(warnings ...string) {
	for _, warning := range warnings {
		if len(j.result.Warnings) < mostItems && !slices.Contains(j.result.Warnings, warning) {
			j.result.Warnings = append(j.result.Warnings, warning)
		}
	}
}

// finish completes a result that has its status.
func (j *job) finish() {
	if j.report != nil {
		j.warn(j.report.Warnings...)
	}
	j.enter(proto.StageDone)
	j.result.Timings["total"] = time.Since(j.began).Milliseconds()
	if j.result.Reason == "" {
		j.say("%s", j.result.Status)
	} else {
		j.say("%s: %s", j.result.Status, j.result.Reason)
	}
}

func few(items []string) []string { return append([]string{}, items[:min(len(items), mostItems)]...) }

// clock counts a job's time against its timeout.
type clock struct {
	timer    *time.Timer
	deadline time.Time
}

// start returns ctx, which also ends, with context.DeadlineExceeded, when the time is up.
func (c *clock) start(ctx context.Context, seconds int) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := time.Duration(max(seconds, 1)) * time.Second
	c.deadline, c.timer = time.Now().Add(limit), time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() { c.timer.Stop(); cancel(nil) }
}

// unpaused is the clock's context for a part in which it never pauses, and so can
// tell its deadline, as a backend needs to plan its retries.
type unpaused struct {
	context.Context
	deadline time.Time
}

func (u unpaused) Deadline() (time.Time, bool) { return u.deadline, true }

// pause stops the clock until resume is called.
func (c *clock) pause() (resume func()) {
	if c.timer == nil || !c.timer.Stop() {
		return func() {}
	}
	left := time.Until(c.deadline)
	return func() {
		c.deadline = time.Now().Add(left)
		c.timer.Reset(left)
	}
}
