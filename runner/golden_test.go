package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/golden"
)

// The job was killed once it had opened its pull request, and before it had set the commit's status.
func TestAStoredJobStillFinishesItsPullRequest(t *testing.T) {
	t.Parallel()
	description := string(golden.Read(t, "v2/pull-request/description.md"))
	for name, pulls := range map[string][]forgetest.Pull{
		"that is open":     {{Number: 1, Title: "Make add add", Body: description, Head: head, Base: "main", Draft: true}},
		"that is not open": nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newForged(t, config.ForgeGitHub, nil)
			f.forge.Bare.Git("fetch", golden.Path(t, "v2/pull-request/forge.bundle"), "+refs/heads/*:refs/heads/*")
			f.forge.Change(func(s *forgetest.State) { s.Pulls = pulls })
			entry := strings.ReplaceAll(string(golden.Read(t, "v2/pull-request/journal.json")), "/srv/repos/shop", f.Dir)
			f.runner() // which makes the state directory
			dir := filepath.Join(f.config.StateDir, "journal")
			err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "proposing.json"), []byte(entry), 0o600))
			if err != nil {
				t.Fatal(err)
			}

			result := f.recovered()
			f.wantProposed(result)
			pull := f.onlyPull()
			equal(t, "the pull request", [3]any{pull.Title, pull.Draft, pull.Body}, [3]any{"Make add add", true, description})
			equal(t, "the status", f.forge.State().Statuses[0].Description, "Passed its definition of done and 1 blind test")
			equal(t, "the spend", result.Usage.TotalTokens, int64(2200))
		})
	}
}
