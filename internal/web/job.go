package web

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

type jobPage struct {
	frame
	Alerts []alert
	Job    *service.JobStatus
	Badge  badge
	Spent  proto.Usage
	Plan   *execute.Recorded // the one that it belongs to, if any
	Later  []row             // the jobs that have taken its task up since
	Steps  []step

	CanCancel, IsDismissed bool
	Settle                 string // the command that settles a stopped job

	*outcome // nil until it has ended
}

// Ended is for the templates, which cannot ask whether an embedded pointer is nil.
func (p jobPage) Ended() bool { return p.outcome != nil }

// findJob returns the job that a request's path names, and the side that has it.
func (s *Server) findJob(r *http.Request) (service.Service, *service.JobStatus, error) {
	typed := r.PathValue("id")
	unknown := &refusal{Status: http.StatusNotFound, Title: "There is no job " + fit(140, typed),
		Advice: "It may be in another state directory or fleet, or have aged out of this one."}
	if service.CheckJobID(typed) != nil {
		return nil, nil, unknown
	}
	side, jobID, err := s.options.Board.Find(r.Context(), typed)
	var job *service.JobStatus
	if err == nil {
		job, err = side.Get(r.Context(), jobID)
	}
	switch {
	case errors.Is(err, service.ErrUnknownJob):
		return nil, nil, unknown
	case errors.Is(err, service.ErrAmbiguous):
		return nil, nil, &refusal{Status: http.StatusNotFound, Title: "That is not a whole id", Cause: err}
	case err != nil:
		return nil, nil, &refusal{Status: http.StatusServiceUnavailable, Title: "The job cannot be read now", Advice: "This page keeps trying.", Cause: err}
	}
	job.JobID = jobID
	return side, job, nil
}

func (s *Server) job(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	snapshot, err := s.options.Board.Snapshot(ctx, fleetWait)
	if err != nil {
		return err
	}
	side, job, err := s.findJob(r)
	if err != nil {
		return err
	}
	if job.Queue != "" && snapshot.Fault == nil {
		job.NoteLostWorker(snapshot.Workers)
	}
	plans := s.listPlans(ctx)
	dismissed := s.dismissals()
	page := jobPage{
		frame: frame{Title: titleOf(job), Section: "jobs", AtRest: job.Result != nil},
		Job:   job, Badge: badgeOf(job), Spent: spentBy(job), Plan: planOf(job, plans), Later: laterTries(rowsOf(snapshot, plans, dismissed), job.JobID),
		Alerts: s.alertsAbout(job, snapshot), Settle: s.options.Commands.Command("status"),
	}
	page.CanCancel = job.State == service.StateQueued || job.State == service.StateRunning
	page.IsDismissed = dismissed[jobMark(job)]
	events, eventsErr := side.Events(ctx, job.JobID)
	page.Steps = timeline(events)
	var outcomeErr error
	if job.Result != nil {
		page.outcome, outcomeErr = s.outcomeOf(ctx, side, job.Result)
	}
	if err := errors.Join(eventsErr, outcomeErr); err != nil {
		page.Alerts = append(page.Alerts, alert{"warn", "Part of this job cannot be read", text.Sentence(err.Error())})
	}
	return render(w, r, http.StatusOK, "job", page)
}

func (s *Server) alertsAbout(job *service.JobStatus, snapshot *service.Snapshot) (alerts []alert) {
	if job.Result == nil && job.Queue != "" && snapshot.Fault == nil && !service.IsServed(job.Queue, snapshot.Workers) {
		alerts = append(alerts, s.unserved(snapshot, job.Queue, ""))
	}
	for _, warning := range s.retries.warningsOf(job.JobID) {
		alerts = append(alerts, alert{"warn", "This retry began with a warning", text.Sentence(warning)})
	}
	return alerts
}

func planOf(job *service.JobStatus, plans []execute.Recorded) *execute.Recorded {
	for _, plan := range plans {
		mayHaveIt := plan.Running || plan.Changed.After(job.Began().Add(-time.Hour)) // a fleet's clock may be ahead
		if mayHaveIt && (slices.Contains(plan.FailedJobs, job.JobID) || plan.HasJob(job.TaskID, job.JobID)) {
			return &plan
		}
	}
	return nil
}

// laterTries returns the last few jobs that began after this one, and retry it or have the task that it failed at.
func laterTries(rows []row, jobID string) (later []row) {
	const most = 5
	at := slices.IndexFunc(rows, func(r row) bool { return r.Job.JobID == jobID })
	for _, r := range rows[:max(at, 0)] {
		retriesIt := r.Job.Result != nil && r.Job.Result.RetryOf == jobID
		hasItsTask := rows[at].Group == dealtWith && r.Job.TaskID != "" && r.task() == rows[at].task() && r.mayBeOn(rows[at].branch()) && !r.Job.Role.Drafts()
		if (retriesIt || hasItsTask) && len(later) < most {
			later = append(later, r)
		}
	}
	return later
}
