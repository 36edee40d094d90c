package orchestrate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// Editor changes the tasks of a YAML or JSON plan, and leaves the rest of its text.
// It is good for one change.
type Editor struct {
	original []byte
	recipes  plan.Recipes
	plan     *plan.Plan
	text     *editableText
}

// NewEditor reads a plan for editing.
func NewEditor(data []byte, recipes plan.Recipes) (*Editor, error) {
	e := &Editor{original: data, recipes: recipes, plan: Read(data, recipes)}
	var err error
	e.text, err = readEditable(data)
	if err != nil || len(e.text.tasks.Content) != len(e.plan.Tasks) {
		return nil, errors.New("it is not a plain list of tasks in YAML or JSON; edit it by hand, or make it one with `code-runner plan convert`")
	}
	return e, nil
}

// Bytes returns the plan as it now stands, in the original's encoding.
func (e *Editor) Bytes() []byte {
	return document.EncodeLike(e.original, strings.Join(e.text.lines, ""))
}

// Add appends a task of FIELD=VALUE pairs, and returns its id.
func (e *Editor) Add(pairs []string, host plan.Host) (id string, err error) {
	task := mapping(scalar("id", 0), scalar(e.nextID(), 0))
	for _, pair := range splitPairs(pairs) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return "", fmt.Errorf("%q is no field; write FIELD=VALUE, such as command='make test'", pair)
		}
		if err := setField(task, strings.Split(name, "."), value); err != nil {
			return "", err
		}
	}
	id = task.Content[1].Value
	if err := e.text.appendTask(restyle(task, "")); err != nil {
		return "", err
	}
	edited := Read(e.Bytes(), e.recipes)
	if len(edited.Tasks) != len(e.plan.Tasks)+1 || !sameTasks(edited.Tasks[:len(e.plan.Tasks)], e.plan.Tasks) {
		return "", errors.New("its layout leaves no safe place for a task; add it by hand")
	}
	var faults []error
	for _, found := range plan.Validate(edited, host).Errors {
		if found.Task == id {
			faults = append(faults, fmt.Errorf("task %s: %s", id, found))
		}
	}
	return id, errors.Join(faults...)
}

// Remove deletes a task. Those that depended on it inherit its dependencies.
func (e *Editor) Remove(id string) error {
	at := slices.IndexFunc(e.plan.Tasks, func(t *plan.Task) bool { return t.ID == id })
	switch {
	case at < 0:
		return fmt.Errorf("it has no task %q; `code-runner plan dag` lists the ids", id)
	case len(e.plan.Tasks) == 1:
		return errors.New("a plan needs a task; add another first")
	case slices.ContainsFunc(e.plan.Tasks[at+1:], func(t *plan.Task) bool { return t.ID == id }):
		return fmt.Errorf("more than one task has the id %q; remove the right one by hand", id)
	}
	want := slices.Clone(e.plan.Tasks)
	for i, t := range slices.Backward(e.plan.Tasks) { // so that earlier lines keep their numbers
		var err error
		switch {
		case i == at:
			err = e.text.removeTask(i)
		case slices.Contains(t.DependsOn, id):
			want[i] = inheriting(t, e.plan.Tasks[at])
			err = e.text.setDependencies(i, want[i].DependsOn)
		}
		if err != nil {
			return err
		}
	}
	want = slices.Delete(want, at, at+1)
	if !sameTasks(Read(e.Bytes(), e.recipes).Tasks, want) {
		return fmt.Errorf("removing task %s would change other tasks, as when they share an anchor with it; remove it by hand", id)
	}
	return nil
}

// inheriting returns a copy of t that depends on what removed did, and not on removed.
func inheriting(t, removed *plan.Task) *plan.Task {
	heir := *t
	heir.DependsOn = slices.DeleteFunc(text.Unique(slices.Concat(t.DependsOn, removed.DependsOn)),
		func(id string) bool { return id == removed.ID || id == t.ID })
	return &heir
}

func sameTasks(a, b []*plan.Task) bool {
	return slices.EqualFunc(a, b, func(a, b *plan.Task) bool {
		return a.ID == b.ID && a.Digest() == b.Digest() && slices.Equal(a.DependsOn, b.DependsOn)
	})
}

func (e *Editor) nextID() string {
	last := 0
	for _, t := range e.plan.Tasks {
		whole, _, _ := strings.Cut(t.ID, ".")
		if n, err := strconv.Atoi(whole); err == nil {
			last = max(last, n)
		}
	}
	return strconv.Itoa(last + 1)
}

var nextPair = lazyregexp.New(`\|(\w+)[\w.]*=`)

// splitPairs also takes all the pairs in one argument, as "title=Lint|command=make lint".
func splitPairs(args []string) (pairs []string) {
	if len(args) != 1 {
		return args
	}
	all := args[0]
	from := 0
	for _, at := range nextPair.FindAllStringSubmatchIndex(all, -1) {
		if name := all[at[2]:at[3]]; slices.Contains(taskKeys, name) || jobfile.IsField(name) {
			pairs = append(pairs, all[from:at[0]])
			from = at[2]
		}
	}
	return append(pairs, all[from:])
}

// setField gives a field its first value, or makes it a list of the values given.
func setField(parent *yaml.Node, path []string, value string) error {
	name := path[0]
	old := document.Get(parent, name)
	if old == nil {
		old = sequence()
		if len(path) > 1 {
			old = mapping()
		}
		parent.Content = append(parent.Content, scalar(name, 0), old)
	}
	switch {
	case (old.Kind == yaml.MappingNode) != (len(path) > 1):
		return fmt.Errorf("%s is given both as a value and with fields; write %[1]s.FIELD=VALUE for each", name)
	case len(path) > 1:
		return setField(old, path[1:], value)
	case name == "depends_on":
		old.Content = append(old.Content, sequence(strings.Fields(strings.ReplaceAll(value, ",", " "))...).Content...)
	case name == "id" || old.Kind == yaml.SequenceNode && len(old.Content) == 0:
		*old = *scalar(value, 0)
	case old.Kind == yaml.ScalarNode:
		*old = *sequence(old.Value, value)
	default:
		old.Content = append(old.Content, scalar(value, 0))
	}
	return nil
}

func sequence(texts ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	for _, text := range texts {
		node.Content = append(node.Content, scalar(text, 0))
	}
	return node
}
