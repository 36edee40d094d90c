package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// history is what git says of the branch. It goes by the lines of the files, and
// uses a commit's message only to say whose commit it is.
type history struct {
	copies  map[line]int      // how often each line is on the branch
	branch  []commit          // the branch's commits, newest first
	ever    map[string]commit // by hash, every commit that has been on the branch
	dropped []string          // those that have left it, other than by a person's rewrite
	holders []string          // the jobs that a turn ref names
}

type commit struct {
	hash                 string
	job                  string // from its trailer, if it has one
	tree, parent, author string
	move                 int // which move of the branch first made it the tip, counted from 1; 0 if none did
	diff                 diff
}

type diff struct{ added, removed []line }

// parseDiff reads a patch that has no context lines.
func parseDiff(patch string) diff {
	var d diff
	var file string
	for _, text := range strings.Split(patch, "\n") {
		switch {
		case strings.HasPrefix(text, "diff --git "):
			_, file, _ = strings.Cut(text, " b/")
		case strings.HasPrefix(text, "+++ "), strings.HasPrefix(text, "--- "):
		case strings.HasPrefix(text, "+"):
			d.added = append(d.added, line{file, text[1:]})
		case strings.HasPrefix(text, "-"):
			d.removed = append(d.removed, line{file, text[1:]})
		}
	}
	return d
}

func (r *remote) history() history {
	h := history{copies: r.linesAt("main"), ever: map[string]commit{}, holders: r.turnHolders()}
	tips := r.tips()
	log := r.repo.Git("log", "--reflog", "--patch", "-U0", "--format=%x00%H %T %P %an %(trailers:key=Code-Runner-Job,valueonly,separator=%x2C)", "main")
	for _, entry := range strings.Split(log, "\x00")[1:] {
		header, patch, _ := strings.Cut(entry, "\n")
		field := strings.SplitN(header, " ", 5)
		h.ever[field[0]] = commit{
			hash: field[0], tree: field[1], parent: field[2], author: field[3], job: field[4],
			move: 1 + slices.Index(tips, field[0]), diff: parseDiff(patch),
		}
	}
	for _, hash := range strings.Fields(r.repo.Git("rev-list", "main")) {
		h.branch = append(h.branch, h.ever[hash])
	}
	kept := append([]string{"main"}, r.person.pushed.replaced...)
	h.dropped = strings.Fields(r.repo.Git(append([]string{"rev-list", "--reflog", "--not"}, kept...)...))
	return h
}

// tips lists where each move has left the branch, oldest first. Any goroutine may call it.
func (r *remote) tips() []string {
	reflog, _ := os.ReadFile(filepath.Join(r.repo.Dir, "logs", "refs", "heads", "main")) // the first move makes it
	var tips []string
	for move := range strings.Lines(string(reflog)) {
		if field := strings.SplitN(move, " ", 3); len(field) == 3 {
			tips = append(tips, field[1])
		}
	}
	return tips
}

// linesAt counts the copies of each line in a commit's files.
func (r *remote) linesAt(revision string) map[line]int {
	copies := map[line]int{}
	for _, match := range strings.Split(r.repo.Git("grep", "--null", "", revision), "\n") {
		file, text, _ := strings.Cut(strings.TrimPrefix(match, revision+":"), "\x00")
		copies[line{file, text}]++
	}
	return copies
}

// turnHolders leaves out an idle turn ref, which may remain after a job whose push never happened.
func (r *remote) turnHolders() []string {
	var holders []string
	for record := range strings.Lines(r.repo.Git("for-each-ref", "--format=%(subject)", "refs/code-runner/turn/")) {
		var turn struct {
			JobID string `json:"job_id"`
		}
		check(r.t, json.Unmarshal([]byte(record), &turn))
		if turn.JobID != "" {
			holders = append(holders, turn.JobID)
		}
	}
	return holders
}

// reverts counts the branch's commits that only remove lines.
func (h history) reverts() int {
	count := 0
	for _, c := range h.branch {
		if len(c.diff.removed) > 0 && len(c.diff.added) == 0 {
			count++
		}
	}
	return count
}

// added reports whether a commit has been on the branch, and added one of lines.
// It need not be there still, since a person may have rewritten it.
func (h history) added(hash string, lines []line) bool {
	return overlap(h.ever[hash].diff.added, lines)
}

// lastChange returns the branch's newest commit that added or removed a line.
func (h history) lastChange(l line) (commit, bool) {
	for _, c := range h.branch {
		if slices.Contains(c.diff.added, l) || slices.Contains(c.diff.removed, l) {
			return c, true
		}
	}
	return commit{}, false
}

func overlap(some, others []line) bool {
	return slices.ContainsFunc(some, func(l line) bool { return slices.Contains(others, l) })
}
