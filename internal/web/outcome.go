package web

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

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
