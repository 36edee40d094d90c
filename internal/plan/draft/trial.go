package draft

import (
	"context"
	"encoding/json"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// PassesNow reports whether a command is seen to pass on the branch as it is. With no sandbox, it is not tried.
func (r Request) PassesNow(ctx context.Context, command string) bool {
	if command == "" || r.Run.Config.Sandbox.Mode == config.ModeNone {
		return false
	}
	job, _ := json.Marshal(proto.Job{ // a Job always encodes
		TaskID: "trial", Prompt: "Trial", Cwd: r.Task.Cwd, Branch: r.Task.Branch, Edits: proto.EditsNone,
		DefinitionOfDone: &proto.Check{Command: command}, Format: proto.NoCommand, RegressionCheck: &proto.RegressionCheck{Off: true},
	})
	run := r.Run.Local.Check(ctx, service.Job{Text: job}, nil).Baseline
	return run != nil && run.Passed
}
