package worker

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/proto"
)

func TestADomainReachesTheHubThroughALeafNode(t *testing.T) {
	for name, own := range map[string]string{"a leaf with JetStream": "jetstream { domain: leaf }", "a leaf without": ""} {
		t.Run(name, func(t *testing.T) {
			r, ctx := RigWithoutServer(t), t.Context()
			hub := StartOutside(t, TempFile(t, []byte("server_name: hub\njetstream { domain: hub }\nleafnodes { listen: \"127.0.0.1:-1\" }")))
			port := Must(hub.Varz(nil)).LeafNode.Port
			leaf := StartOutside(t, TempFile(t, fmt.Appendf(nil, "server_name: leaf\n%s\nleafnodes { remotes: [{url: \"nats://127.0.0.1:%d\"}] }", own, port)))
			atHub := r.Connect(r.Config, hub.ClientURL())
			r.Config.Fleet.NATS.Domain = "hub"
			r.URL = leaf.ClientURL()
			r.Client = r.Connect(r.Config, r.URL)

			startWorker(r, 1)
			r.Script("a", nil)
			r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_tests": []string{"test -s a"}}))
			result := r.Expect("a", proto.StatusPass)
			if patch := Must(r.Client.Artifact(ctx, result, "task.patch")); !strings.Contains(string(patch), "+text") {
				t.Errorf("the patch is %q", patch)
			}
			Check(t, r.Client.Cancel(ctx, "b"))
			r.Enqueue("", r.JobText("b", nil))
			r.Expect("b", proto.StatusCancelled)
			Eventually(t, "the hub's queue to empty", func() bool {
				queues := Must(atHub.Status(ctx)).Queues
				return len(queues) == 0 || queues[0].Waiting+queues[0].Running == 0
			})
			if status := Must(atHub.Status(ctx)); len(status.Workers) != 1 || len(status.Jobs) != 2 {
				t.Errorf("the hub has %+v", status)
			}

			r.Config.Fleet.NATS.Domain = "misspelt"
			_, err := r.Connect(r.Config, r.URL).Probe(ctx)
			WantError(t, err, "fleet.nats.domain")
		})
	}
}
