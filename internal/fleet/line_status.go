package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/line"
)

// LineStatus is the line for one branch.
type LineStatus struct {
	Source string    `json:"source"`
	Branch string    `json:"branch"`
	Depth  int       `json:"depth"` // how many jobs may be checked at once
	Jobs   []LineJob `json:"jobs"`  // the head first
}

// LineJob is one job's place in a line.
type LineJob struct {
	JobID  string     `json:"job_id"`
	State  line.State `json:"state"`
	Parent string     `json:"parent,omitempty"` // what that state is on
	Commit string     `json:"commit,omitempty"` // what would land
}

// listLines returns the lines that have a live job. The leases name those, so the
// records of branches that are at rest are never read.
func (c *Client) listLines(ctx context.Context) ([]LineStatus, error) {
	state, err := c.subjectsOf(ctx, c.streams.leases, c.state("lease", "*"))
	if err != nil {
		return nil, err
	}
	alive := map[string][]string{} // entry ids, by their line's key
	for subject := range state.Subjects {
		key, entryID, isEntry := strings.Cut(strings.TrimPrefix(subject, c.state("lease", "")), entrySeparator)
		if isEntry {
			alive[key] = append(alive[key], entryID)
		}
	}
	all := []LineStatus{}
	for key, entryIDs := range alive {
		record, _, err := lines{client: c}.Read(ctx, key)
		if err != nil {
			return nil, err
		}
		if status := lineStatus(record, entryIDs); len(status.Jobs) > 0 {
			all = append(all, status)
		}
	}
	slices.SortFunc(all, func(a, b LineStatus) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Branch, b.Branch))
	})
	return all, nil
}

func lineStatus(record line.Record, alive []string) LineStatus {
	status := LineStatus{Source: record.Source, Branch: record.Branch, Depth: record.Depth}
	for position, entry := range record.Entries {
		job := LineJob{JobID: entry.JobID, State: record.StateAt(position)}
		if job.State != line.Waiting {
			job.Parent, job.Commit = entry.Parent, entry.Commit
		}
		if slices.Contains(alive, entry.ID) {
			status.Jobs = append(status.Jobs, job)
		}
	}
	return status
}
