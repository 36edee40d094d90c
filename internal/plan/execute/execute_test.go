package execute

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	m.Run()
}

// fixture is a real repository and state directory. Its jobs bring their own patches, so it needs no model.
type fixture struct {
	t       *testing.T
	repo    *testenv.Repo
	dir     string
	plan    string // the file
	options Options
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir(), repo: testenv.NewRepo(t, map[string]string{"README": "start\n", ".gitignore": ".env\n"})}
	f.plan = filepath.Join(f.dir, "plan")
	cfg := config.Default()
	cfg.StateDir = t.TempDir()
	t.Cleanup(func() { f.check(sandbox.RemoveAll(cfg.StateDir)) })
	if runtime.GOOS != "linux" {
		cfg.Sandbox.Mode = config.ModeNone
	}
	local, err := service.OpenLocal(cfg, nil)
	f.check(err)
	f.options = Options{Config: cfg, Cwd: f.repo.Dir, Local: local}
	f.options.Reread = func() (*plan.Plan, error) { return planfile.Load(f.file(), planfile.Options{}) }
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// run runs a plan of tasks, one at a time. In a command, RAN notes the task's id for [fixture.ran].
func (f *fixture) run(execution string, tasks ...string) *Closure {
	f.t.Helper()
	yaml := fmt.Sprintf("execution: {max_concurrency: 1, %s}\ntasks:\n- {%s}\n", execution, strings.Join(tasks, "}\n- {"))
	return f.runText(yaml)
}

// runText runs a plan of any format.
func (f *fixture) runText(text string) *Closure {
	f.t.Helper()
	text = strings.ReplaceAll(text, "RAN", "echo $CODE_RUNNER_TASK_ID >>"+filepath.Join(f.dir, "ran"))
	f.check(os.WriteFile(f.file(), []byte(text), 0o600))
	return f.resume()
}

// resume runs the plan as its file is now.
func (f *fixture) resume() *Closure {
	f.t.Helper()
	closure, err := Run(f.t.Context(), f.load(), f.options)
	f.check(err)
	return closure
}

func (f *fixture) file() string { return f.plan }

func (f *fixture) load() *plan.Plan {
	f.t.Helper()
	p, err := planfile.Load(f.file(), planfile.Options{})
	f.check(err)
	return p
}

func (f *fixture) assess() *Closure {
	f.t.Helper()
	closure, err := Assess(f.t.Context(), f.load(), f.options)
	f.check(err)
	return closure
}

func (f *fixture) answer(id, choice string) error {
	_, err := TakeAnswers(f.t.Context(), f.load(), f.options, []Answer{{ID: id, Choice: choice}})
	return err
}

// ran returns the ids that were noted since it was last called.
func (f *fixture) ran() string {
	data, _ := os.ReadFile(filepath.Join(f.dir, "ran")) // it is absent if nothing ran
	f.check(os.RemoveAll(filepath.Join(f.dir, "ran")))
	return strings.Join(strings.Fields(string(data)), " ")
}

// wantEnd compares a closure with "outcome: status status(reason) ...".
func (f *fixture) wantEnd(c *Closure, want string) {
	f.t.Helper()
	got := string(c.Outcome) + ":"
	for _, id := range c.Order {
		e := c.Evidence[id]
		got += " " + string(e.Status) + strings.TrimSuffix("("+e.Reason+")", "()")
	}
	if got != want {
		f.t.Fatalf("got %q, want %q\n%+v", got, want, c)
	}
}

// creates returns the fields of a job that passes by a patch, which creates a file that holds its own name.
func creates(name string) string {
	patch := fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%[1]s\n", name)
	return fmt.Sprintf("prompt: p, allowlist: [%s], definition_of_done: test -s %[1]s, patch: %q", name, patch)
}

func TestScheduling(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		execution, from string
		tasks           []string
		ran, end        string
	}{
		"dependencies come first": {
			tasks: []string{"id: a, command: RAN, depends_on: b", "id: b, command: RAN"},
			ran:   "b a", end: "goal_achieved: passed passed",
		},
		"a failure blocks only what follows it": {
			tasks: []string{"id: a, command: RAN; false", "id: b, command: RAN, depends_on: a", "id: c, command: RAN"},
			ran:   "a c", end: "partially_achieved: failed(command_failed) blocked(dependency_failed) passed",
		},
		"stop_on_failure blocks all but a clean-up": {
			execution: "stop_on_failure: true",
			tasks:     []string{"id: a, command: RAN; false", "id: b, command: RAN", "id: c, command: RAN, always: true, depends_on: a"},
			ran:       "a c", end: "partially_achieved: failed(command_failed) blocked(plan_stopped) passed",
		},
		"an optional failure does not count": {
			execution: "stop_on_failure: true",
			tasks:     []string{"id: a, command: RAN, definition_of_done: 'false', optional: true", "id: b, command: RAN"},
			ran:       "a b", end: "goal_achieved: failed(dod_failed) passed",
		},
		"a barrier orders the waves": {
			execution: "wave_barrier: true",
			tasks:     []string{"id: a, command: RAN, lane: 2", "id: b, command: RAN, lane: 1"},
			ran:       "b a", end: "goal_achieved: passed passed",
		},
		"an unmet precondition keeps the command from running": {
			tasks: []string{"id: a, command: RAN, preconditions: [{type: path_exists, path: README}, {type: command_succeeds, command: 'false'}]"},
			end:   "blocked: failed(precondition_failed)",
		},
		"a missing folder is named as the cause": {
			tasks: []string{"id: a, command: RAN, cwd: gone"},
			end:   "blocked: failed(cannot_start)",
		},
		"--from and done skip tasks": {
			from:  "b",
			tasks: []string{"id: a, command: RAN", "id: b, command: RAN, depends_on: a", "id: c, command: RAN, done: true"},
			ran:   "b", end: "goal_achieved: skipped passed passed",
		},
		"an invalid plan runs nothing": {
			tasks: []string{"id: a, command: RAN", "id: b, command: RAN, depends_on: b"},
			end:   "wrong_plan: pending pending",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.options.From = c.from
			f.wantEnd(f.run(c.execution, c.tasks...), c.end)
			f.equal("the tasks that ran", f.ran(), c.ran)
		})
	}
}

func TestASecondRunRepeatsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first, second string
		restart       bool
		ran           string
	}{
		"nothing changed": {first: "command: RAN", second: "command: RAN"},
		"a new title":     {first: "command: RAN", second: "command: RAN, title: New"},
		"a new command":   {first: "command: RAN", second: "command: RAN; true", ran: "a b"},
		"a failure":       {first: "command: RAN; false", second: "command: RAN; false", ran: "a"},
		"--restart":       {first: "command: RAN", second: "command: RAN", restart: true, ran: "a b"},
		"the same patch":  {first: creates("x"), second: creates("x")},
		"another patch":   {first: creates("x"), second: creates("y"), ran: "b"},
		"a server that b needs no more": {
			first: "command: RAN, keep_running: true", second: "command: RAN, keep_running: true",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			const follower = "id: b, command: RAN, depends_on: a"
			f.run("", "id: a, "+c.first, follower)
			if f.ran() == "" {
				t.Fatal("the first run ran nothing")
			}
			f.options.Restart = c.restart
			f.run("", "id: a, "+c.second, follower)
			f.equal("the tasks that ran again", f.ran(), c.ran)
		})
	}
}

func TestACommandAfterAPatchRunsInAScratchCheckout(t *testing.T) {
	f := newFixture(t)
	f.repo.Write(".env", "secret\n")
	f.repo.Write("untracked [1]", "mine\n")
	// The edit of README keeps its size, and comes within a second of the checkout.
	const command = `set -e; test -s x; grep secret .env; git diff --quiet HEAD; git cat-file -e HEAD~1:README; ` +
		`echo START >README; echo y >%s/y; git add y; git -c user.name=u -c user.email=u@localhost commit -m y`
	c := f.run("", "id: a, "+creates("x"), fmt.Sprintf("id: b, depends_on: a, command: %q", fmt.Sprintf(command, f.repo.Dir)))
	f.wantEnd(c, "goal_achieved: passed passed")
	f.equal("the command's changes", c.Evidence["b"].ChangedPaths, []string{"README", "y"})
	f.equal("the user's checkout", f.repo.Git("status", "--short"), `?? "untracked [1]"`)

	f.repo.Git("apply", c.CombinedPatch)
	f.equal("the combined patch", f.repo.Read("README")+f.repo.Read("x")+f.repo.Read("y"), "START\nx\ny\n")
}

func TestAScratchCheckoutHasTheSubmodules(t *testing.T) {
	f := newFixture(t)
	library := testenv.NewRepo(t, map[string]string{"lib.txt": "lib\n"})
	f.repo.Git("-c", "protocol.file.allow=always", "submodule", "add", library.Dir, "sub")
	f.repo.Commit(nil)
	c := f.run("", "id: a, "+creates("x"), "id: b, depends_on: a, command: cp sub/lib.txt y")
	f.wantEnd(c, "goal_achieved: passed passed")
	f.equal("the command's changes", c.Evidence["b"].ChangedPaths, []string{"y"})
}

func TestAnEarlierPatchLandsOnceWithTheTaskAfterIt(t *testing.T) {
	f := newFixture(t)
	tasks := []string{"id: a, " + creates("x"), "id: b, depends_on: a, apply_to_source: true, allow_no_blind_tests: true, " + creates("y")}
	for _, apply := range []bool{false, true} {
		f.options.Apply = apply
		c := f.run("", tasks...)
		f.wantEnd(c, "goal_achieved: passed passed")
		f.equal("the combined patch", c.CombinedPatch, "")
		f.equal("the commits", f.repo.Git("rev-list", "--count", "HEAD"), "2")
		f.equal("the files", f.repo.Read("x")+f.repo.Read("y"), "x\ny\n")
	}
}

func TestABlindTestsLogIsNotCopiedToTheRunDirectory(t *testing.T) {
	f := newFixture(t)
	f.options.RunDir = filepath.Join(f.dir, "run")
	c := f.run("", "id: a, blind_tests: ['printf blind-%s output; test -s x'], "+creates("x"))
	f.wantEnd(c, "goal_achieved: passed")
	f.equal("blind tests", c.Evidence["a"].BlindTests.Total, 1)
	var copies []string
	f.check(filepath.WalkDir(f.options.RunDir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "blind-output") {
			t.Errorf("%s quotes the blind test's output", path)
		}
		if err == nil && strings.HasPrefix(entry.Name(), "a.patch") {
			copies = append(copies, path)
		}
		return err
	}))
	f.equal("the copies of the patch", copies, []string{c.Evidence["a"].Patch})
}

func TestARefusedJobNamesNoLineOfItsOwn(t *testing.T) {
	f := newFixture(t)
	c := f.run("", "id: a, read_context: [gone.txt], "+creates("x"))
	e := c.Evidence["a"]
	if e.Correction == nil || len(e.Correction.Errors) == 0 {
		t.Fatalf("the job was not refused: %+v", e)
	}
	if said := fmt.Sprint(e.Why, e.Correction.Rationale, e.Correction.Errors); strings.Contains(said, "line 1") {
		t.Error(said)
	}
}

func TestWhatACommandStartsEndsWithItsTaskOrTheRun(t *testing.T) {
	t.Parallel()
	const starts = `command: 'sleep 300 & echo $! >pid; %s'`
	for name, c := range map[string]struct {
		tasks []string
		end   string
	}{
		"a task that passes":    {[]string{"id: a, " + fmt.Sprintf(starts, "true")}, "goal_achieved: passed"},
		"a task that times out": {[]string{"id: a, timeout_seconds: 1, " + fmt.Sprintf(starts, `trap "exit 0" TERM; wait`)}, "blocked: failed(command_failed)"},
		"a task that keeps running": {
			[]string{"id: a, keep_running: true, " + fmt.Sprintf(starts, "true"), "id: b, depends_on: a, command: 'sleep 0.2; kill -0 $(cat pid)'"},
			"goal_achieved: passed passed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.wantEnd(f.run("", c.tasks...), c.end)
			pid, err := strconv.Atoi(strings.TrimSpace(f.repo.Read("pid")))
			f.check(err)
			f.check(retry.Policy{First: 20 * time.Millisecond, Within: 30 * time.Second}.Do(t.Context(), func() error {
				if err := syscall.Kill(pid, 0); err == nil {
					return fmt.Errorf("process %d outlived the run", pid)
				}
				return nil
			}))
		})
	}
}

func TestExpand(t *testing.T) {
	env := map[string]string{"SET": "value", "COMMAND": "$(id) $SET"}
	for text, want := range map[string]string{
		"$SET/${SET}x":                "value/valuex",
		"${NOT_SET}|$NOT_SET|$1":      "|$NOT_SET|$1",
		"${SET:-other} ${NOT_SET:-a}": "value a",
		"${NOT_SET:-${SET}}":          "value",
		"$COMMAND":                    "$(id) $SET",
		"$GIT_CONFIG_NOSYSTEM":        "1",
	} {
		if got := expand(text, env); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestAHostCheckIsRepeated(t *testing.T) {
	f := newFixture(t)
	f.wantEnd(f.run("", "id: a, definition_of_done: {command: RAN, repeat: 3}"), "goal_achieved: passed")
	f.equal("runs", f.ran(), "a a a")
}

func TestAPlansJobsHaveTheRepositorysSettings(t *testing.T) {
	f := newFixture(t)
	f.repo.Commit(map[string]string{".code-runner.yaml": "regression_check: test ! -e b\nprotect: [c]\n"})
	closure := f.run("", "id: a, "+creates("a"), "id: b, "+creates("b"), "id: c, "+creates("c"))
	f.wantEnd(closure, "partially_achieved: passed failed(regression) failed(invalid_job)")
	f.wantEnd(f.run("", "id: d, regression_check: false, "+creates("b")), "goal_achieved: passed")
}
