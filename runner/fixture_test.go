package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/forgetest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	testenv.KeepConnections()
	code := m.Run()
	forgetest.StopGitea()
	os.Exit(code)
}

// The sample task: add.sh subtracts. The visible check tries one sum, and the
// blind test another.
const (
	broken  = "echo $(($1 - $2))\n"
	fixed   = "echo $(($1 + $2))\n"
	overfit = "echo 5\n"

	visibleCheck = `test "$(sh add.sh 2 3)" = 5`
	blindCheck   = `test "$(sh add.sh 10 7)" = 17`
)

type (
	files  = map[string]string
	fields = map[string]any
)

var (
	fix  = scripted.Do(scripted.Write("add.sh", fixed))
	fake = scripted.Do(scripted.Write("add.sh", overfit))
)

// fixture is a repository, a state directory and a scripted model.
type fixture struct {
	*testenv.Repo
	t       *testing.T
	config  *config.Config
	model   *scripted.Server
	worker  bool
	markers *atomic.Int64
}

// newFixture makes the sample repository, with more files.
func newFixture(t *testing.T, more files) *fixture {
	t.Helper()
	all := files{"add.sh": broken, "notes.txt": "notes\n"}
	maps.Copy(all, more)
	model, err := scripted.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	cfg := config.Default()
	cfg.StateDir, cfg.DefaultBackend = t.TempDir(), "main"
	cfg.Backends = map[string]config.Backend{"main": {API: "openai-chat", BaseURL: model.URL(), Model: "scripted"}}
	return &fixture{Repo: testenv.NewRepo(t, all), t: t, config: cfg, model: model, markers: &atomic.Int64{}}
}

// anotherHost shares the repository and the model, but not the state directory.
func (f *fixture) anotherHost() *fixture {
	other, cfg := *f, *f.config
	cfg.StateDir, other.config = f.t.TempDir(), &cfg
	return &other
}

// job is the sample job, which lands, with fields changed; nil removes one.
type job struct {
	*scripted.Script
	text []byte
}

func (f *fixture) job(changed fields, rounds ...scripted.Round) job {
	f.t.Helper()
	marker := fmt.Sprintf("[task %d]", f.markers.Add(1))
	all := fields{
		"task_id": "1.2", "title": "Fix add", "prompt": "Make the check pass " + marker, "cwd": f.Dir,
		"allowlist": []string{"add.sh"}, "definition_of_done": visibleCheck, "blind_tests": []string{blindCheck},
		"apply_to_source": true, "max_rounds": 2,
	}
	maps.Copy(all, changed)
	text, err := json.Marshal(all)
	if err != nil {
		f.t.Fatal(err)
	}
	return job{Script: f.model.Script(marker, rounds...), text: text}
}

func (f *fixture) runner() *runner.Runner {
	f.t.Helper()
	r, err := runner.New(runner.Options{Config: f.config, Worker: f.worker})
	if err != nil {
		f.t.Fatal(err)
	}
	return r
}

// run runs a job, which must end for the given reason; none means a pass.
func (f *fixture) run(j job, want proto.Reason) *proto.Result {
	f.t.Helper()
	return f.deliver(f.t.Context(), runner.Request{Job: j.text}, want)
}

func (f *fixture) deliver(ctx context.Context, request runner.Request, want proto.Reason) *proto.Result {
	f.t.Helper()
	result, err := f.runner().Run(ctx, request)
	if err != nil {
		f.t.Fatalf("no result: %v", err)
	}
	if result.Reason != want || (result.Status == proto.StatusPass) != (want == "") {
		f.t.Fatalf("ended as %s (%s), want reason %q:\n%s", result.Status, result.Reason, want, asJSON(result))
	}
	return result
}

// after returns round, played once do has changed the world.
func after(do func(), round scripted.Round) scripted.Round {
	round.Before = func(context.Context) { do() }
	return round
}

// at returns an event handler that calls do when a stage first says something.
func at(stage proto.Stage, do func()) func(proto.Event) {
	done := false
	return func(e proto.Event) {
		if e.Stage == stage && !done {
			done = true
			do()
		}
	}
}

// subjects lists the subjects of a branch's commits, oldest first, without the first.
func (f *fixture) subjects(branch string) string {
	return strings.Join(strings.Split(f.Git("log", "--reverse", "--format=%s", branch), "\n")[1:], "; ")
}

// wantFreeTurn fails the test if a turn ref names a holder or a pending commit.
func (f *fixture) wantFreeTurn() {
	f.t.Helper()
	if record := f.Git("for-each-ref", "--format=%(subject)", "refs/code-runner"); record != "" {
		contains(f.t, "the turn's record", record, `"job_id":""`)
		lacks(f.t, "the turn's record", record, `"pending"`)
	}
}

func asJSON(v any) string {
	text, _ := json.MarshalIndent(v, "", " ")
	return string(text)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%s", what, part, text)
		}
	}
}
