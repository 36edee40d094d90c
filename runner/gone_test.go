package runner_test

import (
	"errors"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func TestAJobWhoseFilesAreDeletedIsHandedBack(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		stage  proto.Stage
		script string
	}{
		"a file that would fail the blind test": {proto.StageBlindTests, "rm " + theCheckout + "files/lib/deep/bad"},
		"the state directory":                   {proto.StageBlindTests, `chmod -R u+rwx .; rm -r "$PWD"; mkdir "$PWD"`},
		"the task":                              {proto.StageRounds, "chmod -R u+rwx tasks; rm -r tasks/*"},
		"the sandbox's folder":                  {proto.StageBlindTests, "chmod -R u+rwx tasks; rm -r tasks/*/session"},
		"the mirror":                            {proto.StageBlindTests, "rm -r " + theMirror},
		"all that it holds":                     {proto.StageRounds, "chmod -R u+rwx .; rm -r ./*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, files{"lib/deep/bad": "BAD\n"})
			f.worker, f.config.Repos = true, []string{f.Dir}
			j := f.job(fields{"blind_gate": "before_apply", "blind_tests": "! grep -rq BAD lib"}, fix)
			result, err := f.runner().Run(t.Context(), runner.Request{Job: j.text, Journal: &memoryJournal{}, Events: at(test.stage, func() { f.inState(".", test.script) })})
			if result != nil || !errors.Is(err, runner.ErrCannotWrite) {
				t.Fatalf("ended as %s, %v", asJSON(result), err)
			}
			contains(t, "the error", err.Error(), f.config.StateDir, "deleted")
			equal(t, "history", f.subjects("main"), "")
		})
	}
}

func TestARunSettlesItsCommitThoughItsRecordsAreDeleted(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		script string
		want   proto.Reason
	}{
		"the journal":         {"rm -r journal", proto.ReasonBlindTestsFailed},
		"the results":         {"rm -r results", proto.ReasonBlindTestsFailed},
		"the state directory": {`chmod -R u+rwx .; rm -r "$PWD"`, proto.ReasonSandboxUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			tree := f.Git("rev-parse", "main^{tree}")
			ctx := fault.With(t.Context(), func(point fault.Point) error {
				if point == fault.Landed {
					f.inState(".", test.script)
				}
				return nil
			})
			r := f.deliver(ctx, runner.Request{Job: f.job(nil, fake).text}, test.want)
			equal(t, "the branch's files", f.Git("rev-parse", "main^{tree}"), tree)
			contains(t, "the saved result", readFile(t, r.Artifacts[r.TaskID+".result.json"]), string(test.want))
			f.wantFreeTurn()
		})
	}
}

func TestASoundFailureStandsThoughTheDiskFills(t *testing.T) {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return
	}
	for name, staysFull := range map[string]bool{"between commands": false, "before the second look": true} {
		t.Run(name, func(t *testing.T) {
			f, disk := newFixture(t, nil), testenv.NewDisk(t, "size=8m")
			f.worker, f.config.Repos, f.config.StateDir = true, []string{f.Dir}, disk.Dir
			ctx := fault.With(t.Context(), func(point fault.Point) error {
				if point != fault.BlindTested {
					return nil
				}
				disk.Fill(0)
				if !staysFull {
					time.Sleep(100 * time.Millisecond) // for the watch, which looks every 2 ms
					disk.Free()
				}
				return nil
			})
			j := f.job(fields{"blind_gate": "before_apply", "blind_attempts": 1}, fake)
			f.deliver(ctx, runner.Request{Job: j.text, Journal: &memoryJournal{}}, proto.ReasonBlindTestsFailed)
		})
	}
}
