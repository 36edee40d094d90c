package mcpserver

import (
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	goleak.VerifyTestMain(m)
}

type object = map[string]any

// canary is in every blind test. An answer or a notification that has it fails the test.
const canary = "CANARY"

// fixture is a real repository, sandbox and state directory, with a scripted model.
type fixture struct {
	t     *testing.T
	cfg   *config.Config
	repo  *testenv.Repo
	model *scripted.Server
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, cfg: config.Default(), model: must(scripted.Start()), repo: newRepo(t)}
	t.Cleanup(f.model.Close)
	f.cfg.StateDir = t.TempDir()
	t.Cleanup(func() { check(t, sandbox.RemoveAll(f.cfg.StateDir)) })
	check(t, f.cfg.UseModel("local/scripted", f.model.URL()))
	if runtime.GOOS != "linux" {
		f.cfg.Sandbox.Mode = config.ModeNone
	}
	f.model.Script("", scripted.Do(scripted.Write("out", "right\n")))
	return f
}

func newRepo(t *testing.T) *testenv.Repo {
	return testenv.NewRepo(t, map[string]string{"README": "start\n", "sub/README": "start\n"})
}

// hold makes the model hang on the prompt "Please hold". asked gets a value for each request.
func (f *fixture) hold() (asked <-chan struct{}) {
	requests := make(chan struct{}, 10)
	f.model.Script("Please hold", scripted.Round{Before: func(ctx context.Context) {
		requests <- struct{}{}
		<-ctx.Done()
	}})
	return requests
}

// job must write the file "out". A field that is nil is left out.
func job(fields object) string {
	all := object{"task_id": "task", "prompt": "Write out", "max_rounds": 1, "allowlist": []string{"out"}, "definition_of_done": "test -s out"}
	maps.Copy(all, fields)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return string(must(json.Marshal(all)))
}

// blindTest passes if "out" has the word.
func blindTest(word string) []object {
	return []object{{
		"name": "edges", "command": "echo " + canary + "; sh " + canary + ".sh", "hint": canary,
		"files": object{canary + ".sh": "echo " + canary + "; grep -q " + word + " out\n"},
	}}
}

// client is the SDK's, connected to a server in memory.
type client struct {
	t        *testing.T
	session  *mcp.ClientSession
	progress chan string
	stop     func() // ends the server, as a signal would
}

// start serves jobs that run here, one at a time, as if from a folder.
func (f *fixture) start(folder string) *client {
	here := must(service.OpenBound(f.t.Context(), f.cfg, folder, 1, nil))
	f.t.Cleanup(here.Close)
	return f.connect(Options{Here: here, Checks: 2, Confined: true})
}

func (f *fixture) connect(o Options) *client {
	serverSide, clientSide := mcp.NewInMemoryTransports()
	c := &client{t: f.t, progress: make(chan string, 1000)}
	c.stop = sync.OnceFunc(background.Start(context.Background(), func(ctx context.Context) { _ = Serve(ctx, serverSide, o) }))
	f.t.Cleanup(c.stop)
	sdk := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			c.refuseSecrets(note.Params.Message)
			c.progress <- note.Params.Message
		},
	})
	c.session = must(sdk.Connect(f.t.Context(), clientSide, nil))
	f.t.Cleanup(func() { _ = c.session.Close() })
	return c
}

func (c *client) refuseSecrets(text string) {
	c.t.Helper()
	for _, secret := range []string{canary, "blind-job.json", "blind-1.log", "blind-test.json", "blind-transcript"} {
		if strings.Contains(text, secret) {
			c.t.Errorf("the client was told of %s: %s", secret, text)
		}
	}
}

func (c *client) try(tool string, arguments object) (text string, result *mcp.CallToolResult) {
	c.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	params.SetProgressToken(tool)
	result, err := c.session.CallTool(c.t.Context(), params)
	check(c.t, err)
	text = result.Content[0].(*mcp.TextContent).Text
	c.refuseSecrets(text)
	return text, result
}

// call returns a tool's answer, which must be the same as text and as structured content.
func (c *client) call(tool string, arguments object) answer {
	c.t.Helper()
	text, result := c.try(tool, arguments)
	if result.IsError {
		c.t.Fatalf("%s: %s", tool, text)
	}
	structured, parsed := must(json.Marshal(result.StructuredContent)), must(json.Marshal(gjson.Parse(text).Value()))
	if string(structured) != string(parsed) {
		c.t.Errorf("the structured content is %s, and the text is %s", structured, text)
	}
	return answer{c.t, text}
}

// refused expects a tool error that has some words.
func (c *client) refused(tool string, arguments object, words string) {
	c.t.Helper()
	text, result := c.try(tool, arguments)
	if !result.IsError || !strings.Contains(text, words) {
		c.t.Errorf("%s %v: want an error with %q, got %s", tool, arguments, words, text)
	}
}

func (c *client) submit(job string) (jobID string) {
	c.t.Helper()
	return c.call("submit", object{"job": job}).get("job_id")
}

func (c *client) run(job string) answer {
	c.t.Helper()
	return c.call("wait", object{"job_id": c.submit(job)}).has("done=true")
}

// awaitProgress returns once a notification has come from a stage.
func (c *client) awaitProgress(stage string) {
	c.t.Helper()
	limit := time.After(2 * time.Minute)
	for {
		select {
		case message := <-c.progress:
			if strings.HasPrefix(message, stage+": ") {
				return
			}
		case <-limit:
			c.t.Fatalf("no progress came from the stage %s", stage)
		}
	}
}

type answer struct {
	t    *testing.T
	text string
}

func (a answer) get(path string) string { return gjson.Get(a.text, path).String() }

// has checks fields, each given as PATH=VALUE.
func (a answer) has(fields ...string) answer {
	a.t.Helper()
	for _, field := range fields {
		path, want, _ := strings.Cut(field, "=")
		if got := a.get(path); got != want {
			a.t.Errorf("%s is %q, want %q, in %s", path, got, want, a.text)
		}
	}
	return a
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
