package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// group is a part of the overview. Each job is in one.
type group struct{ Name, Title string }

var (
	needsYou  = &group{"needs-you", "Needs you"}
	running   = &group{"running", "Running"}
	queued    = &group{"queued", "Queued"}
	landed    = &group{"landed", "Landed"}
	passed    = &group{"passed", "Passed, with nothing landed"}
	retried   = &group{"retried", "Failed, and tried again since"}
	cancelled = &group{"cancelled", "Cancelled"}

	groups = []*group{needsYou, running, queued, landed, passed, retried, cancelled}
)

// row is a job in a list.
type row struct {
	Job        *service.JobStatus
	Group      *group
	Repository string
	Unserved   bool // it waits in a queue that no worker serves
}

// rowsOf sorts a snapshot's jobs into groups. They stay in its order, the newest first.
func rowsOf(snapshot *service.Snapshot) []row {
	repositories := repositoriesOf(snapshot.Jobs)
	later := laterJobs{retried: map[string]bool{}, tasks: make(map[taskKey][]string, len(snapshot.Jobs))}
	rows := make([]row, len(snapshot.Jobs))
	for i, job := range snapshot.Jobs {
		r := row{Job: job, Repository: repositories[job.Source]}
		r.Group = groupOf(job, later.replace(r))
		r.Unserved = job.State == service.StateQueued && snapshot.Fault == nil && !service.IsServed(job.Queue, snapshot.Workers)
		later.add(r)
		rows[i] = r
	}
	return rows
}

// repositoriesOf maps each job's source to its repository. A job that has not opened that yet names only a folder in it.
func repositoriesOf(jobs []*service.JobStatus) map[string]string {
	repositories := map[string]string{}
	var opened []string
	for _, job := range jobs {
		if job.Result != nil && job.Result.Branch != "" && repositories[job.Source] == "" {
			repositories[job.Source] = job.Source
			opened = append(opened, job.Source)
		}
	}
	slices.SortFunc(opened, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, job := range jobs {
		if _, known := repositories[job.Source]; known {
			continue
		}
		repositories[job.Source] = job.Source
		at := slices.IndexFunc(opened, func(root string) bool { return root != "" && hostpath.Within(job.Source, root) })
		if at >= 0 {
			repositories[job.Source] = opened[at]
		}
	}
	return repositories
}

// laterJobs tells whether a failure has been taken up, by a retry or by another job for the same task.
type laterJobs struct {
	retried map[string]bool
	tasks   map[taskKey][]string // the branches on which each was tried
}

// taskKey has the title too, since the tasks of any two plans may both be called 1.
type taskKey struct{ repository, id, title string }

func (r row) task() taskKey { return taskKey{r.Repository, r.Job.TaskID, r.Job.Title} }

// add passes over a job that did no work on its task: it was cancelled, or only wrote tests or a plan.
func (l laterJobs) add(r row) {
	job := r.Job
	if job.Status == proto.StatusCancelled || job.Role.Drafts() {
		return
	}
	if job.Result != nil {
		l.retried[job.Result.RetryOf] = true
	}
	if branches := l.tasks[r.task()]; job.TaskID != "" && !slices.Contains(branches, r.branch()) {
		l.tasks[r.task()] = append(branches, r.branch())
	}
}

func (l laterJobs) replace(r row) bool {
	return l.retried[r.Job.JobID] || slices.ContainsFunc(l.tasks[r.task()], r.mayBeOn)
}

// branch is empty until the job has ended, and if it never came to one.
func (r row) branch() string {
	if r.Job.Result == nil {
		return ""
	}
	return r.Job.Result.Branch
}

func (r row) mayBeOn(branch string) bool {
	return branch == "" || r.branch() == "" || branch == r.branch()
}

func groupOf(job *service.JobStatus, isReplaced bool) *group {
	switch {
	case job.State == service.StateRunning:
		return running
	case job.State == service.StateQueued:
		return queued
	case hasLanded(job):
		return landed
	case job.Status == proto.StatusPass:
		return passed
	case job.Status == proto.StatusCancelled:
		return cancelled
	case isReplaced && !leftUnverified(job):
		return retried
	}
	return needsYou
}

func hasLanded(job *service.JobStatus) bool {
	return job.Status == proto.StatusPass && job.Result.SourceCommit != "" && !job.Result.SourceRollbackApplied
}

// leftUnverified reports whether a job's commit is on its branch without having passed.
func leftUnverified(job *service.JobStatus) bool { return job.Reason == proto.ReasonRevertFailed }

func badgeOf(job *service.JobStatus) badge {
	switch {
	case job.State == service.StateRunning:
		return badge{"busy", "Running"}
	case job.State == service.StateQueued:
		return badge{"idle", "Queued"}
	case job.State == service.StateStopped:
		return badge{"warn", "Stopped"}
	case job.Status == proto.StatusPass && job.Result.NotProved:
		return badge{"warn", "Not proved"}
	case job.Status == proto.StatusPass && job.Result.PullRequest != nil:
		return badge{"good", "Pull request"}
	case hasLanded(job):
		return badge{"good", "Landed"}
	case job.Status == proto.StatusPass:
		return badge{"good", "Passed"}
	case job.Status == proto.StatusCancelled:
		return badge{"idle", "Cancelled"}
	case job.Status == proto.StatusPreflightFail:
		return badge{"bad", "Refused"}
	case job.Status == proto.StatusError:
		return badge{"bad", "Error"}
	case job.Result.SourceRollbackApplied:
		return badge{"bad", "Reverted"}
	}
	return badge{"bad", "Failed"}
}

// titleOf is never empty, though a job that could not be read has no title and no task.
func titleOf(job *service.JobStatus) string {
	return cmp.Or(fit(200, job.Title), fit(200, job.TaskID), job.JobID)
}

// doing is a running job's last event, or "".
func doing(job *service.JobStatus) string {
	switch e := job.LastEvent; {
	case e == nil:
		return ""
	case e.Round > 0:
		return fmt.Sprintf("Round %d: %s", e.Round, fit(200, e.Message))
	default:
		return fit(200, e.Message)
	}
}

// spentBy is what a job has cost, so far if it is running.
func spentBy(job *service.JobStatus) proto.Usage {
	if job.State != service.StateEnded && job.LastEvent != nil {
		return job.LastEvent.Usage
	}
	return job.Usage
}

// Badge, Title and Spent are for the templates.

func (r row) Badge() badge       { return badgeOf(r.Job) }
func (r row) Title() string      { return titleOf(r.Job) }
func (r row) Spent() proto.Usage { return spentBy(r.Job) }
