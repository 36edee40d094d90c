package plan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

// writer is a task and what it may write.
type writer struct {
	*Task
	source  string // tasks with different ones share no file
	list    *allowlist.List
	samples []string // a path that each pattern covers
}

// checkOverlap finds tasks that may write the same file, though neither sees the
// other's change. Each task is reported once.
func (p *Plan) checkOverlap(g *Graph) (problems []Problem) {
	var writers []*writer
	byRoot := map[[2]string][]*writer{}
	for _, t := range p.Tasks {
		if w := p.writer(t); w != nil {
			writers = append(writers, w)
			for _, root := range w.list.Roots() {
				key := [2]string{w.source, path.Clean(root)}
				byRoot[key] = append(byRoot[key], w)
			}
		}
	}
	reported := map[[2]*Task]bool{}
	for _, w := range writers {
		var worst *Problem
		var with *Task
		for _, sample := range w.samples {
			for root, top := sample, false; !top && (worst == nil || worst.Warning); root, top = path.Dir(root), root == "." {
				for _, other := range byRoot[[2]string{w.source, root}] {
					if other == w || g.Follows(w.Task, other.Task) || g.Follows(other.Task, w.Task) || reported[[2]*Task{other.Task, w.Task}] {
						continue
					}
					if problem, serious := p.clash(w.Task, other.Task); problem != "" && (worst == nil || serious && worst.Warning) && other.list.Allows(sample) {
						found := w.errorAt("allowlist", "make one depend on the other, or give each its own files",
							fmt.Sprintf("its allowlist overlaps that of task %s, as in %s, %s", other.ID, sample, problem))
						found.Warning, worst, with = !serious, &found, other.Task
					}
				}
			}
		}
		if worst != nil {
			reported[[2]*Task{w.Task, with}], problems = true, append(problems, *worst)
		}
	}
	return problems
}

// clash says what goes wrong if two tasks that do not follow each other write one file.
func (p *Plan) clash(a, b *Task) (problem string, serious bool) {
	parallel := p.Concurrency() > 1 && (a.Lane == "" || a.Lane != b.Lane) && (!p.WaveBarrier || a.Wave() == b.Wave())
	// A change that lands is merged onto the branch and checked again.
	merged := (a.Job.ApplyToSource || a.Recipe != nil) && (b.Job.ApplyToSource || b.Recipe != nil)
	switch {
	case parallel:
		return "and the two can run in parallel", !merged
	case !merged:
		return "and neither sees the other's patch", false
	}
	return "", false
}

var (
	wildcard     = regexp.MustCompile(`\*+|\?`)
	alternatives = regexp.MustCompile(`\{([^,{}]*)[^{}]*\}`)
)

func (p *Plan) writer(t *Task) *writer {
	if t.Done || t.Review || t.Runner.OnHost() || len(t.Job.Allowlist) == 0 {
		return nil
	}
	w, dir := &writer{Task: t, source: t.Job.Repo + "\x00" + t.Job.Branch}, path.Clean(t.Job.Cwd)
	if rest, inside := strings.CutPrefix(dir+"/", path.Clean(p.Root)+"/"); inside && path.IsAbs(dir) {
		dir = path.Clean(rest)
	}
	job := proto.Job{Allowlist: slices.Clone(t.Job.Allowlist)}
	preflight.Relative(&job, t.Job.Cwd, path.Join(p.Root, dir))
	if path.IsAbs(dir) || strings.HasPrefix(dir, "..") {
		w.source, dir = w.source+dir, "."
	}
	var err error
	if w.list, err = allowlist.New(dir, job.Allowlist); err != nil {
		return nil // preflight reports it
	}
	for _, pattern := range job.Allowlist {
		sample := path.Join(dir, wildcard.ReplaceAllString(alternatives.ReplaceAllString(pattern, "$1"), "x"))
		if sample == "." {
			sample = "x"
		}
		if w.list.Allows(sample) {
			w.samples = append(w.samples, sample)
		}
	}
	return w
}
