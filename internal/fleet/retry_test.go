package fleet

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

func TestTheErrorCodesAreTheServers(t *testing.T) {
	for ours, theirs := range map[jetstream.ErrorCode]server.ErrorIdentifier{
		codeStorageExceeded:     server.JSStorageResourcesExceededErr,
		codeReplicasUnsupported: server.JSStreamReplicasNotSupportedErr,
		codeStoreFailed:         server.JSStreamStoreFailedF,
	} {
		if ours != jetstream.ErrorCode(theirs) {
			t.Errorf("the code %d is the server's %d", ours, theirs)
		}
	}
}
