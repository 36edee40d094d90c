package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

const (
	// externalTimeout is for one run of the program. The job's own limit is usually shorter.
	externalTimeout = 2 * time.Hour
	// assumedContextTokens is what a program is told of a window that the config does not give.
	assumedContextTokens = 128000
)

// external is the worker that runs an outside coding agent in the sandbox, once
// a round. The program reaches its model through a gateway, and never has the key.
type external struct {
	role    Role
	backend Backend
	budget  *Budget
	log     *Transcript
	program config.Agent
	client  *model.Client
	notes   []string        // what did not last of the program's previous run
	dropped map[string]bool // the request fields that the transcript has named as left out
}

func newExternal(role Role, b Backend, client *model.Client, budget *Budget, log *Transcript) (worker, error) {
	program, err := b.Settings.Agent.Resolve()
	if err != nil {
		return nil, err
	}
	return &external{role: role, backend: b, budget: budget, log: log, program: program, client: client, dropped: map[string]bool{}}, nil
}

func (e *external) work(ctx context.Context, s Situation, r *Round) error {
	watch := &meter{backend: e.backend, tools: e.role.Tools, budget: e.budget, log: e.log, round: r, dropped: e.dropped}
	err := e.run(ctx, s, r, watch)
	if errors.Is(err, model.ErrBrokenOff) {
		e.log.note("running the program once more: " + err.Error())
		e.notes = append(e.notes, "It was cut short by a failure of the model's server.")
		err = e.run(ctx, s, r, watch)
	}
	return err
}

// run runs the program to its end, and keeps what it may of its edits.
func (e *external) run(ctx context.Context, s Situation, r *Round, watch *meter) error {
	prompt := e.role.Opening(s)
	if len(e.notes) > 0 {
		prompt += "\n\nAfter your previous turn:\n" + strings.Join(e.notes, "\n") + "\n"
	}
	e.log.write(entry{Kind: "prompt", Text: prompt})

	files := e.role.LikelyFiles()
	unmade := slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		_, err := e.role.Task.Read(name)
		return !errors.Is(err, fs.ErrNotExist)
	})
	before := e.role.Task.Snapshot()
	watch.last = model.Reply{}
	gateway := e.client.Gateway(ctx, watch)
	effect, err := e.role.Task.Edit(ctx, e.command(prompt, files, gateway))
	refusal := gateway.Close()
	if err != nil {
		return err
	}
	if err := e.dropUnused(ctx, unmade, watch.said.String()); err != nil {
		return err
	}
	e.notes = effect.Notes
	if watch.last.Cut { // some programs write whatever has come of a file
		e.role.Task.Restore(before)
		e.notes = append(e.notes, "Your last reply was cut off, so the edits of that turn were undone. Keep each reply short.")
		e.log.note("the program's last reply was not whole, so the edits of its run are undone")
	}
	r.DenyDropped(e.role.Task, effect.Denied, func(name string) bool { return !isToolState(name) })
	e.log.write(entry{Kind: "result", Tool: e.program.Program, Text: text.Excerpt(effect.Combined, maxResultBytes), Failed: effect.ExitCode != 0})
	return e.conclude(r, watch.last, refusal, effect, e.role.Task.Snapshot().Equal(s.Best.Files))
}

// conclude says what ended a run whose last call failed with refusal, or nil.
func (e *external) conclude(r *Round, last model.Reply, refusal error, effect worktree.Effect, unchanged bool) error {
	// An exit status says little: these programs fail after good edits, and succeed after none.
	switch {
	case errors.Is(refusal, errTooManyCalls):
		r.Trouble = "the limit on model calls in a round was reached"
	case errors.Is(refusal, model.ErrOverflow) && r.replies > 0:
		r.Trouble = "the conversation overflowed the model's window"
	case errors.Is(refusal, model.ErrSlip):
		r.Trouble = "the server could not read a tool call: " + model.Cause(refusal)
	case refusal != nil:
		return refusal
	case last.Refusal != "":
		r.refuse(last.Refusal)
	case r.replies > 0 || !unchanged:
		r.Trouble = faultOf(last)
	case effect.ExitCode == 0:
		r.Trouble = "the program ended without a reply from its model"
	default:
		return model.Unusable(e.backend.Name,
			fmt.Sprintf("%s exited with status %d before it called its model: %s", e.program.Program, effect.ExitCode, text.FitLine(text.Excerpt(effect.Combined, 600), 600)),
			"check agent.program, and that agent.read_paths covers all that it is installed in")
	}
	return nil
}

// dropUnused removes the empty files that a program makes of the new names in
// {files}, unless its model spoke of them.
func (e *external) dropUnused(ctx context.Context, unmade []string, said string) error {
	if !slices.Contains(e.program.Command, "{files}") {
		return nil
	}
	for _, name := range unmade {
		if content, err := e.role.Task.Read(name); err == nil && len(content) == 0 && !strings.Contains(said, name) {
			if err := e.role.Task.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *external) command(prompt string, files []string, gateway *model.Gateway) sandbox.Command {
	// Without namespaces this is a port of the host's, which jobs must not share.
	port := 20000 + rand.N(10000)
	fill := strings.NewReplacer("{base_url}", gateway.BaseURL(port), "{model}", e.backend.Settings.Model,
		"{context_tokens}", strconv.Itoa(cmp.Or(e.backend.Settings.ContextTokens, assumedContextTokens))).Replace
	var words []string
	for _, word := range e.program.Command {
		switch word {
		case "{prompt_file}":
			words = append(words, `"$prompt"`)
		case "{files}":
			for _, name := range files {
				words = append(words, shell.Quote("./"+name))
			}
		default:
			words = append(words, shell.Quote(fill(word)))
		}
	}
	// The project's own programs come first on PATH, and none of them may stand in for the agent.
	_, ownPath := e.program.Env["PATH"]
	if onHost, err := exec.LookPath(e.program.Command[0]); err == nil && filepath.IsAbs(onHost) && !ownPath {
		words[0] = shell.Quote(onHost)
	}
	env := maps.Clone(e.program.Env)
	for name, value := range env {
		env[name] = fill(value)
	}
	script := `set -e; prompt=$(mktemp); cat >"$prompt"` + "\n"
	for name, content := range e.program.HomeFiles {
		script += fmt.Sprintf("mkdir -p ~/%s; printf %%s %s >~/%s\n", shell.Quote(path.Dir(name)), shell.Quote(fill(content)), shell.Quote(name))
	}
	return sandbox.Command{
		Script: script + "exec " + strings.Join(words, " ") + ` <"$prompt"`,
		Stdin:  []byte(prompt), Env: env, Timeout: externalTimeout, ReadPaths: e.program.ReadPaths,
		Forward: []sandbox.Forward{{Port: port, Dial: gateway.Dial}},
	}
}

// isToolState reports whether a new file looks like a tool's own state or cache.
func isToolState(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || part == "__pycache__"
	})
}
