package web

import (
	"fmt"
	"image"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/plan"
)

// Any graph is drawn with every task in view and apart, and with no edge behind a task.
func TestAGraphIsDrawnWithoutOverlaps(t *testing.T) {
	testenv.SeedProperties(t)
	rapid.Check(t, func(t *rapid.T) {
		p, tasks := &plan.Plan{}, map[string]task{}
		count := rapid.IntRange(1, 25).Draw(t, "tasks")
		for i := range count {
			id := fmt.Sprint(i)
			p.Tasks = append(p.Tasks, &plan.Task{ID: id})
			tasks[id] = task{ID: id}
			for _, parent := range rapid.SliceOfN(rapid.IntRange(0, count), 0, 3).Draw(t, "parents") { // with cycles and unknown ids
				p.Tasks[i].DependsOn = append(p.Tasks[i].DependsOn, fmt.Sprint(parent))
			}
		}
		g := drawGraph(p, tasks)
		var boxes []image.Rectangle
		for _, n := range g.Nodes {
			boxes = append(boxes, image.Rect(n.X, n.Y, n.X+n.Width, n.Y+n.Height))
		}
		if len(boxes) != count {
			t.Fatalf("%d of %d tasks are drawn", len(boxes), count)
		}
		all := boxes
		for _, e := range g.Edges {
			all = append(all, lanesOf(e.Path)...)
		}
		for i, box := range boxes {
			for _, other := range all[i+1:] {
				if box.Overlaps(other) || !box.In(image.Rect(0, 0, g.Width, g.Height)) {
					t.Fatalf("%v meets %v, or lies outside %d by %d", box, other, g.Width, g.Height)
				}
			}
		}
	})
}

// lanesOf returns the straight parts of an edge, which are those within a row.
func lanesOf(path string) (lanes []image.Rectangle) {
	for _, curve := range strings.Split(path, "C")[1:] {
		var control, x, bottom, top int
		if _, err := fmt.Sscanf(curve, "%d %d %d %d %d %dV%d", &control, &control, &control, &control, &x, &bottom, &top); err == nil {
			lanes = append(lanes, image.Rect(x, top, x+1, bottom))
		}
	}
	return lanes
}

// The name is all that is stored of a dismissal.
func TestADismissalKeepsItsName(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))
	if got := markOf("a", at); got != "d13017bc5c7bcc3d189f0eb6" {
		t.Errorf("got %s", got)
	}
}

func TestAnImpliedDependencyHasNoEdge(t *testing.T) {
	p := &plan.Plan{Tasks: []*plan.Task{{ID: "a"}, {ID: "b", DependsOn: []string{"a"}}, {ID: "c", DependsOn: []string{"a", "b"}}}}
	if edges := drawGraph(p, nil).Edges; len(edges) != 2 {
		t.Errorf("the edges are %v", edges)
	}
}

func TestAWideWaveSharesItsLanes(t *testing.T) {
	last := &plan.Task{ID: "last"}
	p := &plan.Plan{Tasks: []*plan.Task{{ID: "first"}, last}}
	for i := range 30 {
		p.Tasks = append(p.Tasks, &plan.Task{ID: fmt.Sprint(i), DependsOn: []string{"first"}})
		last.DependsOn = append(last.DependsOn, fmt.Sprint(i))
	}
	if g := drawGraph(p, nil); len(g.Edges) != 60 || g.Width > (mostInRow+1)*nodeWidth {
		t.Errorf("%d edges take a width of %d", len(g.Edges), g.Width)
	}
}

func TestADiffNamesWhatItsLinesDoNotShow(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"gone": "x\n", "old name": strings.Repeat("line\n", 9), "script": "x\n", "crlf": "a\r\n-- b\r\n", "unended": "x\n"})
	repo.Git("rm", "-q", "gone")
	repo.Git("mv", "old name", "né")
	repo.Git("update-index", "--chmod=+x", "script")
	repo.Commit(map[string]string{"image": "\x00\x01", "crlf": "a\r\n++ b\r\n", "unended": "x"})
	want := diff{Files: []*fileDiff{
		{Name: "crlf", Added: 1, Deleted: 1, Lines: []diffLine{{"hunk", 0, 0, "@@ -1,2 +1,2 @@ "}, {"", 1, 1, "a"}, {"del", 2, 0, "-- b"}, {"add", 0, 2, "++ b"}}},
		{Name: "gone", Note: "deleted", Deleted: 1, Lines: []diffLine{{"hunk", 0, 0, "@@ -1,1 +0,0 @@ "}, {"del", 1, 0, "x"}}},
		{Name: "image", Note: "new, binary"},
		{Name: "né", Note: "renamed from old name"},
		{Name: "script", Note: "executable"},
		{Name: "unended", Added: 1, Deleted: 1, Lines: []diffLine{
			{"hunk", 0, 0, "@@ -1,1 +1,1 @@ "}, {"del", 1, 0, "x"}, {"add", 0, 1, "x"}, {"hunk", 0, 0, "No newline at the end of the file"},
		}},
	}}
	if difference := cmp.Diff(want, readDiff(repo.Git("diff", "--binary", "-M", "HEAD~", "HEAD")+"\n")); difference != "" {
		t.Error(difference)
	}

	repo.Commit(map[string]string{"a-large": strings.Repeat("line\n", 2*mostDiffLines), "crlf": "a\n++ b\n"})
	last := readDiff(repo.Git("diff", "HEAD~", "HEAD") + "\n").Files[1]
	if len(last.Lines) != 5 || last.Lines[1].Text != "a␍" {
		t.Errorf("after a large file, a change of line ends is %+v", last)
	}

	for _, text := range []string{strings.Repeat("line\n", mostDiffLines+1), strings.Repeat("x", longestLine+1)} {
		repo.Commit(map[string]string{"large": text})
		if d := readDiff(repo.Git("diff", "HEAD~", "HEAD") + "\n"); !d.IsCut || len(d.Files[0].Lines) > mostDiffLines {
			t.Errorf("a diff of %d bytes is not said to be cut", len(text))
		}
	}
}
