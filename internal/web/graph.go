package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
)

// A plan is drawn from top to bottom, a wave to a row, since most plans are long and a phone is narrow.
const (
	mostDrawn  = 200 // tasks
	mostInRow  = 4   // a wider wave takes several rows
	nodeWidth  = 212
	nodeHeight = 56
	laneWidth  = 4 // of an edge that passes through a row
	gapAcross  = 16
	gapDown    = 36
	margin     = 4
)

type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []edge
}

type node struct {
	Task                task
	X, Y, Width, Height int
}

type edge struct {
	Path  string
	IsMet bool // the task that it comes from has passed
}

// slot is a place in a row: a task's, or a lane for an edge, which must not run behind a task.
type slot struct {
	task       *plan.Task // nil for a lane
	above      []*slot
	row, width int
	centre     int
}

func (s *slot) top() int { return margin + s.row*(nodeHeight+gapDown) }

// drawGraph returns nil for a plan that has no task, or too many to read.
func drawGraph(p *plan.Plan, tasks map[string]task) *graph {
	if len(p.Tasks) == 0 || len(p.Tasks) > mostDrawn {
		return nil
	}
	rows := slotsOf(p)
	for _, row := range rows {
		place(row)
	}
	all := slices.Concat(rows...)
	left, right := all[0].centre, all[0].centre
	for _, s := range all {
		left = min(left, s.centre-s.width/2)
		right = max(right, s.centre+s.width/2)
	}
	for _, s := range all {
		s.centre += margin - left
	}
	g := &graph{Width: right - left + 2*margin, Height: all[len(all)-1].top() + nodeHeight + margin}
	for _, s := range all {
		if s.task == nil {
			continue
		}
		g.Nodes = append(g.Nodes, node{Task: tasks[s.task.ID], X: s.centre - nodeWidth/2, Y: s.top(), Width: nodeWidth, Height: nodeHeight})
		for _, above := range s.above {
			path, from := pathBetween(s, above)
			g.Edges = append(g.Edges, edge{Path: path, IsMet: tasks[from.ID].Badge.Tone == "good"})
		}
	}
	return g
}

// slotsOf gives each task a row, and each edge a lane in the rows that it crosses.
func slotsOf(p *plan.Plan) (rows [][]*slot) {
	g := p.Graph()
	lowest := map[*plan.Task][]*slot{} // a task's own slot, and then the lanes below it, which its edges share
	for _, wave := range p.Waves() {
		for tasks := range slices.Chunk(wave, mostInRow) {
			var row []*slot
			for _, t := range tasks {
				s := &slot{task: t, row: len(rows), width: nodeWidth}
				for _, parent := range nearestParents(g, t) {
					if chain := lowest[parent]; chain != nil && chain[0].row < s.row { // else the edge closes a cycle
						lowest[parent] = extend(chain, rows)
						s.above = append(s.above, lowest[parent][len(lowest[parent])-1])
					}
				}
				lowest[t] = []*slot{s}
				row = append(row, s)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// extend adds lanes to a chain, and to their rows, until it reaches the last row.
func extend(chain []*slot, rows [][]*slot) []*slot {
	for end := chain[len(chain)-1]; end.row < len(rows)-1; end = chain[len(chain)-1] {
		lane := &slot{above: []*slot{end}, row: end.row + 1, width: laneWidth}
		rows[lane.row] = append(rows[lane.row], lane)
		chain = append(chain, lane)
	}
	return chain
}

// nearestParents leaves out a dependency that another one implies.
func nearestParents(g *plan.Graph, t *plan.Task) []*plan.Task {
	parents := slices.Collect(g.Parents(t))
	return slices.DeleteFunc(slices.Clone(parents), func(parent *plan.Task) bool {
		return slices.ContainsFunc(parents, func(other *plan.Task) bool { return g.Follows(other, parent) })
	})
}

// place puts a row's slots as near to what is above them as their widths allow.
func place(row []*slot) {
	wanted := map[*slot]int{}
	for _, s := range row {
		for _, above := range s.above {
			wanted[s] += above.centre / len(s.above)
		}
	}
	slices.SortStableFunc(row, func(a, b *slot) int { return cmp.Compare(wanted[a], wanted[b]) })
	pushed := 0
	for i, s := range row {
		s.centre = wanted[s]
		if i > 0 {
			s.centre = max(s.centre, row[i-1].centre+(row[i-1].width+s.width)/2+gapAcross)
		}
		pushed += s.centre - wanted[s]
	}
	for _, s := range row {
		s.centre -= pushed / len(row)
	}
}

// pathBetween draws upward from a task through any lanes, and returns the task at the other end.
func pathBetween(below, above *slot) (path string, from *plan.Task) {
	var d strings.Builder
	fmt.Fprintf(&d, "M%d %d", below.centre, below.top())
	for {
		bottom := above.top() + nodeHeight
		middle := bottom + gapDown/2
		fmt.Fprintf(&d, "C%d %d %d %d %d %d", below.centre, middle, above.centre, middle, above.centre, bottom)
		if above.task != nil {
			return d.String(), above.task
		}
		fmt.Fprintf(&d, "V%d", above.top())
		below, above = above, above.above[0]
	}
}
