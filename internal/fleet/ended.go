package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// ending is the least that tells how a job ended. It is some 200 bytes, so it is
// still there long after larger results have pushed the job's own out of their stream.
type ending struct {
	Version int          `json:"version"`
	TaskID  string       `json:"task_id"`
	Status  proto.Status `json:"status"`
	Reason  proto.Reason `json:"reason,omitempty"`
	Commit  string       `json:"commit,omitempty"`
	Revert  string       `json:"revert,omitempty"`
	Applied bool         `json:"applied,omitempty"`
}

// endedCap is the cap of the stream of endings, for that of the results.
func endedCap(results config.Size) config.Size {
	if results == 0 {
		return 0
	}
	return max(results/2, 16<<20)
}

// rememberEnd stores a job's ending. The job has its result whether or not that works.
func (c *Client) rememberEnd(ctx context.Context, jobID string, outcome []byte) {
	if !c.keeps(c.streams.ended) {
		return
	}
	var data []byte
	r, err := decodeResult(outcome)
	if err == nil {
		data, err = json.Marshal(ending{
			Version: format, TaskID: text.Clip(r.TaskID, 128), Status: r.Status, Reason: r.Reason,
			Commit: r.SourceCommit, Revert: r.RevertCommit, Applied: r.SourcePatchApplied,
		})
	}
	if err == nil {
		err = c.try(ctx, c.store(c.state("ended", jobID), data))
	}
	if err != nil {
		c.log.Warn("the job's id is remembered only as long as its result", "job", jobID, "error", err)
	}
}

// pastOutcome returns the result of a job that has ended but has no record, or nil.
func (c *Client) pastOutcome(ctx context.Context, jobID string) ([]byte, error) {
	published, err := c.last(ctx, c.streams.results, c.subjects.Results(jobID))
	if err != nil {
		return nil, err
	}
	if published != nil && isResult(published.Data) {
		return published.Data, nil
	}
	msg, err := c.last(ctx, c.streams.ended, c.state("ended", jobID))
	if msg == nil {
		return nil, err
	}
	var end ending
	if err := decode(msg.Data, &end); err != nil {
		return nil, fmt.Errorf("read the ending of job %s: %w", jobID, err)
	}
	return json.Marshal(end.result(jobID))
}

// isResult is false for a stray message on a result's subject, which must not keep a job from running.
func isResult(data []byte) bool {
	var head struct {
		Status proto.Status `json:"status"`
	}
	return json.Unmarshal(data, &head) == nil && head.Status != ""
}

func (e ending) result(jobID string) *proto.Result {
	const notice = "A job with this id has ended before, and was not run again. NATS no longer has its whole result: raise fleet.max_bytes.results to keep more, or submit it under a new job_id."
	r := &proto.Result{
		SchemaVersion: proto.SchemaVersion, JobID: jobID, TaskID: e.TaskID, Status: e.Status, Reason: e.Reason,
		SourceCommit: e.Commit, SourcePatchApplied: e.Applied, RevertCommit: e.Revert, SourceRollbackApplied: e.Revert != "",
		DoDPassed: e.Status == proto.StatusPass, Warnings: []string{notice},

		// The schema has no null.
		FixedTests: []string{}, RoundDetails: []proto.Round{}, ChangedPaths: []string{}, BlindTests: proto.BlindSummary{Checks: []proto.BlindCheck{}},
		Timings: map[string]int64{}, Artifacts: map[string]string{},
	}
	if e.Status != proto.StatusPass {
		r.Error = notice
	}
	return r
}
