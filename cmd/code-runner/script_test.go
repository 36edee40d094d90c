package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/model/scripted"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"code-runner": main})
}

// TestScript runs the scenarios in testdata/script, which its README describes.
func TestScript(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) { // under nohup; a program inherits an ignored signal, but not a caught one
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	testscript.Run(t, testscript.Params{
		Dir:                "../../testdata/script",
		RequireUniqueNames: true,
		Setup:              setUpScenario,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": cmdExits, "json": cmdJSON, "capture": cmdCapture, "expand": cmdExpand, "only": cmdOnly, "example": cmdExample,
			"fits": cmdFits, "requests": cmdRequests, "seen": cmdSeen,
			"start": cmdStart, "await": cmdAwait, "signal": cmdSignal, "finish": cmdFinish, "running": cmdRunning,
		},
	})
}

// scenario is what a script's commands share.
type scenario struct {
	scripts    []*scripted.Script
	hung       chan struct{} // closed once a request reaches a round that hangs
	background *startedProgram
}

func scenarioOf(ts *testscript.TestScript) *scenario { return ts.Value("scenario").(*scenario) }

func setUpScenario(env *testscript.Env) error {
	model, err := scripted.Start()
	if err != nil {
		return err
	}
	env.Defer(model.Close)
	s := &scenario{hung: make(chan struct{})}
	env.Values["scenario"] = s

	testdata, err := filepath.Abs("../../testdata")
	if err != nil {
		return err
	}
	work := env.WorkDir
	for name, value := range map[string]string{
		"HOME": work + "/home", "XDG_CONFIG_HOME": work + "/config", "XDG_STATE_HOME": work + "/state",
		"GIT_CONFIG_GLOBAL": work + "/gitconfig", "GIT_CONFIG_NOSYSTEM": "1", "TESTDATA": testdata,
		"GORACE": "atexit_sleep_ms=0", "MODEL_URL": model.URL(), "NONCE": strconv.Itoa(1e8 + rand.IntN(9e8)),
	} {
		env.Setenv(name, value)
	}
	config := fmt.Sprintf("repos: [%q]\nbackends: {main: {api: openai-chat, base_url: %q, model: scripted}}\n", work+"/**", model.URL())
	if runtime.GOOS != "linux" {
		config += "sandbox: {mode: none}\n"
	}
	return errors.Join(
		os.MkdirAll(work+"/home", 0o755),
		writeIfAbsent(work+"/config/code-runner/config.yaml", config),
		writeIfAbsent(work+"/gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"),
		s.loadReplies(model, work+"/replies.yaml", env.Getenv("NONCE")),
		commitRepo(env),
	)
}

func writeIfAbsent(path, text string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// commitRepo makes the folder repo, if there is one, a repository, and starts the script there.
func commitRepo(env *testscript.Env) error {
	dir := filepath.Join(env.WorkDir, "repo")
	if _, err := os.Stat(dir); err != nil {
		return nil
	}
	env.Cd = dir
	cmd := exec.Command("sh", "-c", "git init -q && git add . && git commit -qm start")
	cmd.Dir, cmd.Env = dir, env.Vars
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("commit the repository: %w: %s", err, out)
	}
	return nil
}

func (s *scenario) loadReplies(model *scripted.Server, path, nonce string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.scripts = append(s.scripts, model.Script("", scripted.Do()))
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	var replies map[string][]struct {
		Write   map[string]string
		Shell   string
		GiveUp  string `yaml:"give_up"`
		Text    string
		Status  int
		Hang    bool
		Propose map[string]any
		Read    []string
		Plan    map[string]any
	}
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(&replies); err != nil {
		return fmt.Errorf("replies.yaml: %w", err)
	}
	announce := sync.OnceFunc(func() { close(s.hung) })
	for marker, specs := range replies {
		var rounds []scripted.Round
		for _, spec := range specs {
			round := scripted.Round{Text: spec.Text, Status: spec.Status}
			for _, path := range spec.Read {
				round.Calls = append(round.Calls, scripted.Tool("read_file", map[string]any{"path": path}))
			}
			for _, path := range slices.Sorted(maps.Keys(spec.Write)) {
				round.Calls = append(round.Calls, scripted.Write(path, spec.Write[path]))
			}
			if spec.Shell != "" {
				round.Calls = append(round.Calls, scripted.Shell(strings.ReplaceAll(spec.Shell, "$NONCE", nonce)))
			}
			if spec.GiveUp != "" {
				round.Calls = append(round.Calls, scripted.Tool("give_up", map[string]any{"reason": spec.GiveUp}))
			}
			if spec.Propose != nil {
				round.Calls = append(round.Calls, scripted.Tool("propose_check", spec.Propose))
				round.More = true
			}
			if spec.Plan != nil {
				round.Calls = append(round.Calls, scripted.Tool("propose_plan", spec.Plan))
				round.More = true
			}
			if spec.Hang {
				round.Before = func(ctx context.Context) { announce(); <-ctx.Done() }
			}
			rounds = append(rounds, round)
		}
		role, marker, hasRole := strings.Cut(marker, "::")
		if !hasRole {
			role, marker = "", role
		}
		s.scripts = append(s.scripts, model.ScriptFor(role, marker, rounds...))
	}
	return nil
}

func usage(ts *testscript.TestScript, ok bool, form string) {
	if !ok {
		ts.Fatalf("usage: %s", form)
	}
}

func cmdExits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "exits STATUS PROGRAM ARG...")
	wantStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func wantStatus(ts *testscript.TestScript, err error, want string) {
	got := "0"
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		got = strconv.Itoa(exit.ExitCode())
	} else if ok {
		got = "signal"
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit status is %s (%v), want %s", got, err, want)
	}
}

func cmdJSON(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "json FILE PATH=VALUE...")
	for _, arg := range args[1:] {
		path, want, _ := strings.Cut(arg, "=")
		if got := jsonAt(ts, args[0], path); got != want {
			ts.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
}

func cmdFits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "fits SCHEMA FIELD...")
	printed := ts.ReadFile("stdout")
	var output map[string]any
	ts.Check(json.Unmarshal([]byte(printed), &output))
	var schema jsonschema.Schema
	ts.Check(ts.Exec("code-runner", "schema", args[0]))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &schema))
	resolved, err := schema.Resolve(nil)
	ts.Check(err)
	ts.Check(resolved.Validate(output))
	fields, required := slices.Sorted(maps.Keys(output)), slices.Sorted(slices.Values(schema.Required))
	if !slices.Equal(fields, args[1:]) || !slices.Equal(required, args[1:]) {
		ts.Fatalf("the output has %q and the schema requires %q, want %q", fields, required, args[1:])
	}
	fmt.Fprint(ts.Stdout(), printed) // for the script's next line
}

// jsonAt returns a string as it is, and any other value as JSON. A file of
// several values reads as a list of them.
func jsonAt(ts *testscript.TestScript, file, path string) string {
	var values []any
	for decoder := json.NewDecoder(strings.NewReader(ts.ReadFile(file))); decoder.More(); {
		var value any
		ts.Check(decoder.Decode(&value))
		values = append(values, value)
	}
	var value any = values
	if len(values) == 1 {
		value = values[0]
	}
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if field, ok := object[key]; ok {
			value = field
		} else if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			value = list[i]
		} else {
			ts.Fatalf("%s has no %s", file, path)
		}
	}
	if text, ok := value.(string); ok {
		return text
	}
	text, err := json.Marshal(value)
	ts.Check(err)
	return string(text)
}

func cmdCapture(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 2 || len(args) == 3), "capture VARIABLE FILE [PATH]")
	if len(args) == 3 {
		ts.Setenv(args[0], jsonAt(ts, args[1], args[2]))
	} else {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
	}
}

func cmdExpand(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "expand FILE...")
	for _, file := range args {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o644))
	}
}

func cmdOnly(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "only PROGRAM...")
	dir, err := os.MkdirTemp(ts.Getenv("WORK"), "bin")
	ts.Check(err)
	for _, program := range args {
		path, err := exec.LookPath(program)
		ts.Check(err)
		ts.Check(os.Symlink(path, filepath.Join(dir, program)))
	}
	ts.Setenv("PATH", dir)
}

func cmdRequests(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "requests COUNT")
	total := 0
	for _, script := range scenarioOf(ts).scripts {
		total += script.Requests()
	}
	if strconv.Itoa(total) != args[0] {
		ts.Fatalf("the model had %d requests, want %s", total, args[0])
	}
}

func cmdSeen(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 1, "[!] seen TEXT")
	seen := slices.ContainsFunc(scenarioOf(ts).scripts, func(s *scripted.Script) bool { return strings.Contains(s.Seen(), args[0]) })
	if seen == neg {
		ts.Fatalf("the model saw %q: %t", args[0], seen)
	}
}
