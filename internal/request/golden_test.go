package request

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// recordedSteps gives each step the result that is on record, whatever today's release would make its job.
type recordedSteps struct{ *Execution }

func (s recordedSteps) Job(ctx context.Context, name string, _ proto.Job) (*proto.Result, error) {
	return service.Ended(ctx, s.Jobs, s.record.Steps[name].JobID)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKilledRequestStillHasItsTests(t *testing.T) {
	cfg := config.Default()
	cfg.StateDir = t.TempDir()
	jobs, err := service.OpenLocal(cfg, nil)
	check(t, err)
	check(t, os.CopyFS(cfg.StateDir, os.DirFS(golden.Path(t, "v2/do"))))
	asked := Request{Task: proto.Job{Cwd: "/srv/repos/shop", TaskID: "add-2-3-gives-21a750"}}
	execution, err := asked.Begin(cfg.StateDir, jobs)
	check(t, err)
	defer execution.Close()
	golden.WantWhole(t, golden.Read(t, "v2/do/requests/"+filepath.Base(execution.file)), execution.record)

	killed, err := jobs.Get(t.Context(), execution.record.Steps["change"].JobID)
	check(t, err)
	if killed.State != service.StateStopped {
		t.Errorf("the killed job is %s", killed.State)
	}

	// The tests that were paid for give the contract that the killed job had.
	stored := golden.Read(t, "v2/do/jobs/"+killed.JobID+"/"+killed.TaskID+".blind-job.json")
	kept := jobfile.Read(stored)
	if kept.Errors != nil || kept.Warnings != nil || kept.Job.NewTests == "" || kept.Job.BlindTests[0].Hint != "Try other operands." {
		t.Fatalf("the kept job is %+v", kept)
	}
	draft, err := drafting.Write(t.Context(), recordedSteps{execution}, asked.Task, drafting.Options{})
	check(t, err)
	text, err := json.Marshal(draft.Job)
	check(t, err)
	tests := func(j proto.Job) []any { return []any{j.NewTests, j.DefinitionOfDone, j.BlindTests} }
	if diff := cmp.Diff(tests(kept.Job), tests(jobfile.Read(text).Job)); diff != "" {
		t.Errorf("the contract differs (-kept +drafted):\n%s", diff)
	}
}

func TestANewerRecordIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record.json")
	check(t, os.WriteFile(file, []byte(`{"version": 2, "steps": []}`), 0o600))
	_, err := readRecord(file)
	if err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}
