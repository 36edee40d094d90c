package worktree

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
)

func TestAStoredSlotIsUsedAndANewerOneIsNot(t *testing.T) {
	const attributes = "e3b0c44298fc1c149afbf4c8"
	stored := golden.Read(t, "v2/slot.json")
	at := &slot{dir: t.TempDir()}
	trailer, err := hex.DecodeString("bc447596b7b821f1a86f6272678cdc92f9c7794b")
	err = errors.Join(err, os.Mkdir(at.files(), 0o700), os.MkdirAll(filepath.Dir(at.index()), 0o700),
		os.WriteFile(at.index(), trailer, 0o600), os.WriteFile(at.record(), stored, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	golden.WantWhole(t, stored, readSlot(at.dir, attributes))

	newer := bytes.Replace(stored, []byte(`"version":2`), []byte(`"version":3`), 1)
	if err := os.WriteFile(at.record(), newer, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := readSlot(at.dir, attributes); got.Commit != "" {
		t.Errorf("a newer slot was read as %+v", got)
	}
}
