package fleet_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/proto"
)

func TestArtifactsWaitOutAnOutage(t *testing.T) {
	testenv.Slow(t)
	r := RigWithoutServer(t)
	server := Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil))
	defer func() { server.Close() }()
	r.Client = r.Connect(r.Config, "")
	Check(t, r.Client.SetUpQueues(t.Context()))
	server.Close()

	result := &proto.Result{JobID: "a", Worker: "w", Artifacts: map[string]string{"task.patch": TempFile(t, []byte("+text"))}}
	warnings := make(chan []string, 1)
	go func() { warnings <- r.Client.Upload(t.Context(), result) }()
	time.Sleep(fleet.TryTimeout + time.Second)
	server = Must(embedded.Start(r.Config.StateDir, strings.TrimPrefix(server.URL(), "nats://"), nil))
	if got := Receive(t, "the upload", warnings); len(got) > 0 || string(Must(r.Client.Artifact(t.Context(), result, "task.patch"))) != "+text" {
		t.Errorf("the patch was not stored: %q", got)
	}
}
