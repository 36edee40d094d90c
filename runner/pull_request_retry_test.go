package runner_test

import (
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// retried runs the job that `retry` makes of one with no feedback.
func (f forged) retried(earlier *proto.Result) *proto.Result {
	f.t.Helper()
	local, err := service.OpenLocal(f.config, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	again, err := request.Retry(f.t.Context(), local, request.Earlier{JobID: earlier.JobID}, "", f.Dir, request.Options{})
	if err != nil {
		f.t.Fatal(err)
	}
	return f.run(job{text: again.Text}, "")
}

func TestARetryFinishesAPullRequestWithNoModel(t *testing.T) {
	for name, stop := range map[string]func(forged, job) *proto.Result{
		"the forge refused it": func(f forged, j job) *proto.Result {
			f.failing(forgetest.Opens)
			defer f.failing(nil)
			return f.run(j, proto.ReasonForgeUnavailable)
		},
		"the push was refused": func(f forged, j job) *proto.Result {
			f.forge.Bare.Write("hooks/pre-receive", "#!/bin/sh\nexit 1\n")
			defer f.forge.Bare.Write("hooks/pre-receive", "#!/bin/sh\n")
			return f.run(j, proto.ReasonPushRejected)
		},
		"the process was killed before the push": func(f forged, j job) *proto.Result {
			f.struck(f.t.Context(), nil, runner.Request{Job: j.text}, fault.PullRequestRecorded, kill)
			return f.recovered()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newForged(t, config.ForgeGitHub, files{"check.sh": namedCheck})
			settings := filepath.Join(t.TempDir(), "gitconfig")
			f.Git("config", "--file", settings, "url."+f.forge.Bare.Dir+".insteadOf", f.forge.GitURL())
			t.Setenv("GIT_CONFIG_GLOBAL", settings)
			done := fields{"command": "sh check.sh", "junit_xml": "report.xml"}
			stopped := stop(f, f.proposal(fields{"cwd": nil, "repo": f.forge.GitURL(), "definition_of_done": done}, fix))
			contains(t, "the error", stopped.Error, "code-runner retry "+stopped.JobID)

			f.model.Close()
			f.wantProposed(f.retried(stopped))
			contains(t, "the body", f.onlyPull().Body, "Make the check pass", "adds small numbers")
			if stopped.SourceCommit != "" {
				contains(t, "the body", f.onlyPull().Body, "2 model calls")
			}
		})
	}
}
