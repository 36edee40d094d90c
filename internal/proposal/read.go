// Package proposal reads the plan that a model hands in, and judges all of it that needs
// no command: its form, its size, its graph and its paths. It starts no process.
package proposal

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// The limits of a proposal. Sizes are in bytes.
const (
	MaxTasks = 60

	maxBytes     = 256 << 10
	maxQuestions = 10
	maxFiles     = 20
	maxLine      = 300
	maxQuestion  = 1000
	maxCommand   = 2000
	maxPrompt    = 12 << 10
	maxFaults    = 20
)

var (
	planKeys = strings.Fields("tasks questions plan_type device")
	taskKeys = strings.Fields("id title kind prompt files check command skill depends_on requirements")
)

// Read decodes the arguments of propose_plan. If it returns any fault, the proposal is of no use.
// Scalars are taken as typed, since models also write an id as a number.
func Read(arguments string) (p proto.PlanProposal, faults []string) {
	if len(arguments) > maxBytes {
		return p, []string{fmt.Sprintf("The proposal is too large: it has over %d KiB. Propose fewer tasks, with shorter prompts", maxBytes>>10)}
	}
	root, err := document.Parse([]byte(arguments), document.Limits{Bytes: maxBytes, Depth: 8, Nodes: 50_000})
	if err != nil {
		return p, []string{"The proposal is not a valid JSON object: " + problem.From(err).Cause}
	}
	r := &reader{where: "The proposal"}
	p = r.plan(root)
	return p, r.faults[:min(len(r.faults), maxFaults)]
}

type reader struct {
	where  string // the part that is being read
	faults []string
}

func (r *reader) fail(format string, args ...any) {
	r.faults = append(r.faults, r.where+": "+fmt.Sprintf(format, args...))
}

func (r *reader) plan(root *yaml.Node) proto.PlanProposal {
	p := proto.PlanProposal{Tasks: []proto.ProposedTask{}}
	if !r.isObject(root, planKeys) {
		return p
	}
	p.Type = oneOf(r, root, "plan_type", proto.PlanCode, proto.PlanDesign, proto.PlanHybrid)
	p.Device = r.line(root, "device", maxLine)
	for _, question := range r.list(root, "questions", maxQuestions, maxQuestion) {
		p.Questions = append(p.Questions, text.OneLine(question))
	}
	tasks := document.Items(document.Get(root, "tasks"))
	switch {
	case len(tasks) > MaxTasks:
		r.fail("it is too large, with %d tasks. At most %d are allowed, so join some, or plan only a first part", len(tasks), MaxTasks)
		return p
	case len(tasks) == 0 && len(p.Questions) == 0:
		r.fail("it has neither tasks nor questions")
	}
	for i, node := range tasks {
		r.where = fmt.Sprintf("tasks[%d]", i)
		p.Tasks = append(p.Tasks, r.task(node))
	}
	return p
}

func (r *reader) task(node *yaml.Node) proto.ProposedTask {
	if !r.isObject(node, taskKeys) {
		return proto.ProposedTask{}
	}
	t := proto.ProposedTask{
		ID: r.line(node, "id", 40), Title: text.OneLine(r.text(node, "title", maxLine)), Prompt: r.text(node, "prompt", maxPrompt),
		Kind:  oneOf(r, node, "kind", proto.KindRefactor, proto.KindApproval, proto.KindReproduction),
		Check: r.line(node, "check", maxCommand), Command: r.line(node, "command", maxCommand), Skill: r.line(node, "skill", maxLine),
		Files: r.list(node, "files", maxFiles, maxLine), DependsOn: r.list(node, "depends_on", MaxTasks, maxLine),
		Requirements: r.list(node, "requirements", 100, 40),
	}
	if t.ID == "" || t.Title == "" {
		r.fail("a task needs an id and a title")
	}
	return t
}

func (r *reader) isObject(node *yaml.Node, known []string) bool {
	if node.Kind != yaml.MappingNode {
		r.fail("it is %s, and must be an object", document.Describe(node))
		return false
	}
	for key := range document.Fields(node) {
		if !slices.Contains(known, key.Value) {
			r.fail("%.40q is not a field. The fields are %s", key.Value, strings.Join(known, ", "))
		}
	}
	return true
}

func (r *reader) text(parent *yaml.Node, key string, limit int) string {
	return r.scalar(document.Get(parent, key), key, limit)
}

func (r *reader) scalar(node *yaml.Node, key string, limit int) string {
	switch {
	case node == nil || document.IsNull(node):
		return ""
	case node.Kind != yaml.ScalarNode:
		r.fail("%s holds %s, where text belongs", key, document.Describe(node))
	case len(node.Value) > limit:
		r.fail("%s is too long: it may have %d bytes", key, limit)
	case strings.ContainsFunc(node.Value, isControl):
		r.fail("%s has a control character", key)
	}
	return strings.TrimSpace(strings.ReplaceAll(node.Value, "\r\n", "\n"))
}

// line reads text that a person must be able to see all of, such as a command that is to be approved.
func (r *reader) line(parent *yaml.Node, key string, limit int) string {
	line := r.text(parent, key, limit)
	if !isVisibleLine(line) {
		r.fail("%s must be one line, with no invisible characters", key)
	}
	return line
}

func (r *reader) list(parent *yaml.Node, key string, most, limit int) (list []string) {
	items := document.Items(document.Get(parent, key))
	if len(items) > most {
		r.fail("%s is too large: it may have %d entries", key, most)
		return nil
	}
	for _, item := range items {
		if entry := r.scalar(item, key, limit); entry != "" {
			list = append(list, entry)
		}
	}
	return text.Unique(list)
}

func oneOf[T ~string](r *reader, parent *yaml.Node, key string, choices ...T) T {
	given := T(strings.ToLower(r.text(parent, key, maxLine)))
	if given != "" && !slices.Contains(choices, given) {
		r.fail("%s must be one of %q, or be left out", key, choices)
	}
	return given
}
