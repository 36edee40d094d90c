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

// slot is a place in a row: a task's, or a lane for edges, which must not run behind a task.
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
	rows, slots := slotsOf(p)
	routes := route(p.Graph(), rows, slots)
	width := 0
	for _, row := range rows {
		width = max(width, widthOf(row))
	}
	for _, row := range rows {
		place(row, width)
	}
	all := slices.Concat(rows...)
	g := &graph{Width: width + 2*margin, Height: all[len(all)-1].top() + nodeHeight + margin}
	for _, s := range all {
		if s.task != nil {
			g.Nodes = append(g.Nodes, node{Task: tasks[s.task.ID], X: s.centre - nodeWidth/2, Y: s.top(), Width: nodeWidth, Height: nodeHeight})
		}
	}
	for _, way := range routes {
		g.Edges = append(g.Edges, edge{Path: pathAlong(way), IsMet: tasks[way[0].task.ID].Badge.Tone == "good"})
	}
	return g
}

// slotsOf gives each task a row.
func slotsOf(p *plan.Plan) (rows [][]*slot, slots map[*plan.Task]*slot) {
	slots = map[*plan.Task]*slot{}
	for _, wave := range p.Waves() {
		for tasks := range slices.Chunk(wave, mostInRow) {
			var row []*slot
			for _, t := range tasks {
				slots[t] = &slot{task: t, row: len(rows), width: nodeWidth}
				row = append(row, slots[t])
			}
			rows = append(rows, row)
		}
	}
	return rows, slots
}

// route returns each edge as the slots that it passes, from the top, and adds its lanes to the rows.
// The edges that leave one task share their lanes, or else those that enter one, whichever are more.
func route(g *plan.Graph, rows [][]*slot, slots map[*plan.Task]*slot) (routes [][]*slot) {
	type end struct {
		slot   *slot
		isFrom bool
	}
	var links [][2]end
	edgesAt := map[end]int{}
	for _, t := range g.Order {
		for _, parent := range nearestParents(g, t) {
			from, to := end{slots[parent], true}, end{slots[t], false}
			if from.slot.row < to.slot.row { // else it closes a cycle
				links = append(links, [2]end{from, to})
				edgesAt[from]++
				edgesAt[to]++
			}
		}
	}
	lanes := map[end]map[int]*slot{}
	for _, link := range links {
		from, to := link[0].slot, link[1].slot
		owner := slices.MaxFunc(link[:], func(a, b end) int { return cmp.Compare(edgesAt[a], edgesAt[b]) })
		if lanes[owner] == nil {
			lanes[owner] = map[int]*slot{}
		}
		way := append([]*slot{from}, lanesBetween(from, to, lanes[owner], rows)...)
		way = append(way, to)
		for i, s := range way[1:] {
			s.above = append(s.above, way[i])
		}
		routes = append(routes, way)
	}
	return routes
}

// lanesBetween returns a lane in each row between two slots. It adds those that are new to shared, and to their rows.
func lanesBetween(from, to *slot, shared map[int]*slot, rows [][]*slot) (lanes []*slot) {
	for row := from.row + 1; row < to.row; row++ {
		if shared[row] == nil {
			shared[row] = &slot{row: row, width: laneWidth}
			rows[row] = append(rows[row], shared[row])
		}
		lanes = append(lanes, shared[row])
	}
	return lanes
}

// nearestParents leaves out a dependency that another one implies.
func nearestParents(g *plan.Graph, t *plan.Task) []*plan.Task {
	parents := slices.Collect(g.Parents(t))
	return slices.DeleteFunc(slices.Clone(parents), func(parent *plan.Task) bool {
		return slices.ContainsFunc(parents, func(other *plan.Task) bool { return g.Follows(other, parent) })
	})
}

func widthOf(row []*slot) (width int) {
	for _, s := range row {
		width += s.width + gapAcross
	}
	return width - gapAcross
}

// place packs a row, as near to what is above it as the graph's width allows.
func place(row []*slot, width int) {
	wanted := map[*slot]int{}
	for _, s := range row {
		wanted[s] = meanCentre(s.above, margin+width/2)
	}
	slices.SortStableFunc(row, func(a, b *slot) int { return cmp.Compare(wanted[a], wanted[b]) })
	left, pulled := margin, 0
	for _, s := range row {
		s.centre = left + s.width/2
		left += s.width + gapAcross
		pulled += wanted[s] - s.centre
	}
	shift := min(max(pulled/len(row), 0), width-widthOf(row))
	for _, s := range row {
		s.centre += shift
	}
}

func meanCentre(slots []*slot, ifNone int) int {
	if len(slots) == 0 {
		return ifNone
	}
	sum := 0
	for _, s := range slots {
		sum += s.centre
	}
	return sum / len(slots)
}

// pathAlong curves between the rows, and runs straight down a lane.
func pathAlong(way []*slot) string {
	var d strings.Builder
	fmt.Fprintf(&d, "M%d %d", way[0].centre, way[0].top()+nodeHeight)
	for i, s := range way[1:] {
		middle := s.top() - gapDown/2
		fmt.Fprintf(&d, "C%d %d %d %d %d %d", way[i].centre, middle, s.centre, middle, s.centre, s.top())
		if s.task == nil {
			fmt.Fprintf(&d, "V%d", s.top()+nodeHeight)
		}
	}
	return d.String()
}
