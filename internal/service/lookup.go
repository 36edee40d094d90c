package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/jobid"
	"github.com/coderunner/code-runner/internal/runlog"
)

// mostCandidates is how many ids the error for an ambiguous one lists.
const mostCandidates = 10

// ErrAmbiguous means that a shortened id fits several jobs.
var ErrAmbiguous = errors.New("could be more than one job")

// Lookup finds a job by its id or a short form of it. One of the sides may be nil.
type Lookup struct {
	Local *Local
	Fleet *Fleet
}

// Find returns the side that has the job, and its whole id. An exact id always wins.
func (l Lookup) Find(ctx context.Context, typed string) (Service, string, error) {
	if err := fleet.CheckJobID(typed); err != nil {
		return nil, "", err
	}
	side, notExact := l.exact(ctx, typed)
	if side != nil {
		return side, typed, nil
	}
	unsure := fleet.IsDenied(notExact)
	if !unsure && !errors.Is(notExact, ErrUnknownJob) {
		return nil, "", notExact
	}
	ids := l.ids(ctx)
	if unsure { // this user may not look in the queues, where a job of just this id may wait
		ids = slices.DeleteFunc(ids, func(id string) bool { return !jobid.IsGenerated(id) })
	}
	found := jobid.Matching(typed, ids)
	switch {
	case len(found) == 0 && unsure:
		return l.Fleet, typed, nil
	case len(found) == 0:
		return nil, "", notExact
	case len(found) > 1:
		return nil, "", ambiguous(typed, found)
	case jobid.CutsNumber(typed, found[0]):
		return nil, "", fmt.Errorf("%w as %s: if you mean %s, type all of it", ErrUnknownJob, typed, found[0])
	}
	side, err := l.exact(ctx, found[0])
	return side, found[0], err
}

// exact returns the side that has a job of just this id, or else why none does.
func (l Lookup) exact(ctx context.Context, jobID string) (Service, error) {
	here := l.Local != nil && l.Local.status(jobID) != nil
	var err error
	if l.Fleet != nil {
		err = l.Fleet.finder.Knows(ctx, jobID)
	}
	onFleet := l.Fleet != nil && err == nil
	switch {
	case here && (!onFleet || l.ranHereSince(ctx, jobID)):
		return l.Local, nil
	case onFleet:
		return l.Fleet, nil
	case err != nil:
		return nil, err
	}
	return nil, l.Local.unknown(jobID)
}

// ranHereSince reports whether an id that the fleet has was used again here, with no worker.
func (l Lookup) ranHereSince(ctx context.Context, jobID string) bool {
	log, err := runlog.Peek(l.Local.folder(jobID))
	if err != nil || log.Fleet {
		return false
	}
	job, err := l.Fleet.Get(ctx, jobID)
	return err == nil && log.Started.After(job.Queued)
}

// ids lists the jobs of both sides, as far as they can be read.
func (l Lookup) ids(ctx context.Context) []string {
	var here, there []string
	if l.Local != nil {
		here, _ = l.Local.ids()
	}
	if l.Fleet != nil {
		there = l.Fleet.finder.JobIDs(ctx)
	}
	return slices.Concat(here, there)
}

func ambiguous(typed string, ids []string) error {
	list := strings.Join(ids[max(0, len(ids)-mostCandidates):], "\n  ")
	if len(ids) > mostCandidates {
		list += fmt.Sprintf("\n  and %d more", len(ids)-mostCandidates)
	}
	return fmt.Errorf("%s %w: type more of the id\n  %s", typed, ErrAmbiguous, list)
}

// Own returns the job that typed names, if no fleet can have a say in that: the job has
// a generated id, whole or as its random part, and ran here with no worker.
func (l *Local) Own(typed string) (jobID string, ok bool) {
	ids, _ := l.ids()
	found := jobid.Matching(typed, ids)
	if len(found) != 1 || !jobid.IsGenerated(found[0]) {
		return "", false
	}
	jobID = found[0]
	log, err := runlog.Peek(l.folder(jobID))
	whole := typed == jobID || typed == jobid.Short(jobID)
	return jobID, whole && err == nil && !log.Fleet
}
