package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/request"
)

// textField is the name of each form's one field of free text.
const textField = "text"

// readText reads a form, and returns its free text.
func readText(w http.ResponseWriter, r *http.Request) (string, error) {
	r.Body = http.MaxBytesReader(w, r.Body, 4*request.MaxTextBytes) // a form spells a byte in up to three
	err := r.ParseForm()
	typed := strings.TrimSpace(strings.ReplaceAll(r.PostForm.Get(textField), "\r\n", "\n"))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong || len(typed) > request.MaxTextBytes {
		return "", &refusal{Status: http.StatusRequestEntityTooLarge, Title: fmt.Sprintf("The text is over %d KiB", request.MaxTextBytes>>10),
			Advice: "Keep what matters, or commit the rest and name its file."}
	}
	if err != nil {
		return "", &refusal{Status: http.StatusBadRequest, Title: "The form cannot be read", Cause: err}
	}
	return typed, nil
}

func (s *Server) cancel(w http.ResponseWriter, r *http.Request) error {
	side, job, err := s.findJob(r)
	if err != nil {
		return err
	}
	if _, err := side.Cancel(r.Context(), job.JobID); err != nil {
		return &refusal{Status: http.StatusConflict, Title: "The job was not cancelled", Cause: err}
	}
	http.Redirect(w, r, "/jobs/"+job.JobID, http.StatusSeeOther)
	return nil
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) error {
	typed, err := readText(w, r)
	if err != nil {
		return err
	}
	recorded, err := s.findPlan(r)
	if err != nil {
		return err
	}
	if err := s.takeAnswer(r.Context(), recorded, r.PostForm.Get("question"), r.PostForm.Get("choice"), typed); err != nil {
		return &refusal{Status: http.StatusConflict, Title: "The answer was not taken", Cause: err}
	}
	http.Redirect(w, r, "/plans/"+recorded.Key, http.StatusSeeOther)
	return nil
}

// takeAnswer is given the button that was pressed, which is "" for a blocker, and what was typed beside it.
func (s *Server) takeAnswer(ctx context.Context, recorded *execute.Recorded, question, choice, typed string) error {
	switch {
	case typed == "":
	case choice == "":
		choice = typed
	case choice == execute.Retry:
		choice = execute.Note + typed
	default:
		return errors.New("only a retry tells the model your note: retry, or delete the note")
	}
	p, err := loadPlan(ctx, recorded)
	if err != nil {
		return err
	}
	return recorded.Answer(ctx, p, s.options.Config, question, choice)
}
