// Package view shows plans to people: the graph, what a run would do, a run as it
// goes, and its closure.
package view

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

// Graph is a plan's graph as `plan dag --json` prints it.
type Graph struct {
	Format plan.Format `json:"format"`
	Tasks  []Node      `json:"tasks"`
	// LeftOut lists the boxes that are neither a task nor a part of one.
	LeftOut []plan.Box `json:"left_out"`
}

// Node is one task of a [Graph].
type Node struct {
	ID        string      `json:"id"`
	Title     string      `json:"title"`
	Runner    plan.Runner `json:"runner"`
	DependsOn []string    `json:"depends_on"`
	Done      bool        `json:"done"`
	Optional  bool        `json:"optional,omitempty"`
	Lane      string      `json:"lane,omitempty"`
	Steps     []string    `json:"steps,omitempty"` // of a dry run
}

// GraphOf lists the tasks as in the file.
func GraphOf(p *plan.Plan) Graph {
	g := Graph{Format: p.Format, Tasks: []Node{}, LeftOut: append([]plan.Box{}, p.LeftOut...)}
	for _, t := range p.Tasks {
		g.Tasks = append(g.Tasks, Node{
			ID: t.ID, Title: t.Title, Runner: t.Runner, DependsOn: append([]string{}, t.DependsOn...), Done: t.Done, Optional: t.Optional, Lane: t.Lane,
		})
	}
	return g
}

// Waves draws the graph as text. steps, unless it is nil, adds lines under each task.
func Waves(s *terminal.Screen, p *plan.Plan, steps func(*plan.Task) []string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s (%s): %s, up to %d at once\n", s.Paint(terminal.Bold, titleOf(p)), p.Format, text.Count(len(p.Tasks), "task"), p.Concurrency())
	width := idWidth(p)
	for i, group := range p.Waves() {
		fmt.Fprintf(&out, "\n%s\n", s.Paint(terminal.Bold, fmt.Sprintf("Wave %d", i)))
		for _, t := range group {
			fmt.Fprintf(&out, "  %s  %s  %s%s\n", terminal.Pad(terminal.Line(t.ID), width), terminal.Pad(s.Paint(terminal.Cyan, string(t.Runner)), len(plan.CodeRunner)),
				terminal.Fit(terminal.Line(t.Title), 100), s.Paint(terminal.Dim, remarks(t)))
			if steps == nil {
				continue
			}
			for _, step := range steps(t) {
				indent := strings.Repeat(" ", width+4)
				out.WriteString(indent + strings.ReplaceAll(terminal.Clean(strings.TrimSpace(step)), "\n", "\n  "+indent) + "\n")
			}
		}
	}
	if len(p.LeftOut) > 0 {
		fmt.Fprintf(&out, "\n%s\n", s.Paint(terminal.Bold, "Boxes that are no task"))
	}
	for _, box := range p.LeftOut {
		fmt.Fprintf(&out, "  line %d  %s  %s\n", box.Line, terminal.Fit(terminal.Line(box.Text), 60), s.Paint(terminal.Dim, terminal.Line("("+box.Why+")")))
	}
	return out.String()
}

func remarks(t *plan.Task) string {
	var parts []string
	for _, part := range []struct {
		applies bool
		text    string
	}{
		{t.Lane != "", "lane " + t.Lane}, {len(t.DependsOn) > 0, "after " + strings.Join(t.DependsOn, ", ")},
		{t.Optional, "optional"}, {t.Always, "always runs"}, {t.Done, "done"},
		{t.NeedsApproval() && !t.Done, "needs approval"},
	} {
		if part.applies {
			parts = append(parts, part.text)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "  (" + terminal.Line(strings.Join(parts, "; ")) + ")"
}

// Mermaid draws the graph as a flowchart. Ids and titles appear only inside labels.
func Mermaid(p *plan.Plan) string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	g := p.Graph()
	names := map[*plan.Task]string{}
	for i, t := range p.Tasks {
		names[t] = fmt.Sprintf("t%d", i+1)
		fmt.Fprintf(&out, "  %s[\"%s<br/>%s\"]\n", names[t], mermaidText.Replace(terminal.Line(t.ID+": "+t.Title)), t.Runner)
	}
	for _, t := range p.Tasks {
		for parent := range g.Parents(t) {
			fmt.Fprintf(&out, "  %s --> %s\n", names[parent], names[t])
		}
	}
	return out.String()
}

var mermaidText = strings.NewReplacer(`"`, "#quot;", "#", "#35;", "<", "#lt;", ">", "#gt;", "&", "#amp;", "`", "#96;", "%", "#37;")

func idWidth(p *plan.Plan) (width int) {
	for _, t := range p.Tasks {
		width = max(width, terminal.Width(terminal.Line(t.ID)))
	}
	return width
}
