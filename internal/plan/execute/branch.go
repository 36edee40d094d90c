package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/worktree"
)

// branch is what git says of one branch at one moment, for the tasks that worked on it.
type branch struct {
	mirror.Branch
	mirror *mirror.Mirror
	tasks  []*plan.Task // in the graph's order

	planFiles []string // from the repository's root
	// ours holds each commit after which the branch has only the plan's own.
	ours map[string]bool
}

// eachBranch calls visit for every branch on which a task has done something. A
// branch that cannot be read gives a warning, since only the workers may reach it.
func (r *run) eachBranch(ctx context.Context, visit func(context.Context, *branch) error) error {
	type place struct{ source, branch string }
	var places []place
	tasks := map[place][]*plan.Task{}
	for _, t := range r.graph.Order {
		rec := r.progress.record(t.ID)
		hasWork := rec.Digest == r.digest(t) && (rec.judgedOn() != "" || rec.Patch != "" || len(rec.Prior.Commits) > 0)
		if !hasWork && len(t.Job.BasePatches) == 0 {
			continue
		}
		at := place{r.source(ctx, t), r.branchOf(ctx, t)}
		if tasks[at] == nil {
			places = append(places, at)
		}
		tasks[at] = append(tasks[at], t)
	}
	for _, at := range places {
		if !slices.ContainsFunc(tasks[at], r.usesGit) {
			continue
		}
		b, release, err := r.openBranch(ctx, at.branch, tasks[at])
		if err != nil {
			r.warnf("%s cannot be read from here, so the tasks that passed there earlier are taken on their records: %v", at.source, err)
			continue
		}
		err = visit(ctx, b)
		release()
		if err != nil {
			return fmt.Errorf("compare the plan's progress with %s: %w", at.source, err)
		}
	}
	return nil
}

// usesGit is false for a host command that has made neither a commit nor a patch.
func (r *run) usesGit(t *plan.Task) bool {
	rec := r.progress.record(t.ID)
	return !t.Runner.OnHost() || isGate(t) || rec.Moved != nil || rec.Patch != ""
}

// branchOf names the branch that has a task's work. It is empty for HEAD.
func (r *run) branchOf(ctx context.Context, t *plan.Task) string {
	if landed := r.progress.record(t.ID).work(); hasTarget(t) && len(landed.Commits) > 0 {
		return landed.Branch
	}
	return r.baseOf(ctx, t).branch
}

func (r *run) openBranch(ctx context.Context, name string, tasks []*plan.Task) (_ *branch, release func(), err error) {
	state, err := statedir.Open(r.options.Config.StateDir)
	if err != nil {
		return nil, nil, err
	}
	source, err := worktree.NewStore(state, nil).Open(ctx, worktree.Location{Cwd: r.cwd(tasks[0]), Repo: r.repo(tasks[0])})
	if err != nil {
		return nil, nil, err
	}
	b := &branch{mirror: source.Mirror(), tasks: tasks, planFiles: source.Relative(r.plan.AllFiles())}
	b.Branch, err = b.mirror.Branch(ctx, name)
	if err != nil {
		source.Close()
		return nil, nil, err
	}
	b.ours = b.walkBack(r.progress.all())
	return b, source.Close, nil
}

// walkBack lists the commits from the tip down to the newest one that no job of the plan made.
func (b *branch) walkBack(records map[string]record) map[string]bool {
	before := map[string]string{}
	for _, rec := range records {
		for _, hash := range slices.Concat(rec.Commits, rec.Prior.Commits) {
			if commit, err := b.mirror.Objects.Commit(hash); err == nil {
				before[hash] = commit.Parent
			}
		}
	}
	reached := map[string]bool{}
	for hash := b.Commit; hash != "" && !reached[hash]; hash = before[hash] {
		reached[hash] = true
	}
	return reached
}

// fate tells what has become of one of a record's commits.
func (b *branch) fate(ctx context.Context, rec record, hash string) (lineage.Fate, error) {
	tip := b.Commit
	if b.ours[hash] {
		return lineage.Fate{State: lineage.Standing, Tip: tip, Commit: hash}, nil
	}
	candidate := lineage.Candidate{Commit: hash, Landed: true}
	commit, unknown := b.mirror.Objects.Commit(hash)
	if unknown == nil {
		candidate.JobID = lineage.JobOf(commit.Message)
		// A branch that was only wound back has none of it, whatever lines its files share.
		if woundBack, err := b.mirror.Contains(ctx, commit.Parent, tip); err != nil || woundBack {
			return lineage.Fate{State: lineage.Removed, Tip: tip}, err
		}
	} else if len(rec.Jobs) > 0 {
		candidate.JobID = rec.Jobs[len(rec.Jobs)-1]
	}
	return lineage.FateOn(ctx, b.mirror, mirror.Branch{Name: b.Name, Commit: tip}, candidate)
}

// changedSince lists the files, other than the plan's, that differ from a commit, if
// anyone but the plan has moved the branch since. known is false if git cannot tell.
func (b *branch) changedSince(ctx context.Context, commit string) (paths []string, known bool) {
	if commit == "" || b.ours[commit] {
		return nil, true
	}
	paths, err := b.differences(ctx, commit)
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(b.planFiles, path) }), err == nil
}

// differences lists the files in which the tip differs from a commit.
func (b *branch) differences(ctx context.Context, commit string) ([]string, error) {
	if err := b.mirror.Complete(ctx, commit, b.Commit); err != nil {
		return nil, err
	}
	out, err := b.mirror.Git().Feed(ctx, nil, "diff-tree", "-r", "-z", "--name-only", commit, b.Commit)
	return git.SplitZ(out), err
}

func (b *branch) label() string { return cmp.Or(b.Name, "HEAD") }
