package journal_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/journal"
)

func load(t *testing.T, stored []byte) (*journal.Entry, error) {
	t.Helper()
	file, err := journal.Open(t.Context(), t.TempDir(), "job")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := os.WriteFile(file.Path(), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	return file.Load()
}

func TestAStoredEntryIsStillProposing(t *testing.T) {
	stored := golden.Read(t, "v2/pull-request/journal.json")
	entry, err := load(t, stored)
	if err != nil || entry.Phase() != journal.Proposing {
		t.Fatalf("got %+v, %v", entry, err)
	}
	golden.WantWhole(t, stored, entry)
}

// A damaged journal is set aside, which would lose a newer release's job.
func TestANewerEntryIsRefusedAndNotTakenForDamage(t *testing.T) {
	_, err := load(t, []byte(`{"version": 2, "attempt": "first"}`))
	if err == nil || errors.Is(err, journal.ErrDamaged) || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}
