package journal_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/dev/conformance"
	"github.com/coderunner/code-runner/internal/journal"
)

func TestAFileIsAJournal(t *testing.T) {
	dir := t.TempDir()
	conformance.Journal(t, func(t *testing.T, jobID string) conformance.JournalOpener {
		return func() (*conformance.OpenJournal, bool) {
			file, free := journal.TryOpen(dir, jobID)
			if !free {
				return nil, false
			}
			entry, err := file.Load()
			if err != nil {
				t.Fatal(err)
			}
			return &conformance.OpenJournal{Journal: file, Found: entry, Abandon: file.Close}, true
		}
	})
}
