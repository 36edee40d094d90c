package fleet_test

import (
	"testing"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
)

func TestAMessageOfADeletedStreamAcknowledgesNoOther(t *testing.T) {
	r := NewRig(t)
	old := deliver(r, "old")
	Check(t, r.JetStream().DeleteStream(t.Context(), "CODERUNNER_TASKS"))
	if other := deliver(r, "other"); other.Ticket.Seq != old.Ticket.Seq {
		t.Fatalf("the messages have the numbers %d and %d", old.Ticket.Seq, other.Ticket.Seq)
	}
	old.Acknowledge(t.Context())
	if r.Queued() != 1 {
		t.Error("the other job has left its queue")
	}
}
