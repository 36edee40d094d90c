package proto_test

import (
	"encoding/json"
	"path"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

func TestAVersion1JobStillLoads(t *testing.T) {
	for _, name := range []string{"job.yaml", "job.json"} {
		f := jobfile.Read(golden.Read(t, "v1/"+name))
		if f.Errors != nil || f.Warnings != nil {
			t.Errorf("%s: %v %q", name, f.Errors, f.Warnings)
		}
		golden.WantWhole(t, golden.Read(t, "v1/job.json"), f.Job)
	}
}

func TestStoredOutcomesStillLoad(t *testing.T) {
	for name, into := range map[string]any{
		"v1/result": new(proto.Result), "v1/event": new(proto.Event), "v1/correction": new(proto.CourseCorrection),
		"v2/result": new(proto.Result), "v2/event": new(proto.Event),
	} {
		stored := golden.Read(t, name+".json")
		if err := json.Unmarshal(stored, into); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		golden.WantWhole(t, stored, into)
		if err := validate(t, path.Base(name), json.RawMessage(stored)); err != nil {
			t.Errorf("%s no longer fits its schema: %v", name, err)
		}
	}
}
