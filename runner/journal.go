package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

// saveTimeout bounds the wait for a journal that is out of reach.
const saveTimeout = time.Minute

var errJournal = errors.New("cannot write the job's journal")

// recorder writes a job's journal, and knows what it holds.
type recorder struct {
	journal journal.Journal
	last    journal.Entry
}

func (r *recorder) save(ctx context.Context, entry journal.Entry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	err := r.journal.Save(ctx, entry)
	switch {
	case err == nil:
		r.last = entry
		return nil
	case errors.Is(err, journal.ErrOwnershipLost), errors.Is(err, journal.ErrCancelled):
		return err
	}
	return fmt.Errorf("%w: %w", errJournal, err)
}

// note is save for an entry that no step depends on, so that an outage does not hold the job up.
func (r *recorder) note(ctx context.Context, entry journal.Entry) error {
	noter, ok := r.journal.(journal.Noter)
	if !ok {
		return r.save(ctx, entry)
	}
	if err := noter.Note(ctx, entry); err != nil {
		return err
	}
	r.last = entry
	return nil
}

// entry is an admitted job's history, as far as another process would need it.
func (e *execution) entry(h history) journal.Entry {
	c, l := h.contract, h.outcome.Landing
	entry := journal.Entry{
		Version:   journal.Version,
		Candidate: l.Candidate.Commit, Landed: l.Candidate.Landed, Verdict: l.Verdict, Tested: l.Tested, Attempt: h.attempt, Flaky: h.outcome.Flaky,
		Cwd: c.Location.Cwd, Repo: c.Location.Repo, Branch: c.Start.Target, BranchExisted: h.branchExisted(),
		Hinted: h.hinted, AssumesCI: c.AssumesCI, Result: brief(e.report(h)),
	}
	if record := h.outcome.Offer.Record; record != nil {
		entry.PullRequest, entry.Verdict = record, journal.Passed
		entry.Candidate, entry.Tested, entry.Landed = "", "", false
	}
	if dir := e.artifacts.Dir(); dir != e.runner.resultsDir(e.spec.JobID) {
		entry.OutputDir = dir
	}
	return entry
}

// saveSpend lets the next delivery count what this one has spent. It may fail, as
// the save before a push will meet any fault again.
func (e *execution) saveSpend(ctx context.Context, c *contract.Contract) {
	entry := e.journal.last
	if c == nil || e.progress.Spent().Calls == 0 || entry.Result != nil && entry.Result.Usage == e.progress.Spent() {
		return
	}
	if entry.Result == nil {
		entry = e.entry(history{contract: c})
	}
	result := *entry.Result
	result.Usage = e.progress.Spent()
	entry.Result = &result
	_ = e.journal.note(ctx, entry)
}

// brief strips a result of its bulk, since an entry must fit a NATS message.
func brief(r *proto.Result) *proto.Result {
	r.ChangedPaths = few(r.ChangedPaths)
	r.Answer = ""
	r.RoundDetails = slices.Clone(r.RoundDetails)
	for i, round := range r.RoundDetails {
		r.RoundDetails[i] = proto.Round{
			Round: round.Round, Status: round.Status, DoDPassed: round.DoDPassed, Score: round.Score, ExitCode: round.ExitCode,
			Strategy: round.Strategy, Backend: round.Backend, ChangedPaths: []string{}, DeniedPaths: []string{},
		}
	}
	return r
}
