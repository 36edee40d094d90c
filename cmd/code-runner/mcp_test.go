package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/skills"
)

// mcpHost is a repository, a state directory and a scripted model, for the real program.
type mcpHost struct {
	t    *testing.T
	repo *testenv.Repo
	env  []string
}

func newMCPHost(t *testing.T) *mcpHost {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it needs the sandbox")
	}
	model, err := scripted.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	model.Script("", scripted.Do(scripted.Write("out", "right\n")))
	work := t.TempDir()
	t.Cleanup(func() { _ = sandbox.RemoveAll(work) })
	env := append(testenv.Env(t), "XDG_CONFIG_HOME="+work, "XDG_STATE_HOME="+work, "GORACE=atexit_sleep_ms=0",
		"CODE_RUNNER_MODEL=local/scripted", "CODE_RUNNER_BASE_URL="+model.URL())
	return &mcpHost{t: t, repo: testenv.NewRepo(t, map[string]string{"README": "start\n"}), env: env}
}

// command finds code-runner on the PATH that TestMain has made.
func (h *mcpHost) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	h.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = h.repo.Dir
	cmd.Env = h.env
	return cmd
}

func landingJob(blindTest string) string {
	return fmt.Sprintf("task_id: t\nprompt: Write out\nallowlist: [out]\ndefinition_of_done: test -s out\napply_to_source: true\nblind_tests: [%q]\n", blindTest)
}

func TestMCPWithTheOfficialPythonClient(t *testing.T) {
	testenv.Slow(t)
	python := cmp.Or(os.Getenv("CODE_RUNNER_TEST_MCP_PYTHON"), "python3")
	if exec.Command(python, "-c", "import importlib.metadata as m; assert int(m.version('mcp').split('.')[0]) >= 2").Run() != nil {
		testenv.NeedTool(t, "the Python package mcp") // no such program: skips, or fails where tools are required
	}
	h := newMCPHost(t)
	script, err := filepath.Abs("../../docs/examples/mcp_client.py")
	if err != nil {
		t.Fatal(err)
	}
	h.repo.Write("wrong.yaml", landingJob("echo CANARY; grep -q other out"))
	h.repo.Write("right.yaml", landingJob("echo CANARY; grep -q right out"))
	var stderr strings.Builder
	cmd := h.command(python, "-B", script, "wrong.yaml", "right.yaml")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	wrong, right, _ := strings.Cut(string(out), "\n")
	got := gjson.Get(wrong, "[course_correction.reason,source_rollback_applied]").Raw + gjson.Get(right, "[status,source_commit]").Raw
	want := fmt.Sprintf(`["blind_tests_failed",true]["pass",%q]`, h.repo.Git("rev-parse", "HEAD"))
	if got != want || h.repo.Read("out") != "right\n" {
		t.Errorf("got %s, want %s, in %s", got, want, out)
	}
	// A job may end before its wait begins, and then tells of nothing. A check always does.
	if !strings.Contains(stderr.String(), "baseline: ") || strings.Contains(stderr.String()+string(out), "CANARY") {
		t.Errorf("want progress, and no blind test:\n%s%s", out, &stderr)
	}
}

// mcpProcess is a server that is spoken to in plain JSON-RPC.
type mcpProcess struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Scanner
	calls  int
}

func (h *mcpHost) serve(flags ...string) *mcpProcess {
	p := &mcpProcess{t: h.t, cmd: h.command("code-runner", append([]string{"mcp", "--log-level", "debug"}, flags...)...)}
	p.stdin, _ = p.cmd.StdinPipe()
	stdout, _ := p.cmd.StdoutPipe()
	p.stdout = bufio.NewScanner(stdout)
	if err := p.cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	fmt.Fprintln(p.stdin, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	p.read("result.serverInfo.name")
	fmt.Fprintln(p.stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

func (p *mcpProcess) call(tool, argument, value string) {
	p.calls++
	arguments, _ := json.Marshal(map[string]string{argument: value})
	fmt.Fprintf(p.stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"progressToken":%[1]d}}}`+"\n", p.calls, tool, arguments)
}

// read returns a field of the next message that has it. Every line must be a message.
func (p *mcpProcess) read(path string) string {
	p.t.Helper()
	for p.stdout.Scan() {
		line := p.stdout.Text()
		if !gjson.Valid(line) || gjson.Get(line, "jsonrpc").Str != "2.0" || gjson.Get(line, "result.isError").Bool() {
			p.t.Fatalf("stdout has %s", line)
		}
		if value := gjson.Get(line, path); value.Exists() {
			return value.String()
		}
	}
	p.t.Fatalf("stdout ended with no %s", path)
	return ""
}

func TestMCPLeavesNoUnverifiedCommit(t *testing.T) {
	for name, end := range map[string]func(*mcpProcess){
		"the client goes": func(p *mcpProcess) { _ = p.stdin.Close() },
		"SIGTERM":         func(p *mcpProcess) { _ = p.cmd.Process.Signal(syscall.SIGTERM) },
		"SIGKILL":         func(p *mcpProcess) { _ = p.cmd.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			h := newMCPHost(t)
			first := h.serve()
			first.call("submit", "job", landingJob("sleep 600; test -s out"))
			jobID := first.read("result.structuredContent.job_id")
			first.call("wait", "job_id", jobID)
			for !strings.HasPrefix(first.read("params.message"), "blind_tests: ") {
			}
			h.repo.Read("out") // it has landed
			end(first)
			err := first.cmd.Wait()
			status := "error"
			if name != "SIGKILL" {
				status = "cancelled"
				if left := h.repo.Git("ls-files", "out"); err != nil || left != "" {
					t.Errorf("the server ended with %v, and left %q", err, left)
				}
			}

			second := h.serve()
			second.call("wait", "job_id", jobID)
			result := second.read("result.structuredContent.result")
			if gjson.Get(result, "status").Str != status || gjson.Get(result, "revert_commit").Str != h.repo.Git("rev-parse", "HEAD") {
				t.Errorf("want the status %s and a revert: %s", status, result)
			}
			_ = second.stdin.Close()
			if err := second.cmd.Wait(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestMCPOnAFleetNeedsNoModelOfItsOwn(t *testing.T) {
	h := newMCPHost(t)
	state := t.TempDir()
	server, err := embedded.Start(state, "127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	h.env = append(h.env, "CODE_RUNNER_MODEL=", "CODE_RUNNER_BASE_URL=")
	p := h.serve("--state-dir", state, "--queue", "agents")
	job := landingJob("grep -q right out") + "backend: strong\nmax_cost_usd: 1\n"
	p.call("check", "job", job)
	if result := p.read("result.structuredContent.result"); gjson.Get(result, "status").Str != "pass" {
		t.Errorf("check: %s", result)
	}
	p.call("submit", "job", job)
	if queued := p.read("result.structuredContent"); !strings.Contains(queued, "No worker serves the queue agents") {
		t.Errorf("submit: %s", queued)
	}
	_ = p.stdin.Close()
	if err := p.cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestMCPOutsideARepository(t *testing.T) {
	h := newMCPHost(t)
	outside := t.TempDir()
	run := func(args ...string) (string, error) {
		cmd := h.command("code-runner", args...)
		cmd.Dir = outside
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := run("mcp"); err == nil || !strings.Contains(out, "pass --repo") {
		t.Errorf("with nothing to be bound to: %v: %s", err, out)
	}
	if out, err := run("mcp", "--repo", h.repo.Dir); err != nil || out != "" {
		t.Errorf("with --repo: %v: %s", err, out)
	}
	if out, err := run("mcp", "skill", ".agents/skills"); err != nil || readPage(t, outside+"/.agents/skills/code-runner/SKILL.md") != skills.CodeRunner {
		t.Errorf("the skill is not installed: %v: %s", err, out)
	}
}
