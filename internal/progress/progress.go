// Package progress is how a job's steps tell what they are doing. As with a log,
// steps only write to it.
package progress

import (
	"maps"
	"slices"
	"time"

	"github.com/coderunner/code-runner/proto"
)

// mostWarnings keeps a result inside one NATS message.
const mostWarnings = 100

// Reporter sends one job's events, times its stages and gathers its warnings.
// It is not safe for concurrent use.
type Reporter struct {
	jobID, taskID string
	send          func(proto.Event)

	stage    proto.Stage
	began    time.Time
	entered  time.Time
	timings  map[string]int64
	spent    proto.Usage
	warnings []string
}

// New returns the Reporter of a job that has just entered preflight.
func New(jobID, taskID string, send func(proto.Event)) *Reporter {
	now := time.Now()
	return &Reporter{jobID: jobID, taskID: taskID, send: send, stage: proto.StagePreflight, began: now, entered: now, timings: map[string]int64{}}
}

// Enter starts a stage, and books the time since the last one.
func (r *Reporter) Enter(stage proto.Stage) {
	now := time.Now()
	r.timings[string(r.stage)] += now.Sub(r.entered).Milliseconds()
	r.stage = stage
	r.entered = now
}

// Visit enters a stage, and returns the function that goes back to the present one.
func (r *Reporter) Visit(stage proto.Stage) (leave func()) {
	before := r.stage
	r.Enter(stage)
	return func() { r.Enter(before) }
}

// Say sends an event, to which it adds the job, the time, the stage and the spend.
func (r *Reporter) Say(e proto.Event) {
	e.SchemaVersion = proto.SchemaVersion
	e.JobID, e.TaskID = r.jobID, r.taskID
	e.Time = time.Now().UTC()
	e.Stage = r.stage
	e.Usage = r.spent
	r.send(e)
}

// Spend sets what the job has spent in all.
func (r *Reporter) Spend(spent proto.Usage) { r.spent = spent }

// Warn adds sentences to the result's warnings, each once.
func (r *Reporter) Warn(warnings ...string) {
	for _, warning := range warnings {
		if len(r.warnings) < mostWarnings && !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	}
}

// HoldWarnings keeps warnings out of the result until stop is called, which returns them.
func (r *Reporter) HoldWarnings() (stop func() []string) {
	before := r.warnings
	r.warnings = nil
	return func() []string {
		held := r.warnings
		r.warnings = before
		return held
	}
}

// Stage is the stage that the job is in.
func (r *Reporter) Stage() proto.Stage { return r.stage }

// Spent is what the job has spent in all.
func (r *Reporter) Spent() proto.Usage { return r.spent }

// Warnings returns the warnings so far. It is never nil.
func (r *Reporter) Warnings() []string { return append([]string{}, r.warnings...) }

// Timings returns the milliseconds of each stage that has ended, and the total so far.
func (r *Reporter) Timings() map[string]int64 {
	timings := maps.Clone(r.timings)
	timings["total"] = time.Since(r.began).Milliseconds()
	return timings
}
