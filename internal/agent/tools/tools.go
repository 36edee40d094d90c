// Package tools holds the tools with which a model reads and changes a task's
// files, and the reader that finds calls of them in a plain-text reply.
package tools

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

//go:embed tools.json
var toolsJSON []byte

// specs are the tools as a model is told of them.
var specs = func() (specs []model.Tool) {
	if err := json.Unmarshal(toolsJSON, &specs); err != nil {
		panic(err)
	}
	return specs
}()

// Workspace is what the tools work on.
type Workspace struct {
	Task *worktree.Task
	// Allowlist is the task's, as it was written. The tools quote it; the task enforces it.
	Allowlist      []string
	CommandTimeout time.Duration
	// Shown is what the conversation has seen, and the tools add to it. Only [Workspace.Tools] can do without one.
	Shown *Shown

	// Advise, if set, gives the lines to add to the reply when a command fails with that output.
	Advise func(output string) []string
}

// handler carries out one kind of call.
type handler struct {
	run    func(w Workspace, ctx context.Context, use loop.Use, args arguments) (string, error)
	writes bool
}

var handlers = map[string]handler{
	"read_file":   {run: Workspace.readFile},
	"list_files":  {run: Workspace.listFiles},
	"search":      {run: Workspace.search},
	"write_file":  {run: Workspace.writeFile, writes: true},
	"edit_file":   {run: Workspace.editFile, writes: true},
	"delete_file": {run: Workspace.deleteFile, writes: true},
	"run_command": {run: Workspace.runCommand},
	"give_up":     {run: Workspace.giveUp},
}

// Tools returns all the tools. A role may leave some out, and add its own.
func (w Workspace) Tools() []loop.Tool {
	w.Shown = cmp.Or(w.Shown, &Shown{})
	var tools []loop.Tool
	for _, spec := range specs {
		h := handlers[spec.Name]
		run := func(ctx context.Context, use loop.Use) (string, error) {
			var args arguments
			if err := ReadArguments(spec, use.Arguments, &args); err != nil {
				return "", err
			}
			reply, err := h.run(w, ctx, use, args)
			notes := w.Task.Notes()
			if err != nil && len(notes) > 0 {
				return "", fmt.Errorf("%w\n%s", err, strings.Join(notes, "\n"))
			}
			return strings.Join(append([]string{reply}, notes...), "\n"), err
		}
		tool := loop.Tool{Spec: spec, Writes: h.writes, Run: run, Subject: subject}
		if spec.Name == "write_file" {
			tool.Prepare = w.Shown.beginReply
		}
		tools = append(tools, tool)
	}
	return tools
}

func (Workspace) giveUp(_ context.Context, use loop.Use, args arguments) (string, error) {
	use.Round.GaveUp = cmp.Or(text.FitLine(args.Reason, 1000), "it gave no reason.")
	return "The task has ended.", nil
}

// Read returns a file as the model sees it, which is as UTF-8. One that a git filter has encrypted is an error.
func (w Workspace) Read(name string) ([]byte, error) { return w.read(context.Background(), name) }

func (w Workspace) read(ctx context.Context, name string) ([]byte, error) {
	if err := w.Task.Sealed(ctx, name); err != nil {
		if sealed, ok := errors.AsType[*worktree.DeniedError](err); ok {
			return nil, fmt.Errorf("%s cannot be read or edited: %s", name, sealed.Why)
		}
		return nil, err
	}
	return w.decoded(ctx, name)
}

func (w Workspace) decoded(ctx context.Context, name string) ([]byte, error) {
	content, err := w.Task.Read(name)
	content = w.Task.Decode(ctx, name, content)
	return []byte(encodingOf(content).Decode(content)), err
}

// encodingOf goes by a file's byte order mark, unless the file would not come back
// the same from being decoded. Its bytes are then left alone.
func encodingOf(content []byte) text.Encoding {
	if encoding := text.ByMark(content); encoding.Damage(content) < 0 {
		return encoding
	}
	return text.Encoding{}
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// TrackedPath returns the tracked or new file that a name leads to, from the job's folder and through
// any links. It returns "" for anything else, such as a hidden file or an ignored one that commands may read.
func (w Workspace) TrackedPath(name string) string {
	// Files resolves what comes before a pattern's last slash, and the empty rest matches only that.
	for file := range w.Task.Files(escapeGlob.Replace(name) + "/") {
		return file
	}
	return ""
}

// Writable returns up to n of the files that the allowlist covers, without walking the rest.
func (w Workspace) Writable(n int) (paths []string, more bool) {
	for name := range w.Task.Writable() {
		if len(paths) == n {
			return paths, true
		}
		paths = append(paths, name)
	}
	return paths, false
}
