package chaos

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

const firstRelease = "a0cb144"

// The names under which the two kinds of worker commit.
const (
	currentAuthor = "current"
	releaseAuthor = "release"
)

// releaseBinary builds the first release from the project's history, unless .cache has it already.
func releaseBinary(t *testing.T) string {
	testenv.Slow(t)
	root, err := filepath.Abs("../../..")
	check(t, err)
	program := filepath.Join(root, ".cache", "code-runner-"+firstRelease)
	if _, err := os.Stat(program); err == nil {
		return program
	}
	if exec.Command("git", "-C", root, "cat-file", "-e", firstRelease+"^{commit}").Run() != nil {
		t.Skipf("this checkout's history lacks the first release, %s; `git fetch --unshallow` may bring it", firstRelease)
	}
	source := t.TempDir()
	archive := filepath.Join(t.TempDir(), "release.tar")
	unfinished := fmt.Sprint(program, ".", os.Getpid()) // another run may be building it too
	run(t, root, "git", "archive", "-o", archive, firstRelease)
	run(t, source, "tar", "-xf", archive)
	run(t, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", unfinished, "./cmd/code-runner")
	check(t, os.Rename(unfinished, program))
	return program
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, bytes.TrimSpace(out))
	}
}

// launchRelease starts a worker of the first release, and does not wait for it.
func (l *lab) launchRelease(host string, slots int) *process {
	return l.launchAs(releaseBinary(l.t), releaseAuthor, host, l.nats.url(), slots)
}

func TestWorkersOfTheFirstReleaseShareABranchAndAServer(t *testing.T) {
	t.Parallel()
	releaseBinary(t)
	// No lease may lapse on a busy machine, since that release can then lose a line.
	l := newLab(t, newCluster(t, 1), object{"ack_wait": "1m"})
	model := newGate(t)
	submit := func(count int) {
		for range count {
			n := len(l.jobs)
			j := job{id: fmt.Sprint("job-", n), place: place{slot: 2 * n}, bad: n%4 >= 2, before: model.wait}
			j.gate = []proto.BlindGate{proto.AfterApply, proto.BeforeApply}[n%2]
			l.submit(j)
		}
		for range count {
			receive(t, "the model's request", model.reached)
		}
	}

	// Each worker's slots are filled in turn, so each has good jobs for both gates. One of
	// the release makes the streams, and another starts once they have been brought up to date.
	early := l.launchRelease(l.host(), 4).says("ready")
	submit(4)
	l.launch(l.host(), l.nats.url(), 6).says("ready")
	submit(6)
	late := l.launchRelease(l.host(), 4).says("ready")
	submit(4)
	model.open()
	for id, j := range l.jobs {
		l.expect(id, j.reason())
	}

	l.drain()
	early.kill() // they would not clear the line
	late.kill()
	found := l.audit()
	// A bad job lands too, if its gate is after_apply.
	if found.landed[releaseAuthor] != 6 || found.landed[currentAuthor] != 5 {
		t.Errorf("want 6 commits of the release and 5 others, got %s", counts(found.landed))
	}
}
