package runner_test

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// coin is a loopback service that gives a flaky test its results: "r" for red and "g"
// for green, in the order given. The last one repeats.
type coin struct {
	shell, python string // each fails on red

	mu     sync.Mutex
	tossed int
	before func(toss int)
}

func (f *fixture) coin(results string) *coin {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { listener.Close() })
	f.config.Sandbox.Services = append(f.config.Sandbox.Services, listener.Addr().String())
	port := listener.Addr().(*net.TCPAddr).Port
	c := &coin{
		shell:  fmt.Sprintf("grep -q g </dev/tcp/127.0.0.1/%d", port),
		python: fmt.Sprintf("import socket; self.assertEqual(socket.create_connection(('127.0.0.1', %d)).recv(1), b'g')", port),
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprintf(conn, "%c\n", results[min(c.toss(), len(results))-1])
			conn.Close()
		}
	}()
	return c
}

func (c *coin) toss() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tossed++
	if c.before != nil {
		c.before(c.tossed)
	}
	return c.tossed
}

func (c *coin) onToss(do func(toss int)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before = do
}

func (c *coin) tosses() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tossed
}

func TestABlindTestIsRunAgainOnlyOnceItsCommitIsReverted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	c := f.coin("rg")
	onBranch := make(chan string, 2)
	c.onToss(func(int) { onBranch <- f.Git("show", "main:add.sh") + "\n" })
	r := f.run(f.job(fields{"blind_tests": []string{c.shell, "true"}, "blind_attempts": 2}, fix), proto.ReasonFlakyCheck)
	equal(t, "the branch at each run", <-onBranch+<-onBranch, fixed+broken)
	equal(t, "status", r.Status, proto.StatusFail)
	equal(t, "rounds", r.Rounds, 1)
	equal(t, "reverted", r.SourceRollbackApplied, true)
	lacks(t, "the result", asJSON(r), "/dev/tcp")
	f.wantFreeTurn()
}

func TestABlindTestThatNeverLandedIsRunAgainToo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, contract := range map[string]fields{"a patch": {"apply_to_source": nil}, "before_apply": {"blind_gate": "before_apply"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			for results, want := range map[string]proto.Reason{"rg": proto.ReasonFlakyCheck, "rrg": proto.ReasonBlindTestsFailed} {
				contract["blind_tests"] = f.coin(results).shell
				f.run(f.job(contract, fix), want)
			}
			equal(t, "history", f.subjects("main"), "")
		})
	}
}

func TestAJobThatIsKilledAfterItsRevertStillRunsTheBlindTestAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	j := f.job(fields{"job_id": "j", "blind_tests": f.coin("rg").shell, "blind_attempts": 2}, fix)
	record := &memoryJournal{}
	ctx := fault.With(t.Context(), func(p fault.Point) error {
		if p == fault.Released {
			runtime.Goexit()
		}
		return nil
	})
	var first sync.WaitGroup
	first.Go(func() { _, _ = f.runner().Run(ctx, runner.Request{Job: j.text, Journal: record}) })
	first.Wait()

	r := f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last}, proto.ReasonFlakyCheck)
	equal(t, "rounds", r.Rounds, 1)
	// The finding is on record, so not even a delivery that runs no check loses it.
	f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last, Abandon: true}, proto.ReasonFlakyCheck)
	equal(t, "the branch's code", f.Read("add.sh"), broken)
}

func TestEveryRunOfARepeatedCheckMustAgree(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, c := range []struct {
		field, results string
		want           proto.Reason
		tosses         int
	}{
		{"definition_of_done", "rrrggg", "", 6},
		{"definition_of_done", "rgr", proto.ReasonFlakyCheck, 3},
		{"definition_of_done", "rrrggr", proto.ReasonFlakyCheck, 6},
		{"blind_tests", "ggg", "", 3},
		{"blind_tests", "ggr", proto.ReasonFlakyCheck, 3},
		{"regression_check", "grg" + "ggr" + "ggg", proto.ReasonRegression, 9},
	} {
		t.Run(c.field+" "+c.results, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			coin := f.coin(c.results)
			r := f.run(f.job(fields{c.field: fields{"command": coin.shell, "repeat": 3}, "max_rounds": 1}, fix), c.want)
			equal(t, "runs", coin.tosses(), c.tosses)
			equal(t, "landed", f.Read("add.sh") == fixed, c.want == "")
			equal(t, "a failure", r.Status == proto.StatusFail, c.want != "")
		})
	}
}

func TestAPatchThatFailedGetsNoSecondChanceOnTheSameTree(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	contract := fields{"definition_of_done": f.coin("rrg").shell, "patch": f.pyPatch(pyBadAdd + pyMul + "# a comment\n")}
	f.run(f.pyJob(contract, scripted.Do()), proto.ReasonFlakyCheck)
}

func TestACheckThatIsTheDefinitionOfDoneMayNotContradictIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	for _, field := range []string{"regression_check", "blind_tests"} {
		check := f.coin("rgr").shell
		f.run(f.job(fields{"definition_of_done": check, field: check}, fix), proto.ReasonFlakyCheck)
	}
	equal(t, "the branch's code", f.Read("add.sh"), broken)
}

func TestATestOfTheDefinitionOfDoneIsFlakyWhicheverCheckShowsIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	ownTest := fields{"command": pyDoD, "files": files{"test_add.py": pyTest("add", "self.fail('canary')")}}
	for name, c := range map[string]struct {
		results  string // at baseline, on the change, and then in the other check
		contract fields
		want     proto.Reason
	}{
		"the regression check":               {"rgr", fields{"regression_check": pySuite}, proto.ReasonFlakyCheck},
		"the regression check on the parent": {"rggg", fields{"regression_check": pySuite}, proto.ReasonFlakyCheck},
		"a blind test":                       {"rgr", fields{"blind_tests": pySuite}, proto.ReasonFlakyCheck},
		"a blind test on the base":           {"rggg", fields{"blind_tests": pySuite}, proto.ReasonFlakyCheck},
		"its own run, after a blind test's":  {"rgr", fields{"blind_tests": ownTest}, proto.ReasonFlakyCheck},
		"another test of the same name":      {"rg", fields{"blind_tests": ownTest}, proto.ReasonBlindTestsFailed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newPython(t, nil)
			f.Commit(files{"test_add.py": pyTest("add", f.coin(c.results).python)})
			r := f.run(f.pyJob(c.contract, calc(pyAdd+pyMul)), c.want)
			equal(t, "the branch's code", f.Read("calc.py"), pyBadAdd+pyMul)
			lacks(t, "the result", asJSON(r), "canary")
		})
	}
}

func TestATestThatFailsOnlyUnderTheDefinitionOfDonesOptionsIsNotFlaky(t *testing.T) {
	t.Parallel()
	f := newPython(t, files{"calc.py": "import warnings\n" + strings.Replace(pyAdd, "    return", "    warnings.warn('old'); return", 1) + pyMul})
	strict := "python3 -W error -m unittest test_add"
	f.run(f.pyJob(fields{"definition_of_done": strict, "regression_check": pySuite, "blind_tests": pySuite}, calc(pyAdd+pyMul)), "")
}

func TestAnotherFlakyTestIsListedAndNoBar(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	f.Commit(files{"test_net.py": pyTest("net", f.coin("rg").python)})
	r := f.run(f.pyJob(fields{"regression_check": pySuite}, calc(pyAdd+pyMul)), "")
	equal(t, "flaky", strings.Join(r.RegressionCheck.Flaky, ","), "test_net.T.test_net")
}

func TestABlindTestThatPassedOnTheBaseMayNotSkipOrGo(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	contract := fields{"blind_tests": pySuite, "apply_to_source": nil}
	shy := "def mul(a, b):\n    import unittest\n    raise unittest.SkipTest\n"
	f.run(f.pyJob(contract, calc(pyAdd+shy)), proto.ReasonBlindTestsFailed)
	f.run(f.pyJob(contract, scripted.Do(scripted.Write("calc.py", pyAdd+pyMul), scripted.Shell("rm test_mul.py"))), proto.ReasonBlindTestsFailed)
	f.run(f.pyJob(contract, calc(pyAdd+pyMul)), "")
}

func TestABlindTestThatGaveResultsOnTheBaseMayNotFallSilent(t *testing.T) {
	t.Parallel()
	f := newPython(t, files{"run_tests.sh": "if [ -e test_mul.py ]; then python3 -m unittest test_mul; fi\n"})
	contract := fields{"blind_tests": "sh run_tests.sh", "apply_to_source": nil}
	f.run(f.pyJob(contract, scripted.Do(scripted.Write("calc.py", pyAdd+pyMul), scripted.Shell("rm test_mul.py"))), proto.ReasonBlindTestsFailed)
	f.run(f.pyJob(contract, calc(pyAdd+pyMul)), "")
}

func TestIDsThatVaryAreFollowedEvenInAFileThatTheChangeEdits(t *testing.T) {
	t.Parallel()
	random := func(body string) string {
		return "import unittest, secrets\nfrom calc import *\nclass T(unittest.TestCase): pass\n" +
			"setattr(T, 'test_' + secrets.token_hex(8), lambda self: " + body + ")\n"
	}
	testAdd := random("self.assertEqual(add(2, 3), 5)")
	f := newPython(t, files{"test_add.py": testAdd, "test_mul.py": random("mul(2, 3)"), "test_old.py": random("self.fail()")})
	contract := fields{"regression_check": pySuite, "blind_tests": "python3 -m unittest test_mul"}
	r := f.run(f.pyJob(contract, scripted.Do(scripted.Write("calc.py", pyAdd+pyMul), scripted.Write("test_add.py", testAdd+"# edited\n"))), "")
	equal(t, "fixed", len(r.FixedTests), 1)
	equal(t, "already failing", len(r.RegressionCheck.AlreadyFailing), 1)
	lacks(t, "warnings", asJSON(r.Warnings), "gone")
}
