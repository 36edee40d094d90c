package agent

import (
	"bytes"
	"context"
	"maps"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// The sample's check has three tests, and prints what go test -v would.
const checkScript = `status=0
for word in one two three; do
	echo "=== RUN   Test_$word"
	if grep -q $word words.txt; then
		echo "--- PASS: Test_$word (0.00s)"
	else
		echo "    test.sh:7: no $word in: $(head -c 100 words.txt)"
		echo "--- FAIL: Test_$word (0.00s)"
		status=1
	fi
done
if [ $status = 0 ]; then printf 'PASS\nok  \tsample\t0.01s\n'; else printf 'FAIL\nFAIL\tsample\t0.01s\n'; fi
exit $status
`

const solved = "one two three\n"

var (
	do  = scripted.Do
	run = scripted.Shell
)

func words(text string) scripted.Call { return scripted.Write("words.txt", text) }

func tool(name string, pairs ...any) scripted.Call {
	args := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	return scripted.Tool(name, args)
}

// bench is a job on a real repository, in a real sandbox, with a scripted model.
// A test changes its fields, and then calls solve.
type bench struct {
	t       *testing.T
	files   map[string]string
	folder  string // the job's, in the repository
	job     proto.Job
	backend config.Backend
	others  map[string]config.Backend
	spent   proto.Usage
	note    string
	carry   []string            // the ignored files that commands may read
	arrange func(*testenv.Repo) // if set, it changes the repository before the task is made

	script     *scripted.Script
	agent      *Agent
	task       *worktree.Task
	baseline   dod.Verdict
	transcript bytes.Buffer
}

func newBench(t *testing.T, rounds ...scripted.Round) *bench {
	b := &bench{
		t: t, files: map[string]string{"words.txt": "zero\n", "test.sh": checkScript, "notes.txt": "notes\n"},
		job: proto.Job{Prompt: "Count to three.", Allowlist: []string{"words.txt"}, MaxRounds: 5,
			DefinitionOfDone: &proto.Check{Command: "bash test.sh"}},
	}
	b.backend, b.script = scriptedBackend(t, rounds...)
	return b
}

// scriptedBackend refuses any request that lacks the job's prompt.
func scriptedBackend(t *testing.T, rounds ...scripted.Round) (config.Backend, *scripted.Script) {
	server, err := scripted.Start()
	must(t, err)
	t.Cleanup(server.Close)
	return config.Backend{API: config.APIOpenAIChat, BaseURL: server.URL(), Model: "scripted"}, server.Script("Count to three.", rounds...)
}

func (b *bench) prepare() {
	t := b.t
	t.Helper()
	cfg := config.Default()
	cfg.DefaultBackend, cfg.Backends = "main", map[string]config.Backend{"main": b.backend}
	maps.Copy(cfg.Backends, b.others)
	if runtime.GOOS != "linux" {
		cfg.Sandbox.Mode = config.ModeNone
	}
	state := t.TempDir()
	t.Cleanup(func() { must(t, sandbox.RemoveAll(state)) })
	box, err := sandbox.New(cfg.Sandbox, []string{state})
	must(t, err)
	repo := testenv.NewRepo(t, b.files)
	if b.arrange != nil {
		b.arrange(repo)
	}
	source, err := worktree.NewStore(state, box).Open(t.Context(), worktree.Location{Cwd: repo.Dir + "/" + b.folder})
	must(t, err)
	t.Cleanup(source.Close)
	tip, err := source.Tip(t.Context(), "")
	must(t, err)
	spec := worktree.TaskSpec{Base: tip.Commit}
	spec.Allow, err = allowlist.New(b.folder, b.job.Allowlist)
	must(t, err)
	if b.carry != nil {
		spec.Carry, err = allowlist.New(b.folder, b.carry)
		must(t, err)
	}
	if b.job.Hidden != nil {
		spec.Hidden, err = allowlist.New(b.folder, b.job.Hidden)
		must(t, err)
	}
	b.task, err = source.NewTask(t.Context(), spec)
	must(t, err)
	t.Cleanup(b.task.Close)
	check, err := dod.New(*b.job.DefinitionOfDone)
	must(t, err)
	b.baseline, err = b.task.Baseline(t.Context(), check)
	must(t, err)
	b.agent = New(Options{Job: &b.job, Config: cfg, Check: check, Spent: b.spent, Transcript: &b.transcript})
}

func (b *bench) try(ctx context.Context) (Outcome, error) {
	b.t.Helper()
	if b.agent == nil {
		b.prepare()
	}
	judge := func(ctx context.Context) (dod.Verdict, error) {
		return b.task.Judge(ctx, b.agent.options.Check, &b.baseline)
	}
	return b.agent.Solve(ctx, Goal{Task: b.task, Judge: judge, Baseline: b.baseline, Rounds: b.job.MaxRounds, Note: b.note})
}

// solve expects that reason, or a pass if it is empty.
func (b *bench) solve(reason proto.Reason) Outcome {
	b.t.Helper()
	outcome, err := b.try(b.t.Context())
	if err != nil || outcome.Passed != (reason == "") || !outcome.Passed && outcome.Correction.Reason != reason {
		b.t.Fatalf("want reason %q, got error %v and correction %+v\n%s", reason, err, outcome.Correction, &b.transcript)
	}
	return outcome
}

func (b *bench) read(name string) string {
	b.t.Helper()
	content, err := b.task.Read(name)
	must(b.t, err)
	return string(content)
}

// story is each round's strategy and status.
func story(outcome Outcome) string {
	var steps []string
	for _, round := range outcome.Rounds {
		steps = append(steps, round.Strategy+":"+round.Status)
	}
	return strings.Join(steps, " ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.6000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.6000s", part, text)
		}
	}
}
