package web

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/statedir"
)

// dismissedFolder, in the state directory, has an empty file for each failure that a person has
// dismissed. A name is for one run, so a job or a plan that fails again comes back.
const dismissedFolder = "dismissed"

// dismissals holds the names of those files.
type dismissals map[string]bool

// jobMark has a worker's job by how it stands, and not by its time, since the fleet's record and the worker's own have
// different ones. A fleet runs an id only once, but one that has stopped may be taken over and fail.
func jobMark(job *service.JobStatus) string {
	if job.Queue != "" || job.ByWorker {
		return statedir.Key(job.JobID, job.State, string(job.Reason))
	}
	return markOf(job.JobID, job.Began())
}

func planMark(plan *execute.Recorded) string { return markOf(plan.Key, plan.Changed) }

func markOf(id string, at time.Time) string {
	return statedir.Key(id, at.UTC().Format(time.RFC3339Nano))
}

func (s *Server) dismissals() dismissals {
	marks := dismissals{}
	files, _ := os.ReadDir(filepath.Join(s.options.Config.StateDir, dismissedFolder)) // there may be none yet
	for _, file := range files {
		marks[file.Name()] = true
	}
	return marks
}

func (s *Server) dismissJob(w http.ResponseWriter, r *http.Request) error {
	_, job, err := s.findJob(r)
	if err != nil {
		return err
	}
	return s.dismiss(w, r, jobMark(job), "/jobs/"+job.JobID)
}

func (s *Server) dismissPlan(w http.ResponseWriter, r *http.Request) error {
	plan, err := s.findPlan(r)
	if err != nil {
		return err
	}
	return s.dismiss(w, r, planMark(plan), "/plans/"+plan.Key)
}

// dismiss sets a mark and goes back to the overview, or takes it off again and goes back to its page.
func (s *Server) dismiss(w http.ResponseWriter, r *http.Request, mark, page string) error {
	if _, err := readText(w, r); err != nil {
		return err
	}
	file := filepath.Join(s.options.Config.StateDir, dismissedFolder, mark)
	var err error
	if r.PostForm.Has("undo") {
		err = os.RemoveAll(file)
	} else {
		err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
		page = "/"
	}
	if err != nil {
		return &refusal{Status: http.StatusInternalServerError, Title: "That could not be stored", Cause: err, Advice: "`code-runner doctor` checks the state directory."}
	}
	http.Redirect(w, r, page, http.StatusSeeOther)
	return nil
}
