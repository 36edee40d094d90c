package worker

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

func TestJobsThatWaitInALineHoldNoSlot(t *testing.T) {
	testenv.Slow(t)
	r := NewRig(t)
	startWorker(r, 2)
	startWorker(r, 1, "other")
	inLine := func() int {
		lines := Must(r.Client.Status(t.Context())).Lines
		if len(lines) == 0 {
			return 0
		}
		return len(lines[0].Jobs)
	}
	r.Script("head", nil)
	r.Enqueue("other", r.JobText("head", Object{"apply_to_source": true, "blind_tests": []string{"sleep 600"}}))
	Eventually(t, "the head", func() bool { return inLine() == 1 })

	const jobs = 4
	for i := range jobs {
		id := fmt.Sprint("job", i)
		r.Script(id, nil)
		r.Enqueue("", r.JobText(id, Object{"apply_to_source": true, "blind_tests": []string{"test ! -e head"}}))
	}
	r.Script("patch", nil)
	r.Expect(r.Enqueue("", r.JobText("patch", nil)), proto.StatusPass)
	Eventually(t, "more jobs in the line than there are slots", func() bool { return inLine() == 1+jobs })

	Check(t, r.Client.Cancel(t.Context(), "head"))
	for i := range jobs {
		r.Expect(fmt.Sprint("job", i), proto.StatusPass)
	}
	if files := strings.Fields(r.Repo.Git("ls-tree", "--name-only", "main")); len(files) != 1+jobs {
		t.Errorf("the branch has %q", files)
	}
}
