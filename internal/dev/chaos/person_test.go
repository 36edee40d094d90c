package chaos

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// person pushes to the branch, and knows nothing of turns. A person adds lines and
// rewrites commits, but never removes a line. Each action starts from the branch's
// tip, and reports whether its push got through.
type person struct {
	t      *testing.T
	clone  *testenv.Repo
	tip    string // the branch when the action began
	texts  int    // how many texts the person has made up
	pushed pushes
}

// pushes is what the audit must know of a person's work.
type pushes struct {
	lines      []line
	neighbours []line   // the lines that were directly above or below those, when they were added
	replaced   []string // the tips that were rewritten
	commits    []string // those that the person made, rewrites included
}

func newPerson(t *testing.T, origin *testenv.Repo) *person {
	return &person{t: t, clone: origin.Clone()}
}

// edit pushes an ordinary commit.
func (p *person) edit(at place) bool {
	p.begin()
	added := p.add(at)
	p.clone.Git("commit", "-qam", "Add a line")
	return p.push(added)
}

// amend rewrites the last commit, with a line of the person's own unless at is nil.
func (p *person) amend(at *place) bool {
	p.begin()
	var added []line
	if at != nil {
		added = p.add(*at)
	}
	p.clone.Git("commit", "-qa", "--amend", "--no-edit")
	return p.push(added)
}

// rebase rewrites the last depth commits. Unless at is nil, it puts a commit of
// the person's own below them. It gives up at a conflict.
func (p *person) rebase(depth int, at *place) bool {
	p.begin()
	if !p.try("reset", "-q", "--hard", fmt.Sprint("HEAD~", depth)) { // the history is too short
		return false
	}
	var added []line
	if at != nil {
		// The union driver would bring back a line that one of those commits reverts.
		added = p.add(place{slot: at.slot})
		p.clone.Git("commit", "-qam", "Add a line")
	}
	if !p.try("rebase", "-q", "--force-rebase", "HEAD", p.tip) {
		p.clone.Git("rebase", "--abort")
		return false
	}
	return p.push(added)
}

func (p *person) begin() {
	p.clone.Git("fetch", "-q")
	p.clone.Git("checkout", "-q", "--force", "--detach", "origin/main")
	p.tip = p.clone.Git("rev-parse", "HEAD")
}

func (p *person) add(at place) []line {
	p.texts++
	text := fmt.Sprintf("person-%d was here", p.texts)
	addLine(p.t, p.clone, at, text)
	return at.lines(text)
}

// addLine adds text to a checkout, as a job's model would.
func addLine(t *testing.T, checkout *testenv.Repo, at place, text string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", at.command(text))
	cmd.Dir = checkout.Dir
	check(t, cmd.Run())
}

// push moves the branch to HEAD, unless someone has moved it since the action began.
func (p *person) push(added []line) bool {
	head := p.clone.Git("rev-parse", "HEAD")
	if head == p.tip { // a second rewrite within a second gives the same hash
		return false
	}
	// The audit blames the fleet for any other difference.
	if diff := parseDiff(p.clone.Git("diff", "-U0", p.tip, head)); len(diff.removed) > 0 || len(diff.added) != len(added) {
		p.t.Fatalf("the person meant only to add %v, but made the change %+v", added, diff)
	}
	if !p.try("push", "-q", "--force-with-lease=main:"+p.tip, "origin", "HEAD:main") {
		return false
	}
	if !p.try("merge-base", "--is-ancestor", p.tip, head) {
		p.pushed.replaced = append(p.pushed.replaced, p.tip)
	}
	p.pushed.commits = append(p.pushed.commits, strings.Fields(p.clone.Git("rev-list", head, "--not", p.tip))...)
	for _, l := range added {
		p.pushed.lines = append(p.pushed.lines, l)
		texts := strings.Split(p.clone.Read(l.file), "\n")
		i := slices.Index(texts, l.text)
		p.pushed.neighbours = append(p.pushed.neighbours, line{l.file, texts[i-1]}, line{l.file, texts[i+1]})
	}
	return true
}

// try runs a git command that may fail, and reports whether it succeeded.
func (p *person) try(args ...string) bool { return p.clone.Command(args...).Run() == nil }
