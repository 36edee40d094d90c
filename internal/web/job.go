package web

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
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

	CanCancel, IsCancelling, IsDismissed bool
	Settle                               string // the command that settles a stopped job

	*outcome // nil until it has ended
}

// outcome is what the page shows of a job that has ended.
type outcome struct {
	Result                    *proto.Result
	Task                      *service.Task // nil if the job was not kept
	Advice, Command           string
	CommitURL, PullURL        string
	ShowCommit                string // a command, where there is no page to link to
	Diff                      diff
	Transcript                conversation
	Artifacts                 []string
	PatchName, TranscriptName string
	SecretFiles               int
	CanRetry, IsSecretWork    bool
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
	plans := s.catalog.List()
	page := jobPage{
		frame: frame{Title: titleOf(job), Section: "jobs", AtRest: job.Result != nil},
		Job:   job, Badge: badgeOf(job), Spent: spentBy(job), Plan: planOf(job, plans), Later: laterTries(s.rowsOf(snapshot, plans), job.JobID),
		Alerts: s.alertsAbout(job, snapshot), Settle: s.options.Commands.Command("status"),
	}
	page.CanCancel = job.State == service.StateQueued || job.State == service.StateRunning
	page.IsCancelling = page.CanCancel && s.actions.hasCancelled(job)
	page.IsDismissed = s.dismissals()[jobMark(job)]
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
	for _, warning := range s.actions.warningsOf(job.JobID) {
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

// outcomeOf returns all that it could read, even with an error.
func (s *Server) outcomeOf(ctx context.Context, side service.Service, result *proto.Result) (*outcome, error) {
	shown, err := service.Show(ctx, side, result, true)
	o := &outcome{
		Result: shown.Result, Diff: readDiff(shown.Diff), Transcript: readConversation(shown.Transcript),
		Artifacts: openArtifacts(result), SecretFiles: len(shown.SecretArtifacts), IsSecretWork: result.Role == proto.RoleBlindTests,
		PatchName: service.NameOf(result, artifact.Patch), TranscriptName: service.NameOf(result, artifact.Transcript),
		CanRetry: mayRetry(result), Task: service.TaskOf(ctx, side, result),
	}
	o.Advice, o.Command = s.options.Commands.Next(result)
	switch {
	case isOnThisPage(o.Command):
		o.Command = ""
	case needsCheckout(o.Command) && filepath.IsAbs(result.Source):
		o.Command = "cd " + terminal.Quote(result.Source) + " && " + o.Command
	}
	s.addLinks(ctx, o)
	return o, err
}

func needsCheckout(command string) bool {
	return strings.HasPrefix(command, "code-runner apply ") || strings.HasPrefix(command, "git ")
}

// mayRetry is false for a job that was refused for a fault of its own, which a retry would only repeat.
func mayRetry(r *proto.Result) bool {
	c := r.CourseCorrection
	isAtFault := r.Status == proto.StatusPreflightFail && c != nil && c.RecommendedAction != proto.ActionRerouteOrAmend
	return !r.Role.Drafts() && (r.RetryOf != "" || r.JobArtifact != "" && !isAtFault)
}

// isOnThisPage reports whether a suggested command would only do what the page does.
func isOnThisPage(command string) bool {
	return slices.ContainsFunc([]string{"show", "logs", "retry"}, func(name string) bool { return strings.HasPrefix(command, "code-runner "+name+" ") }) ||
		strings.Contains(command, artifact.Correction.Suffix)
}

// openArtifacts lists the files that anybody may see. One of a kind that a later release made is not known to be among them.
func openArtifacts(result *proto.Result) []string {
	return slices.DeleteFunc(service.ArtifactNames(result), func(name string) bool {
		kind := artifact.Named(name)
		return kind.Secret || kind == artifact.Artifact{} || result.Role == proto.RoleBlindTests
	})
}

// artifact sends one file as plain text, whatever it holds.
func (s *Server) artifact(w http.ResponseWriter, r *http.Request) error {
	side, job, err := s.findJob(r)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	if job.Result == nil || !slices.Contains(openArtifacts(job.Result), name) {
		return &refusal{Status: http.StatusNotFound, Title: "The job has no such file to show",
			Advice: "Its page lists those that it has. Nothing of a blind test is ever shown here."}
	}
	data, err := side.Artifact(r.Context(), job.JobID, name)
	if err != nil {
		return &refusal{Status: http.StatusNotFound, Title: "The file cannot be read", Cause: err}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write(data) // the browser may have gone
	return nil
}
