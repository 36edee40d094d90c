package fleet_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/proto"
)

const (
	storedState = "v2/nats/messages/coderunner.state."
	storedLine  = "39414239e57d3b6cf24828a1"
)

// storedFleet returns a rig whose server has the stored streams and messages.
func storedFleet(t *testing.T) *Rig {
	r, ctx := NewRig(t), t.Context()
	var streams []jetstream.StreamConfig
	Check(t, json.Unmarshal(golden.Read(t, "v2/nats/streams.json"), &streams))
	for _, stream := range streams {
		Must(r.JetStream().CreateStream(ctx, stream))
	}
	Check(t, r.Client.SetUpQueues(ctx, fleet.DefaultQueue))
	for _, message := range Must(os.ReadDir(golden.Path(t, "v2/nats/messages"))) {
		Must(r.JetStream().Publish(ctx, message.Name(), golden.Read(t, "v2/nats/messages/"+message.Name())))
	}
	return r
}

func TestAStoredLineGivesItsVeryCommits(t *testing.T) {
	r, ctx := storedFleet(t), t.Context()
	lines := r.Client.Lines(ctx)
	record, _, err := lines.Read(ctx, storedLine)
	Check(t, err)
	golden.WantWhole(t, golden.Read(t, storedState+"line.record."+storedLine), record)

	r.Repo.Git("fetch", golden.Path(t, "v2/nats/line.bundle"), "main")
	objects := git.OpenObjects(filepath.Join(r.Repo.Dir, ".git"))
	for position, entry := range record.Entries {
		if state := record.StateAt(position); state != line.Passed {
			t.Errorf("job %s is %s", entry.JobID, state)
		}
		Check(t, objects.Unpack(entry.Commit, Must(lines.GetParcel(ctx, entry.Commit))))
	}
	if got := r.Repo.Git("diff", "--name-status", "--no-renames", record.Tip, record.Entries[1].Commit); got != "M\tREADME\nA\thead\nA\tnext\nD\told" {
		t.Errorf("the line changes:\n%s", got)
	}
}

func TestStoredEndingsStillGiveResults(t *testing.T) {
	r := storedFleet(t)
	for id, want := range map[string][]any{
		"head": {"task", proto.StatusCancelled, proto.ReasonCancelled, "1d0a35556e6e8a68fd3be9222b05439de3d2a033", "4b256443a123097979e05cfc05b0d3ac9f5e7490", true},
		"next": {"task", proto.StatusPass, proto.Reason(""), "aed91542ad97e49e736fc5b4903b289916a1bf13", "", true},
	} {
		Check(t, take(r, deliver(r, id), fleet.Ended).Publish(t.Context()))
		result := Must(r.Client.Result(t.Context(), id))
		got := []any{result.TaskID, result.Status, result.Reason, result.SourceCommit, result.RevertCommit, result.SourcePatchApplied}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("job %s (-want +got):\n%s", id, diff)
		}
	}
}

func TestStoredJobsAndWorkersKeepTheirFields(t *testing.T) {
	r := storedFleet(t)
	var stored struct {
		Entry  json.RawMessage `json:"entry"`
		NoRoom json.RawMessage `json:"no_room"`
		Worker json.RawMessage `json:"worker"`
	}
	Check(t, json.Unmarshal(golden.Read(t, storedState+"job.every-field"), &stored))
	claim := take(r, deliver(r, "every-field"), fleet.Owned)
	golden.WantWhole(t, stored.Entry, claim.Entry())
	golden.WantWhole(t, stored.NoRoom, claim.NoRoom())

	Check(t, json.Unmarshal(golden.Read(t, storedState+"worker.every-field"), &stored))
	golden.WantWhole(t, stored.Worker, Must(r.Client.Workers(t.Context()))[0])
}

func TestNewerLinesAndEndingsAreRefused(t *testing.T) {
	r, ctx := storedFleet(t), t.Context()
	newer := []byte(`{"version": 2, "entries": 5, "status": 5, "files": 5}`)
	Must(r.JetStream().Publish(ctx, "coderunner.state.line.record.newer", newer))
	_, _, err := r.Client.Lines(ctx).Read(ctx, "newer")
	WantError(t, err, "format 2")

	Must(r.JetStream().Publish(ctx, "coderunner.state.ended.newer", newer))
	claim := Must(r.Client.NewClaim())
	defer claim.Close()
	_, err = claim.Take(ctx, deliver(r, "newer").Ticket, "worker")
	WantError(t, err, "format 2")

	var parcel bytes.Buffer
	zip := gzip.NewWriter(&parcel)
	Must(zip.Write(newer))
	Check(t, zip.Close())
	WantError(t, git.OpenObjects(filepath.Join(r.Repo.Dir, ".git")).Unpack(r.Repo.Git("rev-parse", "HEAD"), parcel.Bytes()), "format 2")
}
