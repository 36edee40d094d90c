package preflight

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// splitAtServer makes two plan tasks of a job that checks a live server: the code
// change, and then the check. The first has no blind tests, since a correction
// never quotes one, and no definition of done unless the job's has an offline part.
func (r *Report) splitAtServer() []map[string]any {
	job := r.job
	id := cmp.Or(job.TaskID, "task")
	id = id[:min(len(id), 120)]
	code := map[string]any{"id": id + "-code", "task_id": id + "-code", "runner": "code-runner", "title": job.Title}
	maps.Copy(code, r.carriedFields())
	if offline := offlinePart(r.done.spec.Command); offline != "" {
		code["definition_of_done"] = proto.Check{Command: offline, TimeoutSeconds: r.done.spec.TimeoutSeconds}
	}
	verify := map[string]any{
		"id": id + "-verify", "task_id": id + "-verify", "runner": "local", "title": "Check the running server: " + job.Title,
		"depends_on": []string{id + "-code"}, "command": r.done.spec.Command, "definition_of_done": r.done.spec,
	}
	if job.Cwd != "" {
		verify["cwd"] = job.Cwd
	}
	return []map[string]any{code, verify}
}

// carriedFields returns the fields that the job was given and the code task keeps.
func (r *Report) carriedFields() map[string]any {
	job := *r.job
	job.BlindTests, job.DefinitionOfDone = nil, nil
	job.JobID, job.OutputDir = "", ""
	if strings.Contains(job.Repo, "://") && strings.Contains(job.Repo, "@") && !strings.HasPrefix(job.Repo, "ssh://") {
		job.Repo = "" // it holds credentials
	}
	var all map[string]json.RawMessage
	if text, err := json.Marshal(job); err != nil || json.Unmarshal(text, &all) != nil {
		return nil
	}
	fields := map[string]any{}
	for name, value := range all {
		if r.file.Has(name) && name != "task_id" && name != "definition_of_done" && name != "env" {
			fields[name] = value
		}
	}
	return fields
}

// offlinePart returns the steps of "a && b" or "a; b" that come before the first
// call to a server, if they check anything.
func offlinePart(text string) string {
	var steps []string
	for _, step := range andSteps(statements(text)) {
		script, err := shell.Parse(source(text, step))
		if err != nil || step.Background || slices.ContainsFunc(script.Calls(), func(c shell.Call) bool { return addresses(c) != nil }) {
			break
		}
		steps = append(steps, source(text, step))
	}
	offline := strings.Join(steps, " && ")
	script, err := shell.Parse(offline)
	if err != nil || !slices.ContainsFunc(script.Calls(), func(c shell.Call) bool { return !inert[c.Name] }) {
		return ""
	}
	return offline
}

func andSteps(list []*syntax.Stmt) []*syntax.Stmt {
	var steps []*syntax.Stmt
	for _, statement := range list {
		if and, ok := statement.Cmd.(*syntax.BinaryCmd); ok && and.Op == syntax.AndStmt && !statement.Background {
			steps = append(steps, andSteps([]*syntax.Stmt{and.X, and.Y})...)
		} else {
			steps = append(steps, statement)
		}
	}
	return steps
}
