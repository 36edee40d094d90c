package orchestrate

import (
	"encoding/json"
	"errors"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Amendment replaces a task by others, for as long as the task is not edited.
type Amendment struct {
	Task   string            `json:"task"`
	Digest string            `json:"digest"`
	Reason proto.Reason      `json:"reason"`
	With   []json.RawMessage `json:"with"` // tasks, each of which follows the one before
	// Patch, in place of With, is merged into the task's job as the plan has that now.
	Patch json.RawMessage `json:"patch,omitempty"`
	// Revision, in place of either, is what the plan role has made of the task.
	Revision *plan.Revision `json:"revision,omitempty"`
}

// Describe says what the task becomes.
func (a Amendment) Describe() string {
	if a.Patch != nil {
		return "amended by " + text.OneLine(string(a.Patch))
	}
	return "the correction for " + string(a.Reason) + " has it"
}

// Approve is [Amend] for a correction that a person has approved.
func Approve(t *plan.Task, c *proto.CourseCorrection) *Amendment {
	if c == nil || isAboutWrittenTests(t, c) {
		return nil
	}
	if c.PlanPatch == nil || c.RecommendedAction == proto.ActionUseLocal || c.RecommendedAction == proto.ActionUseScillm || len(c.SplitTasks) > 0 {
		approved := *c
		approved.NeedsApproval = false
		return Amend(t, &approved)
	}
	if _, err := withPatch(t, c.PlanPatch); err != nil {
		return nil
	}
	return &Amendment{Task: t.ID, Digest: t.Digest(), Reason: c.Reason, Patch: c.PlanPatch}
}

// isAboutWrittenTests reports whether a correction would move or change a check that the task
// does not have itself, since write_tests gave it to the job.
func isAboutWrittenTests(t *plan.Task, c *proto.CourseCorrection) bool {
	visible, blind := t.LacksTests()
	var patch map[string]json.RawMessage
	_ = json.Unmarshal(c.PlanPatch, &patch) // with no patch, it names no field
	moves := len(c.SplitTasks) > 0 || c.RecommendedAction == proto.ActionUseLocal || c.RecommendedAction == proto.ActionUseScillm
	return t.WriteTests && (visible && (moves || patch["definition_of_done"] != nil) || blind && patch["blind_tests"] != nil)
}

// withPatch returns a copy of a task with a merge patch made to its job.
func withPatch(t *plan.Task, patch json.RawMessage) (*plan.Task, error) {
	original, _ := json.Marshal(t.Job) // it was read as JSON
	amended, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}
	out := *t
	out.Job = proto.Job{}
	return &out, json.Unmarshal(amended, &out.Job)
}

// IDs lists the tasks that take the old one's place.
func (a Amendment) IDs() (ids []string) {
	for _, data := range a.With {
		var task struct{ ID string }
		_ = json.Unmarshal(data, &task) // Amend wrote it
		ids = append(ids, task.ID)
	}
	return ids
}

// Amend turns a course correction into an amendment. It returns nil if the remedy
// is not mechanical, or needs a person's approval.
func Amend(t *plan.Task, c *proto.CourseCorrection) *Amendment {
	if c == nil || c.NeedsApproval || t.Recipe != nil || t.Runner.OnHost() || isAboutWrittenTests(t, c) {
		return nil
	}
	var patches []any
	switch {
	case len(c.SplitTasks) == 2:
		patches = split(c.SplitTasks, t.WriteTests)
	case c.RecommendedAction == proto.ActionUseLocal:
		patches = []any{map[string]any{"runner": plan.Local, "prompt": nil, "allowlist": nil, "read_context": nil, "blind_tests": nil,
			"regression_check": nil, "format": nil, "write_tests": nil}}
	case c.RecommendedAction == proto.ActionUseScillm:
		patches = []any{map[string]any{"runner": plan.Scillm}}
	case c.PlanPatch != nil:
		patches = []any{c.PlanPatch}
	}
	a := &Amendment{Task: t.ID, Digest: t.Digest(), Reason: c.Reason}
	original, _ := json.Marshal(t.Fields())
	for _, patch := range patches {
		data, _ := json.Marshal(patch)
		amended, err := jsonpatch.MergePatch(original, data)
		if err != nil || jsonpatch.Equal(original, amended) {
			return nil
		}
		a.With = append(a.With, amended)
	}
	if len(a.With) == 0 {
		return nil
	}
	return a
}

// split turns preflight's two halves into patches on the task, so that the first
// keeps the blind tests and variables that a correction never quotes.
func split(halves []json.RawMessage, writesTests bool) []any {
	var code, verify struct {
		ID, Title string
		Done      *proto.Check `json:"definition_of_done"`
	}
	if err := errors.Join(json.Unmarshal(halves[0], &code), json.Unmarshal(halves[1], &verify)); err != nil {
		return nil
	}
	first := map[string]any{"id": code.ID, "runner": plan.Scillm, "definition_of_done": nil}
	if writesTests { // they take the place of the check
		first["runner"] = plan.CodeRunner
	}
	if code.Done != nil { // the offline part, which may be green already
		first = map[string]any{"id": code.ID, "baseline": proto.BaselineAny,
			"definition_of_done": map[string]any{"command": code.Done.Command, "assertion": nil, "junit_xml": nil}}
	}
	return []any{first, map[string]any{"id": verify.ID, "title": verify.Title, "runner": plan.Local,
		"prompt": nil, "allowlist": nil, "read_context": nil, "blind_tests": nil, "apply_to_source": nil, "base_patches": nil,
		"regression_check": nil, "format": nil, "write_tests": nil}}
}

// Amended returns a copy of the plan with those amendments made that still fit, in order.
func Amended(p *plan.Plan, amendments []Amendment) *plan.Plan {
	out := *p
	out.Tasks = slices.Clone(p.Tasks)
	out.Findings = slices.Clone(p.Findings)
	for _, a := range amendments {
		at := slices.IndexFunc(out.Tasks, func(t *plan.Task) bool { return t.ID == a.Task && t.Digest() == a.Digest })
		if at < 0 {
			continue
		}
		if a.Revision != nil {
			out.Tasks = slices.Replace(out.Tasks, at, at+1, out.Revised(out.Tasks[at], *a.Revision)...)
			continue
		}
		if a.Patch != nil {
			if patched, err := withPatch(out.Tasks[at], a.Patch); err == nil {
				out.Tasks[at] = patched
			}
			continue
		}
		tasks := (&reader{plan: &out}).readReplacements(out.Tasks[at], a.With)
		if len(tasks) == 0 {
			continue
		}
		handOnBox(&out, out.Tasks[at], tasks[len(tasks)-1])
		last := tasks[len(tasks)-1].ID
		for i, t := range out.Tasks {
			if n := slices.Index(t.DependsOn, a.Task); n >= 0 {
				rewired := *t
				rewired.DependsOn = slices.Replace(slices.Clone(t.DependsOn), n, n+1, last)
				out.Tasks[i] = &rewired
			}
		}
		out.Tasks = slices.Replace(out.Tasks, at, at+1, tasks...)
	}
	return &out
}

// handOnBox has a task's box follow the last of the tasks that replace it.
func handOnBox(p *plan.Plan, old, heir *plan.Task) {
	if !old.HasBox {
		return
	}
	heir.HasBox = true
	mark := p.Mark
	p.Mark = func(t *plan.Task, done bool) error {
		if t.ID == heir.ID {
			t = old
		}
		return mark(t, done)
	}
}

// readReplacements reads a chain of tasks that takes old's place, in the graph and in the file.
func (r *reader) readReplacements(old *plan.Task, written []json.RawMessage) (tasks []*plan.Task) {
	dependsOn := old.DependsOn
	for _, data := range written {
		node, err := document.Parse(data, limits)
		if err != nil {
			continue
		}
		t := r.readTask(node)
		if t == nil {
			continue
		}
		r.note(old.FindingsIn(t.JobFile)...)
		t.JobFile = nil // its lines are not the plan's
		t.Line, t.DependsLine, t.LaneLine = old.Line, old.DependsLine, old.LaneLine
		t.Lane, t.DependsOn = old.Lane, dependsOn
		t.Optional, t.Done, t.Once = old.Optional, old.Done, old.Once
		t.Preconditions = old.Preconditions
		t.WriteTests = t.WriteTests || old.WriteTests && t.MakesChange() // a flag may have asked since
		tasks = append(tasks, t)
		dependsOn = []string{t.ID}
	}
	return tasks
}
