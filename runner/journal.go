package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// savePatience bounds the wait for a journal that is out of reach.
const savePatience = time.Minute

var errJournal = errors.New("cannot write the job's journal")

// save records next, with the result so far, and then makes it the job's entry.
func (j *job) save(ctx context.Context, next journal.Entry) error {
	// An entry must fit a NATS message, so it goes without the bulk.
	brief := *j.result
	brief.ChangedPaths, brief.PatchArtifact, brief.Answer, brief.Artifacts = few(brief.ChangedPaths), "", "", nil
	brief.RoundDetails = slices.Clone(brief.RoundDetails)
	for i := range brief.RoundDetails {
		round := &brief.RoundDetails[i]
		round.StdoutTail, round.StderrTail, round.FailingTests, round.ChangedPaths, round.DeniedPaths = "", "", nil, []string{}, []string{}
	}
	next.Version, next.Result = journal.Version, &brief

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), savePatience)
	defer cancel()
	switch err := j.journal.Save(ctx, next); {
	case err == nil:
		j.entry = next
		return nil
	case errors.Is(err, journal.ErrOwnershipLost), errors.Is(err, journal.ErrCancelled):
		return err
	default:
		return fmt.Errorf("%w: %w", errJournal, err)
	}
}

// resume takes up what an earlier delivery saved.
func (j *job) resume(entry *journal.Entry) {
	if entry == nil {
		return
	}
	j.entry, j.artifacts.resumed = *entry, true
	if entry.Result != nil {
		earlier := *entry.Result
		earlier.Worker, earlier.Timings, earlier.Artifacts = j.name, j.result.Timings, j.result.Artifacts
		j.result = &earlier
	}
	if entry.Candidate == "" && !j.request.Abandon {
		j.startOver()
	}
}

// startOver forgets all of an earlier delivery but what it spent.
func (j *job) startOver() {
	fresh := j.newResult()
	fresh.Usage, fresh.Timings, fresh.Branch = j.result.Usage, j.result.Timings, j.result.Branch
	fresh.SourceHeadBefore, fresh.SourceHeadAfter = j.origin, j.origin
	j.result = fresh
}

// localJournal is the journal of a job that runs without a fleet: a file that
// lasts until the job ends, beside a lock that lasts as long as its process.
type localJournal string

func (r *Runner) localJournal(jobID string) localJournal {
	return localJournal(filepath.Join(r.state, "journal", jobID+".json"))
}

func (path localJournal) lock() string { return string(path) + ".lock" }

func (path localJournal) Save(_ context.Context, e journal.Entry) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return statedir.WriteDurably(string(path), data)
}

// load returns nil if there is no entry.
func (path localJournal) load() (*journal.Entry, error) {
	data, err := os.ReadFile(string(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entry journal.Entry
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
	if err == nil && (entry.Version != journal.Version || entry.Result == nil) {
		err = fmt.Errorf("it has format %d, and this release reads format %d", entry.Version, journal.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal %s: %w", path, err)
	}
	return &entry, nil
}

func (j *job) openLocalJournal(ctx context.Context) error {
	journal := j.localJournal(j.spec.JobID)
	unlock, free := statedir.TryLock(journal.lock())
	if !free { // the folder is new, or the same job is running
		var err error
		if unlock, err = statedir.Lock(ctx, journal.lock()); err != nil {
			return err
		}
	}
	j.holdJournal(journal, unlock)
	entry, err := journal.load()
	j.resume(entry)
	return err
}

func (j *job) holdJournal(journal localJournal, unlock func()) {
	j.journal = journal
	j.cleanups = append(j.cleanups, func() {
		if j.stage == proto.StageDone {
			_ = os.Remove(string(journal))
		}
		_ = os.Remove(journal.lock())
		unlock()
	})
}

// Recover ends the jobs of processes that died while using this state directory
// without a fleet. A commit whose blind tests had passed stays, and any other is
// reverted. It returns their results, and an error for those it could not settle.
func (r *Runner) Recover(ctx context.Context) (results []*proto.Result, err error) {
	r.store.Sweep()
	entries, _ := os.ReadDir(filepath.Join(r.state, "journal"))
	for _, file := range entries {
		if jobID, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			result, jobErr := r.recoverJob(ctx, jobID)
			if result != nil {
				results = append(results, result)
			}
			err = errors.Join(err, jobErr)
		}
	}
	return results, err
}

func (r *Runner) recoverJob(ctx context.Context, jobID string) (*proto.Result, error) {
	journal := r.localJournal(jobID)
	unlock, dead := statedir.TryLock(journal.lock())
	if !dead {
		return nil, nil
	}
	entry, err := journal.load()
	if entry == nil {
		unlock()
		return nil, err
	}
	j := r.newJob(Request{JobID: jobID, Resume: entry, Abandon: true})
	defer j.close()
	j.holdJournal(journal, unlock)
	result, err := j.run(ctx)
	if err != nil {
		return nil, fmt.Errorf("job %s was interrupted: %w; if the source has gone for good, delete %s", jobID, err, journal)
	}
	return result, nil
}
