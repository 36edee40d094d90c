package web

import (
	"net/http"
	"slices"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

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
