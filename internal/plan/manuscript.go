package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
)

// manuscript is a plan's text beside its tree, with aliases and comments as they
// were written. An edit changes the tree, and rewrites only the lines of the part
// that it touched. Edits must go from the last line to the first.
type manuscript struct {
	lines            []string
	file, top, tasks *yaml.Node
}

func readManuscript(data []byte) (*manuscript, error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	m := &manuscript{lines: slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n")), file: new(yaml.Node)}
	if err := yaml.Unmarshal([]byte(text), m.file); err != nil || len(m.file.Content) == 0 {
		return nil, errors.Join(err, errors.New("no YAML"))
	}
	m.top = m.file.Content[0]
	if m.tasks = document.Get(m.top, "tasks"); m.tasks == nil || m.tasks.Kind != yaml.SequenceNode {
		return nil, errors.New("no list of tasks")
	}
	return m, nil
}

func (m *manuscript) appendTask(task *yaml.Node) error {
	last := len(m.tasks.Content) - 1
	if m.tasks.Content = append(m.tasks.Content, task); isFlow(m.tasks) {
		return m.rewriteAll()
	}
	from, to := m.taskLines(last)
	gap := last > 0 && strings.TrimSpace(m.lines[m.end(0, from, m.tasks.Column)]) == ""
	err := m.write(to, to, strings.Repeat(" ", m.tasks.Column-1)+"- ", task)
	if gap {
		m.lines = slices.Insert(m.lines, to, "\n")
	}
	return err
}

// removeTask leaves the comments above the task, which may head a whole section.
func (m *manuscript) removeTask(i int) error {
	if isFlow(m.tasks) {
		m.tasks.Content = slices.Delete(m.tasks.Content, i, i+1)
		return m.rewriteAll()
	}
	from, to := m.taskLines(i)
	if strings.TrimSpace(m.lines[from-1]) == "" {
		from--
	}
	m.lines = slices.Delete(m.lines, from, to)
	return nil
}

func (m *manuscript) setDependencies(i int, ids []string) error {
	task, list := m.tasks.Content[i], restyle(sequence(ids...), "depends_on")
	if task.Kind != yaml.MappingNode {
		return nil // an alias, which the caller's check reports
	}
	at := slices.IndexFunc(task.Content, func(n *yaml.Node) bool { return n.Value == "depends_on" || n.Value == "dependencies" })
	if at < 0 || at%2 == 1 { // they came with a merge
		at, task.Content = len(task.Content), append(task.Content, scalar("depends_on", 0), sequence())
	}
	key, old := task.Content[at], task.Content[at+1]
	for n, id := range ids {
		if kept := slices.IndexFunc(old.Content, func(item *yaml.Node) bool { return item.Value == id }); kept >= 0 {
			list.Content[n], list.Style = old.Content[kept], old.Style // with its quotes and comment
		}
	}
	list.LineComment, key.HeadComment, key.FootComment, task.Content[at+1] = old.LineComment, "", "", list
	if isFlow(m.tasks) {
		return m.rewriteAll()
	}
	from, to := m.taskLines(i)
	switch {
	case isFlow(task):
		task.HeadComment, task.FootComment = "", ""
		return m.write(from, to, strings.Repeat(" ", m.tasks.Column-1)+"- ", task)
	case key.Line == 0:
		return m.write(to, to, strings.Repeat(" ", task.Content[0].Column-1), mapping(key, list))
	case at+2 < len(task.Content):
		to = m.end(key.Line, task.Content[at+2].Line-1, key.Column)
	}
	return m.write(key.Line-1, to, m.lines[key.Line-1][:key.Column-1], mapping(key, list))
}

// taskLines returns the lines of a task in a block list, counted from 0 and
// without the blanks and comments that follow it.
func (m *manuscript) taskLines(i int) (from, to int) {
	column := m.tasks.Column
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	for from = m.tasks.Content[i].Line - 1; from > 0 && indent(m.lines[from]) >= column; {
		from--
	}
	for to = from + 1; to < len(m.lines); to++ {
		if line := m.lines[to]; indent(line) < column && !isAside(line, column) {
			break
		}
	}
	return from, m.end(from+1, to, column)
}

// end moves to up, but not above from, over blank lines and comments.
func (m *manuscript) end(from, to, column int) int {
	for to > from && isAside(m.lines[to-1], column) {
		to--
	}
	return to
}

// isAside takes a # further right than column for part of a value.
func isAside(line string, column int) bool {
	text := strings.TrimSpace(line)
	return text == "" || text[0] == '#' && strings.IndexByte(line, '#') < column
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// write replaces lines by a node, whose first line follows prefix.
func (m *manuscript) write(from, to int, prefix string, node *yaml.Node) error {
	text, err := encodeYAML(node)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line != "\n" {
			line = prefix + line
		}
		lines, prefix = append(lines, line), strings.Repeat(" ", len(prefix))
	}
	m.lines = slices.Replace(m.lines, from, to, lines...)
	return err
}

// rewriteAll serves a list in brackets, whose tasks may share lines. JSON stays JSON.
func (m *manuscript) rewriteAll() error {
	if !json.Valid([]byte(strings.Join(m.lines, ""))) {
		return m.write(0, len(m.lines), "", m.file)
	}
	var indented bytes.Buffer
	text, err := document.JSON(m.top)
	if err == nil {
		err = json.Indent(&indented, text, "", "  ")
	}
	m.lines = []string{indented.String() + "\n"}
	return err
}
