package contract

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAPatchFileIsReadByItsByteOrderMark(t *testing.T) {
	const patch = "--- a/x\r\n+++ b/x\r\n@@ -0,0 +1 @@\r\n+é\r\n"
	redirected, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(patch) // as by > in Windows PowerShell
	if err != nil {
		t.Fatal(err)
	}
	const ofOtherBytes = "--- a/x\n+\xe9\x00\n+\ufeff\n"
	for saved, want := range map[string]string{redirected: patch, "\ufeff" + patch: patch, ofOtherBytes: ofOtherBytes, "\ufeff" + ofOtherBytes: ofOtherBytes} {
		path := filepath.Join(t.TempDir(), "fix.patch")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPatchFile(path, maxPatchBytes); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
