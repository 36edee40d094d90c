package runner_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// fragileLeases are leases that a test can make lapse.
type fragileLeases struct{ lapse context.CancelCauseFunc }

func (l *fragileLeases) Acquire(ctx context.Context, _ string) (context.Context, func(), error) {
	held, lapse := context.WithCancelCause(context.WithoutCancel(ctx))
	l.lapse = lapse
	return held, func() {}, nil
}

func (*fragileLeases) Scope(context.Context) (string, error) { return "fleet", nil }

// trial is one job that must merge with a person's edit to the same file, and that
// meets one fault as it lands.
type trial struct {
	*fixture
	leases *fragileLeases
	cancel context.CancelFunc
	edits  int
}

var filler = strings.Repeat("# filler\n", 6)

// personEdits adds a line at the top of the file whose last line the job changes.
func (tr *trial) personEdits() {
	tr.edits++
	tr.Commit(files{"add.sh": fmt.Sprintf("# person %d\n", tr.edits) + tr.Read("add.sh")})
}

var faults = map[string]struct {
	strike func(*trial) error
	may    proto.Reason // how the job may end, besides as its script says
}{
	"an error":        {strike: func(*trial) error { return errors.New("injected") }, may: proto.ReasonInternal},
	"a panic":         {strike: func(*trial) error { panic("injected") }, may: proto.ReasonInternal},
	"a cancel":        {strike: func(tr *trial) error { tr.cancel(); return nil }, may: proto.ReasonCancelled},
	"a kill":          {strike: func(*trial) error { runtime.Goexit(); return nil }},
	"a lapsed lease":  {strike: func(tr *trial) error { tr.leases.lapse(lease.ErrLost); return nil }},
	"a person's edit": {strike: func(tr *trial) error { tr.personEdits(); return nil }},
}

// runTrial strikes once, at the first time that the landing reaches a point. It
// returns the points that were reached.
func runTrial(t *testing.T, gate, line string, point fault.Point, kind string) (reached []fault.Point) {
	tr := &trial{fixture: newFixture(t, files{"add.sh": filler + broken}), leases: &fragileLeases{}}
	j := tr.job(fields{"job_id": "j", "setup": "true", "blind_gate": gate},
		after(func() { tr.personEdits() }, scripted.Do(scripted.Shell("sed -i '$d' add.sh; printf %s '"+line+"' >> add.sh"))))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tr.cancel = cancel
	ctx = fault.With(ctx, func(now fault.Point) error {
		if tr.leases.lapse == nil || slices.Contains(reached, now) { // before the first turn, or not for the first time
			return nil
		}
		reached = append(reached, now)
		if now != point {
			return nil
		}
		return faults[kind].strike(tr)
	})

	record := &memoryJournal{}
	var result *proto.Result
	for deliveries := 0; result == nil; deliveries++ {
		if deliveries == 2 {
			t.Fatal("two deliveries gave no result")
		}
		r, err := runner.New(runner.Options{Config: tr.config, Leases: tr.leases})
		if err != nil {
			t.Fatal(err)
		}
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			result, _ = r.Run(ctx, runner.Request{Job: j.text, Journal: record, Resume: record.last})
		}()
		<-ended
	}
	tr.audit(result, line, faults[kind].may)
	return reached
}

func (tr *trial) audit(r *proto.Result, line string, may proto.Reason) {
	t := tr.t
	want := proto.ReasonBlindTestsFailed
	if line == fixed {
		want = ""
	}
	if r.Reason != want && (may == "" || r.Reason != may) {
		t.Errorf("ended as %s (%s): %s", r.Status, r.Reason, r.Error)
	}
	content := filler + broken
	if r.Status == proto.StatusPass {
		content = filler + line
		tr.Git("merge-base", "--is-ancestor", r.SourceCommit, "main")
	}
	for n := range tr.edits {
		content = fmt.Sprintf("# person %d\n", n+1) + content
	}
	equal(t, "the branch", tr.Git("show", "main:add.sh")+"\n", content)
	equal(t, "status", tr.Git("status", "--porcelain"), "")
	equal(t, "says that it was reverted", r.SourceRollbackApplied, r.Status != proto.StatusPass && strings.Contains(tr.subjects("main"), "Revert"))
	equal(t, "has a patch", r.PatchArtifact != "", true)
	tr.wantFreeTurn()
}

func TestEachFaultPointInTurn(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	seen := map[fault.Point]bool{}
	for _, story := range []struct {
		name, gate, line string
		from             fault.Point // the points before it are as in the first story
	}{
		{"kept", "after_apply", fixed, fault.TurnTaken},
		{"reverted", "after_apply", overfit, fault.BlindTested},
		{"tested first", "before_apply", fixed, fault.BlindTested},
	} {
		points := runTrial(t, story.gate, story.line, "", "")
		for _, point := range points[slices.Index(points, story.from):] {
			seen[point] = true
			for kind := range faults {
				t.Run(fmt.Sprintf("%s/%s/%s", story.name, point, kind), func(t *testing.T) {
					t.Parallel()
					runTrial(t, story.gate, story.line, point, kind)
				})
			}
		}
	}
	for _, point := range fault.Points {
		equal(t, string(point)+" was tried", seen[point], true)
	}
}
