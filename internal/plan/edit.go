package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
)

// Editor changes the tasks of a YAML or JSON plan, and leaves the rest of its text.
// It is good for one change.
type Editor struct {
	original []byte
	recipes  Recipes
	plan     *Plan
	*manuscript
}

// NewEditor reads a plan for editing.
func NewEditor(data []byte, recipes Recipes) (*Editor, error) {
	e := &Editor{original: data, recipes: recipes, plan: ReadYAML(data, recipes)}
	var err error
	if e.manuscript, err = readManuscript(data); err != nil || len(e.tasks.Content) != len(e.plan.Tasks) {
		return nil, errors.New("it is not a plain list of tasks in YAML or JSON; edit it by hand, or make it one with `code-runner plan convert`")
	}
	return e, nil
}

// Bytes returns the plan as it now stands, in the original's encoding.
func (e *Editor) Bytes() []byte { return document.EncodeLike(e.original, strings.Join(e.lines, "")) }

// Add appends a task of FIELD=VALUE pairs, and returns its id.
func (e *Editor) Add(pairs []string, host Host) (id string, err error) {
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
	if err := e.appendTask(restyle(task, "")); err != nil {
		return "", err
	}
	edited := ReadYAML(e.Bytes(), e.recipes)
	if len(edited.Tasks) != len(e.plan.Tasks)+1 || !sameTasks(edited.Tasks[:len(e.plan.Tasks)], e.plan.Tasks) {
		return "", errors.New("its layout leaves no safe place for a task; add it by hand")
	}
	var faults []error
	for _, p := range Validate(edited, host).Errors {
		if p.Task == id {
			faults = append(faults, fmt.Errorf("task %s: %s; %s", id, p.Message, p.Fix))
		}
	}
	return id, errors.Join(faults...)
}

// Remove deletes a task. Those that depended on it inherit its dependencies.
func (e *Editor) Remove(id string) error {
	at := slices.IndexFunc(e.plan.Tasks, func(t *Task) bool { return t.ID == id })
	switch {
	case at < 0:
		return fmt.Errorf("it has no task %q; `code-runner plan dag` lists the ids", id)
	case len(e.plan.Tasks) == 1:
		return errors.New("a plan needs a task; add another first")
	case slices.ContainsFunc(e.plan.Tasks[at+1:], func(t *Task) bool { return t.ID == id }):
		return fmt.Errorf("more than one task has the id %q; remove the right one by hand", id)
	}
	var want []*Task
	var err error
	for i, t := range slices.Backward(e.plan.Tasks) { // so that earlier lines keep their numbers
		if i == at {
			err = cmp.Or(err, e.removeTask(i))
			continue
		}
		mended := *t
		if want = append(want, &mended); slices.Contains(t.DependsOn, id) {
			mended.DependsOn = nil
			for _, parent := range slices.Concat(t.DependsOn, e.plan.Tasks[at].DependsOn) {
				if parent != id && parent != t.ID && !slices.Contains(mended.DependsOn, parent) {
					mended.DependsOn = append(mended.DependsOn, parent)
				}
			}
			err = cmp.Or(err, e.setDependencies(i, mended.DependsOn))
		}
	}
	if slices.Reverse(want); err == nil && !sameTasks(ReadYAML(e.Bytes(), e.recipes).Tasks, want) {
		return fmt.Errorf("removing task %s would change other tasks, as when they share an anchor with it; remove it by hand", id)
	}
	return err
}

func sameTasks(a, b []*Task) bool {
	return slices.EqualFunc(a, b, func(a, b *Task) bool {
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

var nextPair = regexp.MustCompile(`\|(\w+)[\w.]*=`)

// splitPairs also takes all the pairs in one argument, as "title=Lint|command=make lint".
func splitPairs(args []string) (pairs []string) {
	if len(args) != 1 {
		return args
	}
	text, from := args[0], 0
	for _, at := range nextPair.FindAllStringSubmatchIndex(text, -1) {
		if name := text[at[2]:at[3]]; slices.Contains(taskKeys, name) || jobfile.IsField(name) {
			pairs, from = append(pairs, text[from:at[0]]), at[2]
		}
	}
	return append(pairs, text[from:])
}

func setField(parent *yaml.Node, path []string, value string) error {
	name, old := path[0], document.Get(parent, path[0])
	if old == nil {
		if old = sequence(); len(path) > 1 {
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
