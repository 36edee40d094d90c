package plan

import (
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/proto"
)

// Amendment replaces a task by others, for as long as the task is not edited.
type Amendment struct {
	Task   string            `json:"task"`
	Digest string            `json:"digest"`
	Reason proto.Reason      `json:"reason"`
	With   []json.RawMessage `json:"with"` // tasks, each of which follows the one before
}

// FirstID is the id of the first task that takes the old one's place.
func (a Amendment) FirstID() string {
	var first struct{ ID string }
	if len(a.With) > 0 {
		_ = json.Unmarshal(a.With[0], &first) // Amend wrote it
	}
	return first.ID
}

// Amend turns a course correction into an amendment. It returns nil if the remedy
// is not mechanical, or needs a person's approval.
func Amend(t *Task, c *proto.CourseCorrection) *Amendment {
	if c == nil || c.NeedsApproval || t.Recipe != nil || t.Runner.OnHost() {
		return nil
	}
	var patches []any
	switch {
	case len(c.SplitTasks) == 2:
		patches = split(c.SplitTasks)
	case c.RecommendedAction == proto.ActionUseLocal:
		patches = []any{map[string]any{"runner": Local, "prompt": nil, "allowlist": nil, "read_context": nil, "blind_tests": nil}}
	case c.RecommendedAction == proto.ActionUseScillm:
		patches = []any{map[string]any{"runner": Scillm}}
	case c.PlanPatch != nil:
		patches = []any{c.PlanPatch}
	}
	a := &Amendment{Task: t.ID, Digest: t.Digest(), Reason: c.Reason}
	original, _ := json.Marshal(t.written())
	for _, patch := range patches {
		text, _ := json.Marshal(patch)
		amended, err := jsonpatch.MergePatch(original, text)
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

// split words preflight's two halves as patches on the task, so that the first
// keeps the blind tests and variables that a correction never quotes.
func split(halves []json.RawMessage) []any {
	var code, verify struct {
		ID, Title string
		Done      *proto.Check `json:"definition_of_done"`
	}
	if json.Unmarshal(halves[0], &code) != nil || json.Unmarshal(halves[1], &verify) != nil {
		return nil
	}
	first := map[string]any{"id": code.ID, "runner": Scillm, "definition_of_done": nil}
	if code.Done != nil { // the offline part, which may be green already
		first = map[string]any{"id": code.ID, "baseline": proto.BaselineAny,
			"definition_of_done": map[string]any{"command": code.Done.Command, "assertion": nil, "junit_xml": nil}}
	}
	return []any{first, map[string]any{"id": verify.ID, "title": verify.Title, "runner": Local,
		"prompt": nil, "allowlist": nil, "read_context": nil, "blind_tests": nil, "apply_to_source": nil, "base_patches": nil}}
}

// Amended returns a copy of the plan with those amendments made that still fit, in order.
func (p *Plan) Amended(amendments []Amendment) *Plan {
	out := *p
	out.Tasks, out.Problems = slices.Clone(p.Tasks), slices.Clone(p.Problems)
	for _, a := range amendments {
		at := slices.IndexFunc(out.Tasks, func(t *Task) bool { return t.ID == a.Task && t.Digest() == a.Digest })
		if at < 0 {
			continue
		}
		old, last := out.Tasks[at], ""
		var tasks []*Task
		for _, text := range a.With {
			node, err := document.Parse(text, limits)
			if err != nil {
				continue
			}
			if t := (&reader{plan: &out}).readTask(node); t != nil {
				out.Problems = append(out.Problems, fileProblems(old, t.file)...)
				t.Line, t.Lane, t.DependsOn, t.Optional, t.Done = old.Line, old.Lane, old.DependsOn, old.Optional, old.Done
				t.Preconditions, t.file, t.dependsLine, t.laneLine = old.Preconditions, nil, old.dependsLine, old.laneLine
				if last != "" {
					t.DependsOn = []string{last}
				}
				tasks, last = append(tasks, t), t.ID
			}
		}
		if last == "" {
			continue
		}
		for i, t := range out.Tasks {
			if n := slices.Index(t.DependsOn, old.ID); n >= 0 {
				rewired := *t
				rewired.DependsOn = slices.Replace(slices.Clone(t.DependsOn), n, n+1, last)
				out.Tasks[i] = &rewired
			}
		}
		out.Tasks = slices.Replace(out.Tasks, at, at+1, tasks...)
	}
	return &out
}
