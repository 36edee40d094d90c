// Package orchestrate reads, writes, edits and amends orchestrate-plan YAML, the
// format that can hold any task graph.
package orchestrate

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

const (
	kind     = "orchestrate-plan"
	maxTasks = 10_000
)

var limits = document.Limits{Bytes: plan.MaxBytes, Depth: 32, Nodes: 1_000_000}

var (
	planKeys = strings.Fields(`version kind metadata execution capability_overlap questions_blockers lanes tasks
		repo_root repo branch env defaults regression_check scope notes derived_from final_gate waivers`)
	executionKeys = strings.Fields("max_concurrency wave_barrier scheduling_policy stop_on_failure repo_root")
)

// reader turns YAML into a plan, and notes each fault on the way.
type reader struct {
	plan     *plan.Plan
	recipes  plan.Recipes
	shared   []*yaml.Node // keys and values that each task has unless it gives its own
	defaults []*yaml.Node // likewise, but only for the tasks that run as jobs
	task     string       // the id of the task being read
}

// Read reads an orchestrate-plan in YAML or JSON. It never fails: faults are
// in the plan's Findings.
func Read(data []byte, recipes plan.Recipes) *plan.Plan {
	r := &reader{plan: &plan.Plan{Format: plan.Orchestrate}, recipes: recipes}
	root, err := document.Parse(data, limits)
	if err != nil {
		r.note(plan.Unreadable(err))
		return r.plan
	}
	tasks := document.Get(root, "tasks")
	switch {
	case tasks == nil && document.Get(root, "prompt") != nil:
		r.fail(root, "run it with `code-runner run`", "this is a job, not a plan")
	case tasks == nil || tasks.Kind != yaml.SequenceNode || len(tasks.Content) == 0:
		r.fail(cmp.Or(tasks, root), "list them under tasks; `code-runner plan new` writes an example", "the plan has no list of tasks")
	case len(tasks.Content) > maxTasks:
		r.fail(tasks, "split it into several plans", "the plan has more than %d tasks", maxTasks)
	default:
		r.readHeader(root)
		r.readDefaults(root)
		r.readExecution(document.Get(root, "execution"))
		r.readLanes(document.Get(root, "lanes"))
		for _, node := range tasks.Content {
			t := r.readTask(node)
			if t != nil {
				r.plan.Tasks = append(r.plan.Tasks, t)
			}
		}
	}
	return r.plan
}

func (r *reader) readHeader(root *yaml.Node) {
	p := r.plan
	metadata := document.Get(root, "metadata")
	r.checkKeys(root, planKeys)
	if v := document.Get(root, "version"); v != nil {
		if n, _ := document.Int(v); n != 1 {
			r.fail(v, "write version: 1, or upgrade code-runner", "this release reads only version 1 of the format")
		}
	}
	named := r.text(root, "kind")
	if named != "" && named != kind {
		r.fail(document.Get(root, "kind"), "write kind: "+kind, "kind %q is not a plan's", named)
	}
	p.Title, p.Goal = r.text(metadata, "title"), r.text(metadata, "goal")
	p.Root = cmp.Or(r.text(root, "repo_root"), r.text(document.Get(root, "execution"), "repo_root"), r.text(metadata, "repo_root"))
	p.Notes = r.texts(root, "notes")
	p.DerivedFrom = r.texts(root, "derived_from")
	if gate := r.text(root, "final_gate"); gate != "" {
		p.Gate = &proto.Check{Command: gate}
	}
	about := preamble{metadata, document.Get(root, "capability_overlap")}
	p.Preamble = about.asJSON()
	p.Rules = about.check
	ReadBlockersAndWaivers(p, root)
	if env := document.Get(root, "env"); env != nil {
		f := jobfile.FromNode(mapping(scalar("env", env.Line), env))
		p.Env = f.Job.Env
		r.note((&plan.Task{Line: env.Line}).FindingsIn(f)...)
	}
	for key, value := range document.Fields(root) {
		if key.Value == "repo" || key.Value == "branch" {
			r.shared = append(r.shared, key, value)
		}
	}
}

func (r *reader) readExecution(node *yaml.Node) {
	p := r.plan
	if node != nil && node.Kind != yaml.MappingNode {
		r.fail(node, "write max_concurrency and the other settings below it", "execution is %s, not a map", document.Describe(node))
	}
	r.checkKeys(node, executionKeys)
	if v := document.Get(node, "max_concurrency"); v != nil {
		if n, ok := document.Int(v); ok && n >= 1 {
			p.MaxConcurrency = int(min(n, maxTasks))
		} else {
			r.fail(v, "write a whole number from 1", "max_concurrency is not a number of tasks")
		}
	}
	p.WaveBarrier = r.flag(node, "wave_barrier")
	p.StopOnFailure = r.flag(node, "stop_on_failure")
	policy := r.text(node, "scheduling_policy")
	switch word(policy) {
	case "", "dependency_only":
	case "wave_then_dependency":
		p.WaveBarrier = true
	default:
		r.fail(document.Get(node, "scheduling_policy"), "write dependency_only or wave_then_dependency", "%q is not a scheduling policy", policy)
	}
}

func (r *reader) readLanes(list *yaml.Node) {
	seen := map[string]bool{}
	for _, node := range document.Items(list) {
		lane := plan.Lane{ID: cmp.Or(r.text(node, "id"), strings.TrimSpace(node.Value)), Label: r.text(node, "label")}
		switch {
		case lane.ID == "":
			r.fail(node, `give it one, such as id: "0"`, "a lane has no id")
		case seen[lane.ID]:
			r.fail(node, "give each lane its own id", "lane %q is declared twice", lane.ID)
		default:
			seen[lane.ID] = true
			r.plan.Lanes = append(r.plan.Lanes, lane)
		}
	}
}

// checkKeys refuses a misspelt key, and warns of any other unknown one. A key that
// starts with x- or a dot is the user's own, such as a home for anchors.
func (r *reader) checkKeys(node *yaml.Node, known []string) {
	for key := range document.Fields(node) {
		name := key.Value
		switch {
		case slices.Contains(known, name) || strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "."):
		case meantKey(name, known) != "":
			r.failMisspelt(key, known)
		default:
			r.note(plan.Warnf(key.Line, "remove it, or start its name with x-", "unknown key %.100q is ignored", name))
		}
	}
}

// meantKey returns the known key of which name is a misspelling, or "".
func meantKey(name string, known []string) string {
	nearest, edits := document.Nearest(name, known)
	if !jobfile.IsNearMiss(nearest, edits) {
		return ""
	}
	return nearest
}

func (r *reader) failMisspelt(key *yaml.Node, known []string) {
	meant := meantKey(key.Value, known)
	r.fail(key, "rename it to "+meant, "unknown key %.100q looks like a slip for %s", key.Value, meant)
}

func (r *reader) fail(at *yaml.Node, fix, format string, args ...any) {
	found := plan.Errorf(max(at.Line, 1), fix, format, args...)
	found.Task = r.task
	r.note(found)
}

func (r *reader) note(findings ...plan.Finding) {
	r.plan.Findings = append(r.plan.Findings, findings...)
}

// text returns a map's value as it was typed, so that 1.10 is not 1.1.
func (r *reader) text(parent *yaml.Node, key string) string {
	node := document.Get(parent, key)
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		r.fail(node, `write one value, in quotes if it holds ": " or starts with a bracket`, "%s is %s, not text", key, document.Describe(node))
	}
	return strings.TrimSpace(node.Value)
}

func (r *reader) texts(parent *yaml.Node, key string) (texts []string) {
	for _, item := range document.Items(document.Get(parent, key)) {
		if item.Kind != yaml.ScalarNode {
			r.fail(item, "write a list of plain values", "%s holds %s", key, document.Describe(item))
		} else if text := strings.TrimSpace(item.Value); text != "" && !document.IsNull(item) {
			texts = append(texts, text)
		}
	}
	return texts
}

func (r *reader) flag(parent *yaml.Node, key string) bool {
	node := document.Get(parent, key)
	if node == nil {
		return false
	}
	value, ok := document.Bool(node)
	if !ok {
		r.fail(node, "write true or false", "%s is neither true nor false", key)
	}
	return value
}

// word spells a setting in one way.
func word(text string) string { return strings.ReplaceAll(strings.ToLower(text), "-", "_") }

// prose flattens any value into lines. A list item with a colon in it is a map to YAML.
func prose(node *yaml.Node) (lines []string) {
	switch {
	case document.IsNull(node):
	case node.Kind == yaml.MappingNode:
		for key, value := range document.Fields(node) {
			lines = append(lines, strings.TrimSpace(key.Value+": "+strings.Join(prose(value), "; ")))
		}
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			lines = append(lines, prose(item)...)
		}
	case strings.TrimSpace(node.Value) != "":
		lines = []string{strings.TrimSpace(node.Value)}
	}
	return lines
}

func scalar(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

func mapping(keysAndValues ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: keysAndValues}
}
