package journal_test

import (
	"os"
	"testing"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

func TestAJournalWhoseFolderIsDeletedIsSavedAndStaysTaken(t *testing.T) {
	dir := t.TempDir()
	file, _ := journal.TryOpen(dir, "j")
	defer file.Close()
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if err := file.Save(t.Context(), journal.Entry{Version: journal.Version, Result: &proto.Result{}}); err != nil {
		t.Fatal(err)
	}
	if journal.Peek(dir, "j") == nil {
		t.Error("the entry cannot be read")
	}
	if _, free := journal.TryOpen(dir, "j"); free {
		t.Error("another process could take the journal of a live job")
	}
}
