package plan

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// writer is a task and what it may write.
type writer struct {
	task    *Task
	source  string // tasks with different ones share no file
	list    *allowlist.List
	samples []string // a path that each pattern covers
}

// folder is a path in one source.
type folder struct{ source, path string }

// checkOverlap finds tasks that may write the same file, though neither sees the
// other's change. Each task has at most one finding, its most serious.
func (p *Plan) checkOverlap(g *Graph) (findings []Finding) {
	var writers []*writer
	byRoot := map[folder][]*writer{}
	for _, t := range p.Tasks {
		if w := p.writer(t); w != nil {
			writers = append(writers, w)
			for _, root := range w.list.Roots() {
				key := folder{w.source, path.Clean(root)}
				byRoot[key] = append(byRoot[key], w)
			}
		}
	}
	reportedWith := map[*Task]*Task{}
	for _, w := range writers {
		var worst Finding
		for sample, other := range w.neighbours(byRoot) {
			a, b := w.task, other.task
			if a == b || g.Follows(a, b) || g.Follows(b, a) || reportedWith[b] == a {
				continue
			}
			harm, serious := p.clash(a, b)
			if harm == "" || !serious && reportedWith[a] != nil || !other.list.Allows(sample) {
				continue
			}
			reportedWith[a] = b
			worst = a.errorAt(a.FieldLine("allowlist"), "make one depend on the other, or give each its own files",
				"its allowlist overlaps that of task %s, as in %s, %s", b.ID, sample, harm)
			worst.Warning = !serious
			if serious {
				break
			}
		}
		if reportedWith[w.task] != nil {
			findings = append(findings, worst)
		}
	}
	return findings
}

// neighbours yields each of w's samples with each writer that has a root at or above it.
func (w *writer) neighbours(byRoot map[folder][]*writer) iter.Seq2[string, *writer] {
	return func(yield func(string, *writer) bool) {
		for _, sample := range w.samples {
			for root := sample; ; root = path.Dir(root) {
				for _, other := range byRoot[folder{w.source, root}] {
					if !yield(sample, other) {
						return
					}
				}
				if root == path.Dir(root) {
					break
				}
			}
		}
	}
}

// clash says what goes wrong if two tasks that do not follow each other write one file.
func (p *Plan) clash(a, b *Task) (harm string, serious bool) {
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
	wildcard     = lazyregexp.New(`\*+|\?`)
	alternatives = lazyregexp.New(`\{([^,{}]*)[^{}]*\}`)
)

// writer returns nil for a task that has no allowlist to compare.
func (p *Plan) writer(t *Task) *writer {
	if t.Done || t.Review || t.Runner.OnHost() || len(t.Job.Allowlist) == 0 {
		return nil
	}
	if t.Recipe != nil && slices.Equal(t.Job.Allowlist, []string{"."}) { // it names no files, and is merged as it lands
		return nil
	}
	w := &writer{task: t, source: t.Job.Repo + "\x00" + t.Job.Branch}
	dir := path.Clean(t.Job.Cwd)
	if rest, inside := strings.CutPrefix(dir+"/", path.Clean(p.Root)+"/"); inside && path.IsAbs(dir) {
		dir = path.Clean(rest)
	}
	job := proto.Job{Allowlist: slices.Clone(t.Job.Allowlist)}
	contract.Relative(&job, t.Job.Cwd, path.Join(p.Root, dir))
	if path.IsAbs(dir) || strings.HasPrefix(dir, "..") {
		w.source += dir // it lies outside the plan's folder
		dir = "."
	}
	list, err := allowlist.New(dir, job.Allowlist)
	if err != nil {
		return nil // preflight reports it
	}
	w.list = list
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
