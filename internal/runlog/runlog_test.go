package runlog_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/proto"
)

func TestAStoredLogStillLoads(t *testing.T) {
	const folder = "v2/do/results/j-270101-010514-4etqqgdqu3"
	log, err := runlog.Read(golden.Path(t, folder))
	if err != nil {
		t.Fatal(err)
	}
	lines := bytes.Split(bytes.TrimSpace(golden.Read(t, folder+"/.run.jsonl")), []byte("\n"))
	if log.Running || log.Role != proto.RoleTests || log.Title != "add(2, 3) gives -1" || len(log.Events) != len(lines)-1 {
		t.Fatalf("got %+v", log)
	}
	golden.WantWhole(t, lines[0], log.Header)
	for i, event := range log.Events {
		golden.WantWhole(t, lines[i+1], event)
	}
}

func readText(t *testing.T, text string) (runlog.Log, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".run.jsonl"), []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return runlog.Read(dir)
}

func TestAWorkersLogSaysSo(t *testing.T) {
	log, err := readText(t, `{"version": 1, "fleet": true, "source": "/src/app"}`)
	if err != nil || !log.Fleet || log.Source != "/src/app" {
		t.Errorf("got %+v, %v", log, err)
	}
}

func TestANewerLogIsRefused(t *testing.T) {
	_, err := readText(t, `{"version": 2, "started": 5}`)
	if err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}
