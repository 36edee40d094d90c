package orchestrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
)

// editableText is a plan's text beside its tree, with aliases and comments as they
// were written. An edit changes the tree, and rewrites only the lines of the part
// that it touched. Edits must go from the last line to the first.
type editableText struct {
	lines            []string
	file, top, tasks *yaml.Node
}

func readEditable(data []byte) (*editableText, error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	e := &editableText{lines: slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n")), file: new(yaml.Node)}
	if err := yaml.Unmarshal([]byte(text), e.file); err != nil || len(e.file.Content) == 0 {
		return nil, errors.Join(err, errors.New("no YAML"))
	}
	e.top = e.file.Content[0]
	e.tasks = document.Get(e.top, "tasks")
	if e.tasks == nil || e.tasks.Kind != yaml.SequenceNode {
		return nil, errors.New("no list of tasks")
	}
	return e, nil
}

func (e *editableText) appendTask(task *yaml.Node) error {
	last := len(e.tasks.Content) - 1
	e.tasks.Content = append(e.tasks.Content, task)
	if isFlow(e.tasks) {
		return e.rewriteAll()
	}
	from, to := e.taskLines(last)
	gap := last > 0 && strings.TrimSpace(e.lines[e.trimmedEnd(0, from, e.tasks.Column)]) == ""
	err := e.write(to, to, strings.Repeat(" ", e.tasks.Column-1)+"- ", task)
	if gap {
		e.lines = slices.Insert(e.lines, to, "\n")
	}
	return err
}

// removeTask leaves the comments above the task, which may head a whole section.
func (e *editableText) removeTask(i int) error {
	if isFlow(e.tasks) {
		e.tasks.Content = slices.Delete(e.tasks.Content, i, i+1)
		return e.rewriteAll()
	}
	from, to := e.taskLines(i)
	if strings.TrimSpace(e.lines[from-1]) == "" {
		from--
	}
	e.lines = slices.Delete(e.lines, from, to)
	return nil
}

func (e *editableText) setDependencies(i int, ids []string) error {
	task := e.tasks.Content[i]
	if task.Kind != yaml.MappingNode {
		return nil // an alias, which the caller's check reports
	}
	at := slices.IndexFunc(task.Content, func(n *yaml.Node) bool { return n.Value == "depends_on" || n.Value == "dependencies" })
	if at < 0 || at%2 == 1 { // they came with a merge
		at = len(task.Content)
		task.Content = append(task.Content, scalar("depends_on", 0), sequence())
	}
	key, old := task.Content[at], task.Content[at+1]
	list := restyle(sequence(ids...), "depends_on")
	for n, id := range ids {
		if kept := slices.IndexFunc(old.Content, func(item *yaml.Node) bool { return item.Value == id }); kept >= 0 {
			list.Content[n] = old.Content[kept] // with its quotes and comment
			list.Style = old.Style
		}
	}
	list.LineComment = old.LineComment
	key.HeadComment, key.FootComment = "", "" // their lines stay in the text
	task.Content[at+1] = list
	if isFlow(e.tasks) {
		return e.rewriteAll()
	}
	from, to := e.taskLines(i)
	switch {
	case isFlow(task):
		task.HeadComment, task.FootComment = "", ""
		return e.write(from, to, strings.Repeat(" ", e.tasks.Column-1)+"- ", task)
	case key.Line == 0:
		return e.write(to, to, strings.Repeat(" ", task.Content[0].Column-1), mapping(key, list))
	case at+2 < len(task.Content):
		to = e.trimmedEnd(key.Line, task.Content[at+2].Line-1, key.Column)
	}
	return e.write(key.Line-1, to, e.lines[key.Line-1][:key.Column-1], mapping(key, list))
}

// taskLines returns the lines of a task in a block list, counted from 0 and
// without the blanks and comments that follow it.
func (e *editableText) taskLines(i int) (from, to int) {
	column := e.tasks.Column
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	from = e.tasks.Content[i].Line - 1
	for from > 0 && indent(e.lines[from]) >= column {
		from--
	}
	for to = from + 1; to < len(e.lines); to++ {
		if line := e.lines[to]; indent(line) < column && !isBlankOrComment(line, column) {
			break
		}
	}
	return from, e.trimmedEnd(from+1, to, column)
}

// trimmedEnd returns where a range of lines ends, without its closing blanks and comments.
func (e *editableText) trimmedEnd(from, to, column int) int {
	for to > from && isBlankOrComment(e.lines[to-1], column) {
		to--
	}
	return to
}

// isBlankOrComment reports whether a line is blank or a comment. A # further right than
// column is taken for part of a value.
func isBlankOrComment(line string, column int) bool {
	text := strings.TrimSpace(line)
	return text == "" || text[0] == '#' && strings.IndexByte(line, '#') < column
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// write replaces lines by a node, whose first line follows prefix.
func (e *editableText) write(from, to int, prefix string, node *yaml.Node) error {
	text, err := encodeYAML(node)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line != "\n" {
			line = prefix + line
		}
		lines = append(lines, line)
		prefix = strings.Repeat(" ", len(prefix))
	}
	e.lines = slices.Replace(e.lines, from, to, lines...)
	return err
}

// rewriteAll serves a list in brackets, whose tasks may share lines. JSON stays JSON.
func (e *editableText) rewriteAll() error {
	if !json.Valid([]byte(strings.Join(e.lines, ""))) {
		return e.write(0, len(e.lines), "", e.file)
	}
	var indented bytes.Buffer
	text, err := document.JSON(e.top)
	if err == nil {
		err = json.Indent(&indented, text, "", "  ")
	}
	e.lines = []string{indented.String() + "\n"}
	return err
}
