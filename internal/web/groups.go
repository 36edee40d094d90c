package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// group is a part of the overview. Each job is in one. Those with a Tile are counted at the top.
type group struct{ Name, Title, Tile string }

var (
	needsYou  = &group{"needs-you", "Needs you", "Needs you"}
	running   = &group{"running", "Running", "Running"}
	queued    = &group{"queued", "Queued", "Queued"}
	landed    = &group{"landed", "Landed", "Landed"}
	passed    = &group{"passed", "Passed, with nothing landed", "Passed"}
	dealtWith = &group{"dealt-with", "Failed, and dealt with since", ""}
	cancelled = &group{"cancelled", "Cancelled", ""}
	drafted   = &group{"drafted", "Wrote tests or a plan", ""}

	groups = []*group{needsYou, running, queued, landed, passed, dealtWith, cancelled, drafted}
)

// row is a job in a list.
type row struct {
	Job                        *service.JobStatus
	Group                      *group
	Repository, RepositoryName string
	Plan                       *execute.Recorded // set if it failed as one of that plan's tasks
	Unserved                   bool              // it waits in a queue that no worker serves
}

// rowsOf sorts a snapshot's jobs into groups. They stay in its order, the newest first.
func rowsOf(snapshot *service.Snapshot, plans []execute.Recorded, dismissed dismissals) []row {
	repositories := repositoriesOf(snapshot.Jobs)
	names := namesOf(slices.Collect(maps.Values(repositories)))
	planWith := plansByFailedJob(plans)
	later := laterJobs{retried: map[string]bool{}, tasks: make(map[taskKey][]string, len(snapshot.Jobs))}
	rows := make([]row, len(snapshot.Jobs))
	for i, job := range snapshot.Jobs {
		r := row{Job: job, Repository: repositories[job.Source], Plan: planWith[job.JobID], Group: groupOf(job)}
		r.RepositoryName = names[r.Repository]
		switch r.Group {
		case needsYou:
			isTakenUp := later.replace(r) || r.planHasMovedOn()
			if dismissed[jobMark(job)] || isTakenUp && !leftUnverified(job) {
				r.Group = dealtWith
			}
		case queued:
			r.Unserved = snapshot.Fault == nil && !service.IsServed(job.Queue, snapshot.Workers)
		}
		later.add(r)
		rows[i] = r
	}
	return rows
}

func plansByFailedJob(plans []execute.Recorded) map[string]*execute.Recorded {
	planWith := map[string]*execute.Recorded{}
	for i := range plans {
		for _, jobID := range plans[i].FailedJobs {
			planWith[jobID] = &plans[i]
		}
	}
	return planWith
}

// planHasMovedOn reports whether the job's task has since been answered, skipped or done. A plan that is invalid says nothing of that.
func (r row) planHasMovedOn() bool {
	return r.Plan != nil && r.Plan.Outcome != "" && r.Plan.Outcome != execute.WrongPlan && !slices.Contains(r.Plan.Failed, r.Job.TaskID)
}

// namesOf shows each repository by its name alone, unless another has the same.
func namesOf(repositories []string) map[string]string {
	repositories = text.Unique(repositories)
	sharing := map[string]int{}
	for _, repository := range repositories {
		sharing[repoName(repository)]++
	}
	names := map[string]string{}
	for _, repository := range repositories {
		names[repository] = repoName(repository)
		if sharing[repoName(repository)] > 1 {
			names[repository] = repository
		}
	}
	return names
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

func groupOf(job *service.JobStatus) *group {
	switch {
	case job.State == service.StateRunning:
		return running
	case job.State == service.StateQueued:
		return queued
	case hasLanded(job):
		return landed
	case job.Status == proto.StatusPass && job.Role.Drafts():
		return drafted
	case job.Status == proto.StatusPass:
		return passed
	case job.Status == proto.StatusCancelled:
		return cancelled
	}
	return needsYou
}

func hasLanded(job *service.JobStatus) bool {
	return job.Status == proto.StatusPass && job.Result.SourceCommit != "" && !job.Result.SourceRollbackApplied
}

// leftUnverified reports whether a job's commit may be on its branch without having passed.
func leftUnverified(job *service.JobStatus) bool {
	return job.Reason == proto.ReasonRevertFailed || job.Unverified.Commit != ""
}

// IsUrgent puts a row above all else that needs a person, plans included.
func (r row) IsUrgent() bool { return r.Group == needsYou && leftUnverified(r.Job) }
