package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// taskKeys are a task's own. Every other key belongs to its job.
var taskKeys = strings.Fields(`id task_id title runner mode lane depends_on dependencies optional done always keep_running
	preconditions command skill skill_command skill_args prompt implementation tests gate model agent executor recipe with`)

// preconditionKeys names the key that holds each type's target.
var preconditionKeys = map[string]string{PathExists: "path", ServiceReachable: "url", EnvVarSet: "var", CommandSucceeds: "command"}

func (r *reader) readTask(node *yaml.Node) *Task {
	defer func() { r.task = "" }()
	if node.Kind != yaml.MappingNode {
		r.fail(node, "write id, title and the other fields below one dash", "a task is %s, not a map of fields", document.Describe(node))
		return nil
	}
	r.task = cmp.Or(r.text(node, "id"), r.text(node, "task_id"))
	t := &Task{
		ID: r.task, Line: node.Line, Lane: r.text(node, "lane"), DependsOn: r.dependencies(node),
		Optional: r.flag(node, "optional"), Done: r.flag(node, "done"), Always: r.flag(node, "always"), KeepRunning: r.flag(node, "keep_running"),
		Preconditions: r.preconditions(node), Command: r.text(node, "command"),
		Skill: r.text(node, "skill"), SkillArgs: r.skillArgs(node), Recipe: r.recipe(node),
	}
	t.file = jobfile.FromNode(r.jobNode(node))
	t.Job = withoutDefaults(t.file.Job)
	t.Title = cmp.Or(t.file.Job.Title, firstLine(t.Command), t.Skill, firstLine(cmp.Or(t.Job.DefinitionOfDone, &proto.Check{}).Command))
	t.dependsLine = cmp.Or(document.Get(node, "depends_on"), document.Get(node, "dependencies"), node).Line
	t.laneLine = cmp.Or(document.Get(node, "lane"), node).Line
	r.route(t, node)
	return t
}

// jobNode gathers the fields of a task that make its job.
func (r *reader) jobNode(task *yaml.Node) *yaml.Node {
	job := mapping()
	job.Line = task.Line
	add := func(key string, value *yaml.Node) {
		if document.Get(job, key) == nil {
			job.Content = append(job.Content, scalar(key, value.Line), value)
		}
	}
	for key, value := range document.Fields(task) {
		switch name := key.Value; {
		case document.IsNull(value) || strings.HasPrefix(name, "x-"):
		case name == "job_id" || name == "output_dir":
			r.fail(key, "remove it; the run directory has each task's artifacts", "a task cannot set %s", name)
		case name == "title" || !slices.Contains(taskKeys, name) && (jobfile.IsField(name) || !r.slip(key, taskKeys)):
			job.Content = append(job.Content, key, value)
		}
	}
	if prompt := r.prompt(task); prompt != "" {
		add("prompt", scalar(prompt, cmp.Or(document.Get(task, "prompt"), task).Line))
	}
	if model := document.Get(task, "model"); model != nil {
		add("backend", model)
	}
	for key, value := range document.Fields(mapping(r.shared...)) {
		if document.Get(task, "cwd") == nil || key.Value != "repo" {
			add(key.Value, value)
		}
	}
	return job
}

// prompt joins all that a task says to the model.
func (r *reader) prompt(task *yaml.Node) string {
	parts := []string{r.text(task, "prompt")}
	if parts[0] == "" {
		if len(prose(document.Get(task, "implementation"))) == 0 {
			return ""
		}
		parts = prose(document.Get(task, "title"))
	}
	for _, section := range [][2]string{{"implementation", "Steps:"}, {"tests", "Tests:"}, {"gate", "It is done when:"}} {
		if lines := prose(document.Get(task, section[0])); len(lines) > 0 {
			parts = append(parts, section[1]+"\n- "+strings.Join(lines, "\n- "))
		}
	}
	return strings.Join(parts, "\n\n")
}

// route settles the runner, by the task's shape unless it names one.
func (r *reader) route(t *Task, node *yaml.Node) {
	mode, named := word(r.text(node, "mode")), r.text(node, "runner")
	if !slices.Contains([]string{"", "iterative", "one_shot", "review"}, mode) {
		r.fail(document.Get(node, "mode"), "write iterative, one_shot or review", "%q is not a mode", mode)
	}
	has := t.file.Has
	switch t.Runner = Runner(strings.ReplaceAll(word(named), "_", "-")); {
	case slices.Contains([]Runner{CodeRunner, Local, Scillm, Skill}, t.Runner):
	case t.Skill != "":
		t.Runner = Skill
	case !has("prompt") || t.Command != "" && r.text(node, "prompt") == "":
		t.Runner = Local
	case has("allowlist") && has("definition_of_done") && mode != "review" && mode != "one_shot":
		t.Runner = CodeRunner
	default:
		t.Runner = Scillm
	}
	if name := word(named); name != "" && name != "subagent_service" && name != word(string(t.Runner)) {
		r.fail(document.Get(node, "runner"), "write code-runner, local, scillm or skill, or leave it out", "%q is not a runner", named)
	}
	t.Review = t.Runner == Scillm && mode == "review"
}

// dependencies also takes "1, 2", since no id holds a comma.
func (r *reader) dependencies(task *yaml.Node) (ids []string) {
	seen := map[string]bool{}
	for _, text := range append(r.texts(task, "depends_on"), r.texts(task, "dependencies")...) {
		for id := range strings.SplitSeq(text, ",") {
			if id = strings.TrimSpace(id); id != "" && !seen[id] {
				seen[id], ids = true, append(ids, id)
			}
		}
	}
	return ids
}

func (r *reader) preconditions(task *yaml.Node) (list []Precondition) {
	for _, node := range document.Items(document.Get(task, "preconditions")) {
		c := Precondition{Type: word(r.text(node, "type"))}
		key, known := preconditionKeys[c.Type]
		if !known {
			r.fail(node, "give it a type: "+strings.Join(slices.Sorted(maps.Keys(preconditionKeys)), ", "), "a precondition has no known type")
			continue
		}
		if c.Target = r.text(node, key); c.Target == "" {
			r.fail(node, "add "+key, "the precondition %s has no %s", c.Type, key)
			continue
		}
		if scheme, _, _ := strings.Cut(c.Target, "://"); c.Type == ServiceReachable && !strings.HasPrefix(scheme, "${") &&
			!slices.Contains([]string{"http", "https", "tcp"}, strings.ToLower(scheme)) {
			r.fail(node, "start it with http://, https:// or tcp://", "service_reachable cannot reach this kind of url")
		}
		list = append(list, c)
	}
	return list
}

// skillArgs takes a list, a line of words, or a map of flags.
func (r *reader) skillArgs(task *yaml.Node) []string {
	args, node := strings.Fields(r.text(task, "skill_command")), document.Get(task, "skill_args")
	switch {
	case node == nil:
	case node.Kind == yaml.MappingNode:
		for key := range document.Fields(node) {
			args = append(args, "--"+strings.TrimLeft(key.Value, "-"))
			args = append(args, r.texts(node, key.Value)...)
		}
	case node.Kind == yaml.SequenceNode:
		args = append(args, r.texts(task, "skill_args")...)
	case strings.ContainsAny(node.Value, `'"\`):
		r.fail(node, "write it as a list, with one argument an item", "skill_args holds quotes, but no shell reads it")
	default:
		args = append(args, strings.Fields(node.Value)...)
	}
	return args
}

func (r *reader) recipe(task *yaml.Node) Recipe {
	name := r.text(task, "recipe")
	if name == "" {
		return nil
	}
	if r.recipes[name] == nil {
		r.fail(document.Get(task, "recipe"), "write one of: "+strings.Join(slices.Sorted(maps.Keys(r.recipes)), ", "), "%q is not a recipe", name)
		return nil
	}
	recipe := r.recipes[name]()
	if with := document.Get(task, "with"); with != nil {
		text, err := document.JSON(with)
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.DisallowUnknownFields()
			err = decoder.Decode(recipe)
		}
		if err != nil {
			r.fail(with, "write it as `code-runner plan convert` does", "with does not suit the recipe %s: %v", name, err)
		}
	}
	return recipe
}

// withoutDefaults leaves only what a job's author has to say.
func withoutDefaults(job proto.Job) proto.Job {
	usual := jobfile.FromNode(mapping(scalar("edits", 0), scalar(string(job.Edits), 0))).Job
	clearIf(&job.CommitMessage, job.Title)
	clearIf(&job.Baseline, usual.Baseline)
	clearIf(&job.BlindGate, usual.BlindGate)
	clearIf(&job.BlindAttempts, usual.BlindAttempts)
	clearIf(&job.Network, usual.Network)
	clearIf(&job.MaxRounds, usual.MaxRounds)
	clearIf(&job.TimeoutSeconds, usual.TimeoutSeconds)
	job.Title = ""
	if *job.CommitOnSuccess == job.ApplyToSource {
		job.CommitOnSuccess = nil
	}
	if *job.RollbackOnFailure {
		job.RollbackOnFailure = nil
	}
	checks := []*proto.Check{job.DefinitionOfDone}
	for i := range job.BlindTests {
		checks = append(checks, &job.BlindTests[i].Check)
	}
	for _, check := range checks {
		if check != nil {
			clearIf(&check.TimeoutSeconds, usualCheck.TimeoutSeconds)
			clearIf(&check.TestResults, usualCheck.TestResults)
			if slices.Equal(check.Assertion, usualCheck.Assertion) {
				check.Assertion = nil
			}
		}
	}
	return job
}

var usualCheck = jobfile.FromNode(mapping(scalar("definition_of_done", 0), scalar("true", 0))).Job.DefinitionOfDone

func clearIf[T comparable](field *T, usual T) {
	if *field == usual {
		*field = *new(T)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
