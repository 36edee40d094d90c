package orchestrate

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
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// taskKeys are a task's own. Every other key belongs to its job.
var taskKeys = strings.Fields(`id task_id title runner mode lane depends_on dependencies optional done once always keep_running
	preconditions command skill skill_command skill_args prompt implementation tests gate model agent executor recipe with write_tests skills`)

// draftedKeys are a task's own too. No other key is taken for a slip for one of these, since plans have had keys like them.
var draftedKeys = strings.Fields("ask_approval skill_use requirements")

func (r *reader) readTask(node *yaml.Node) *plan.Task {
	defer func() { r.task = "" }()
	if node.Kind != yaml.MappingNode {
		r.fail(node, "write id, title and the other fields below one dash", "a task is %s, not a map of fields", document.Describe(node))
		return nil
	}
	r.task = cmp.Or(r.text(node, "id"), r.text(node, "task_id"))
	t := &plan.Task{
		ID: r.task, Line: node.Line, Lane: r.text(node, "lane"), DependsOn: r.dependencies(node),
		Optional: r.flag(node, "optional"), Done: r.flag(node, "done"), Once: r.flag(node, "once"),
		Always: r.flag(node, "always"), KeepRunning: r.flag(node, "keep_running"),
		Preconditions: r.preconditions(node), Command: r.text(node, "command"),
		Skill: r.text(node, "skill"), SkillArgs: r.skillArgs(node), Recipe: r.recipe(node),
		WriteTests: r.flag(node, "write_tests"), AskApproval: r.flag(node, "ask_approval"), Skills: names(prose(document.Get(node, "skills"))),
		SkillUse: plan.SkillUse(r.text(node, "skill_use")), Requirements: prose(document.Get(node, "requirements")),
	}
	if isModelOrigin(document.Get(node, "origin")) {
		t.Origin = proto.OriginModel
	}
	job := r.jobNode(node)
	t.JobFile = jobfile.FromNode(job)
	r.route(t, node)
	if len(r.defaults) > 0 && (!t.Runner.OnHost() || t.Recipe != nil) {
		t.JobFile = jobfile.FromNode(r.withDefaults(job))
	}
	t.Job = withoutDefaults(t.JobFile.Job)
	t.Title = cmp.Or(t.JobFile.Job.Title, firstLine(t.Command), t.Skill, firstLine(cmp.Or(t.Job.DefinitionOfDone, &proto.Check{}).Command))
	t.DependsLine = cmp.Or(document.Get(node, "depends_on"), document.Get(node, "dependencies"), node).Line
	t.LaneLine = cmp.Or(document.Get(node, "lane"), node).Line
	return t
}

func isModelOrigin(value *yaml.Node) bool {
	return value != nil && word(strings.TrimSpace(value.Value)) == string(proto.OriginModel)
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
		name := key.Value
		switch {
		case document.IsNull(value) || strings.HasPrefix(name, "x-"):
		case name == "job_id" || name == "output_dir":
			r.fail(key, "remove it; the run directory has each task's artifacts", "a task cannot set %s", name)
		case name != "title" && slices.Contains(taskKeys, name): // the task's own
		case slices.Contains(draftedKeys, name), name == "origin" && isModelOrigin(value):
		case !jobfile.IsField(name) && meantKey(name, taskKeys) != "":
			r.failMisspelt(key, taskKeys)
		default:
			job.Content = append(job.Content, key, value)
		}
	}
	prompt := r.prompt(task)
	if prompt != "" {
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
	for _, section := range []struct{ key, heading string }{{"implementation", "Steps:"}, {"tests", "Tests:"}, {"gate", "It is done when:"}} {
		if lines := prose(document.Get(task, section.key)); len(lines) > 0 {
			parts = append(parts, section.heading+"\n- "+strings.Join(lines, "\n- "))
		}
	}
	return strings.Join(parts, "\n\n")
}

// route chooses the runner, by the task's shape unless it names one.
func (r *reader) route(t *plan.Task, node *yaml.Node) {
	mode := word(r.text(node, "mode"))
	named := r.text(node, "runner")
	if !slices.Contains([]string{"", "iterative", "one_shot", "review"}, mode) {
		r.fail(document.Get(node, "mode"), "write iterative, one_shot or review", "%q is not a mode", mode)
	}
	has := t.JobFile.Has
	t.Runner = plan.Runner(strings.ReplaceAll(word(named), "_", "-"))
	switch {
	case slices.Contains([]plan.Runner{plan.CodeRunner, plan.Local, plan.Scillm, plan.Skill}, t.Runner):
	case t.Skill != "":
		t.Runner = plan.Skill
	case !has("prompt") || t.Command != "" && r.text(node, "prompt") == "":
		t.Runner = plan.Local
	case t.AskApproval && !t.WriteTests && mode == "" && !has("allowlist") && !has("definition_of_done"):
		t.Runner = plan.Local
	case (t.WriteTests || has("allowlist") && has("definition_of_done")) && mode != "review" && mode != "one_shot":
		t.Runner = plan.CodeRunner
	default:
		t.Runner = plan.Scillm
	}
	if name := word(named); name != "" && name != "subagent_service" && name != word(string(t.Runner)) {
		r.fail(document.Get(node, "runner"), "write code-runner, local, scillm or skill, or leave it out", "%q is not a runner", named)
	}
	t.Review = t.Runner == plan.Scillm && mode == "review"
}

func (r *reader) dependencies(task *yaml.Node) []string {
	return names(append(r.texts(task, "depends_on"), r.texts(task, "dependencies")...))
}

// names also takes "1, 2", since no id or name holds a comma.
func names(lists []string) (ids []string) {
	for _, list := range lists {
		for id := range strings.SplitSeq(list, ",") {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	return text.Unique(slices.DeleteFunc(ids, func(id string) bool { return id == "" }))
}

func (r *reader) preconditions(task *yaml.Node) (list []plan.Precondition) {
	for _, node := range document.Items(document.Get(task, "preconditions")) {
		c := plan.Precondition{Type: word(r.text(node, "type"))}
		key, known := plan.PreconditionKeys[c.Type]
		if !known {
			r.fail(node, "give it a type: "+strings.Join(slices.Sorted(maps.Keys(plan.PreconditionKeys)), ", "), "a precondition has no known type")
			continue
		}
		c.Target = r.text(node, key)
		if c.Target == "" {
			r.fail(node, "add "+key, "the precondition %s has no %s", c.Type, key)
			continue
		}
		if c.Type == plan.ServiceReachable && !mayBeReachable(c.Target) {
			r.fail(node, "start it with http://, https:// or tcp://", "service_reachable cannot reach this kind of url")
		}
		list = append(list, c)
	}
	return list
}

// mayBeReachable allows a URL that starts with a variable, whose value is not known yet.
func mayBeReachable(url string) bool {
	scheme, _, _ := strings.Cut(url, "://")
	return strings.HasPrefix(scheme, "${") || slices.Contains([]string{"http", "https", "tcp"}, strings.ToLower(scheme))
}

// skillArgs takes a list, a line of words, or a map of flags.
func (r *reader) skillArgs(task *yaml.Node) []string {
	args := strings.Fields(r.text(task, "skill_command"))
	node := document.Get(task, "skill_args")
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

func (r *reader) recipe(task *yaml.Node) plan.Recipe {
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
		if err := decodeStrictly(with, recipe); err != nil {
			r.fail(with, "write it as `code-runner plan convert` does", "with does not suit the recipe %s: %v", name, err)
		}
	}
	return recipe
}

func decodeStrictly(node *yaml.Node, value any) error {
	data, err := document.JSON(node)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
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
	if job.RegressionCheck != nil {
		checks = append(checks, &job.RegressionCheck.Check)
	}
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
