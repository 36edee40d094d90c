package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/retry"
)

// standingBy returns the process that waits for the session's next command, and leaves it waiting.
func standingBy(t *testing.T, session *Session) *firstProcess {
	t.Helper()
	first := <-session.standby.next
	session.standby.next <- first
	if first == nil {
		t.Fatal("no sandbox stands by")
	}
	return first
}

// awaitBase waits for /var/tmp, which is the last of a base's mounts.
func awaitBase(t *testing.T, first *firstProcess) {
	t.Helper()
	mounts := fmt.Sprintf("/proc/%d/mountinfo", first.process.Process.Pid)
	must(t, retry.Policy{First: time.Millisecond, Within: time.Minute}.Do(t.Context(), func() error {
		if !strings.Contains(readText(mounts), "/root/var/tmp ") {
			return errors.New("the base was not built")
		}
		return nil
	}))
}

func hasServed(first *firstProcess) bool {
	<-first.ended
	return first.process.ProcessState.Success()
}

func TestACommandTakesTheSandboxThatStandsBy(t *testing.T) {
	session := open(t, config.Sandbox{})
	for _, keep := range []Keep{KeepCaches, KeepNothing, KeepNothing} {
		first := standingBy(t, session)
		expect(t, session, Command{Script: "ls /tmp/left ~/left 2>/dev/null; touch /tmp/left ~/left", Keep: keep}, "")
		if !hasServed(first) {
			t.Fatalf("a command with Keep %d built a sandbox of its own", keep)
		}
	}
	unused := standingBy(t, session)
	session.standby.Close()
	if unused.process.ProcessState == nil {
		t.Error("a sandbox outlived its Standby")
	}
}

func TestASandboxThatStoodByShowsNoMoreThanANewOne(t *testing.T) {
	shown, granted := tempDir(t), tree(t, map[string]string{"file": "granted"})
	private := filepath.Join(shown, "private")
	session := openIn(t, newBox(t, config.Sandbox{ReadPaths: []string{shown}}, private), SessionSpec{})
	read := "cat " + granted + "/file " + private + "/file 2>/dev/null; true"

	expect(t, session, Command{Script: read, ReadPaths: []string{granted}}, "granted")
	expect(t, session, Command{Script: read}, "")

	awaitBase(t, standingBy(t, session))
	write(t, filepath.Join(private, "file"), "made after the sandbox was begun")
	expect(t, session, Command{Script: read}, "")

	expect(t, session, Command{Script: "true", Network: true}, "")
	online := standingBy(t, session)
	expect(t, session, Command{Script: "true"}, "")
	if hasServed(online) {
		t.Error("a command with no network ran in a sandbox with the host's")
	}
}

func TestACommandRunsThoughTheSandboxThatStoodByIsDead(t *testing.T) {
	session := open(t, config.Sandbox{})
	first := standingBy(t, session)
	first.kill()
	<-first.ended
	expect(t, session, Command{Script: "echo ran"}, "ran")
}
