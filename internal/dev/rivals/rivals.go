// Package rivals runs other coding agents on their own, as their makers ship them,
// for the benchmark and the eval to compare with. They run in the sandbox, where
// the model's port is their only network.
package rivals

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/glob"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// Rival is another coding agent. Its settings are only those that let it run
// unattended and offline, and wait for a slow machine.
type Rival struct {
	Name string
	// Version is known once it has been found.
	Version string

	pypi, command string
	// args may hold {model}, {task}, {check} and {reports}, a folder that it may write.
	args           []string
	env, homeFiles map[string]string
	// state begins the names of the files that it keeps for itself in a repository.
	state string
	// takesFiles says that the files which it may change go after args.
	takesFiles bool
	// saidDone reads its verdict on its own work from its reports. It is nil for a rival that gives none.
	saidDone func(reports Files) bool

	program, venv string
}

// Aider keeps its repository map and linter, and runs the check after each edit. It picks
// its edit format by the model's name. It makes no commits, since each would cost it a call.
var Aider = Rival{
	Name: "aider", pypi: "aider-chat", command: "aider", state: ".aider", takesFiles: true,
	args: []string{
		"--model=openai/{model}", "--message={task}", "--test-cmd={check}", "--auto-test", "--yes-always", "--timeout=86400",
		"--no-check-update", "--no-analytics", "--no-show-release-notes", "--no-show-model-warnings",
		"--no-gitignore", "--no-detect-urls", "--no-pretty", "--no-fancy-input", "--no-auto-commits",
	},
	// With this cache filled, it uses its bundled list of models and downloads none.
	homeFiles: map[string]string{".aider/caches/model_prices_and_context_window.json": `{"none": {}}`},
}

// Mini is mini-swe-agent with its default config.
var Mini = Rival{
	Name: "mini-swe-agent", pypi: "mini-swe-agent", command: "mini",
	args: []string{
		"--model=openai/{model}", "--task={task}", "--yolo", "--exit-immediately", "--output={reports}/trajectory.json",
		"--config=mini.yaml", "--config=model.model_kwargs.timeout=86400", "--config=environment.timeout=120",
	},
	env: map[string]string{
		"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors",
		// It would spend minutes on repeating a call that was refused for good.
		"MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
	},
	saidDone: func(reports Files) bool {
		var trajectory struct {
			Info struct {
				ExitStatus string `json:"exit_status"`
			}
		}
		err := json.Unmarshal([]byte(reports["trajectory.json"]), &trajectory)
		return err == nil && trajectory.Info.ExitStatus == "Submitted"
	},
}

// GivesVerdict reports whether the rival ever says that its work is done.
func (r Rival) GivesVerdict() bool { return r.saidDone != nil }

// HowToInstall says how to get the rival, and to name it with a command-line flag.
func (r Rival) HowToInstall(flag string) string {
	return fmt.Sprintf("python3 -m venv DIR && DIR/bin/pip install %s, then add %s DIR/bin/%s", r.pypi, flag, r.command)
}

// At returns the rival as installed with that program, which must lie in a virtual environment.
func (r Rival) At(program string) (Rival, error) {
	found, err := exec.LookPath(program)
	if err != nil {
		return r, fmt.Errorf("%s is not installed: %w", r.Name, err)
	}
	found, err = filepath.Abs(found)
	if err != nil {
		return r, err
	}
	r.program = hostpath.Real(found)
	r.venv = filepath.Dir(filepath.Dir(r.program))
	prefix := strings.ReplaceAll(r.pypi, "-", "_") + "-"
	records, _ := filepath.Glob(filepath.Join(r.venv, "lib/python*/site-packages", prefix+"*.dist-info"))
	if len(records) == 0 || !hostpath.Exists(r.venv, "pyvenv.cfg") {
		return r, fmt.Errorf("%s is not in a virtual environment that holds %s", program, r.pypi)
	}
	r.Version = strings.TrimSuffix(strings.TrimPrefix(filepath.Base(records[0]), prefix), ".dist-info")
	return r, nil
}

// Task is what every agent is told.
type Task struct {
	Prompt, Check string
	// Allowlist has the paths or globs that may be changed.
	Allowlist []string
}

// Allows reports whether the allowlist covers a path.
func (t Task) Allows(name string) bool {
	return slices.ContainsFunc(t.Allowlist, func(pattern string) bool { return glob.Match(glob.Readings(pattern), name) })
}

// message is the task for an agent that takes only text.
func (t Task) message() string {
	return fmt.Sprintf("%s\n\nThis command must pass: %s\nChange only these files: %s", t.Prompt, t.Check, strings.Join(t.Allowlist, " "))
}
