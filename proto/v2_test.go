package proto_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

func TestVersion2JobsStillLoad(t *testing.T) {
	for _, name := range []string{"job.json", "job-off.json", "job-plan.json"} {
		stored := golden.Read(t, "v2/"+name)
		f := jobfile.Read(stored)
		if f.Errors != nil || f.Warnings != nil {
			t.Errorf("%s: %v %q", name, f.Errors, f.Warnings)
		}
		golden.WantWhole(t, stored, struct {
			proto.Job
			Version int `json:"schema_version"`
		}{f.Job, f.Job.RequiredVersion()})
	}
}
