package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// check is the part of a job's story that needs no model.
func (j *job) check(ctx context.Context) error {
	if err := j.admit(ctx); err != nil {
		return err
	}
	return j.prepare(ctx)
}

// admit reads the contract and looks at the source. It gathers problems in
// j.report, and goes on for as long as more can be found.
func (j *job) admit(ctx context.Context) error {
	j.say("checking the contract")
	j.report = preflight.Static(j.file, j.config)
	if j.file.Unreadable {
		return j.refusal()
	}
	if j.config.Git.BlindGate == string(proto.BeforeApply) {
		j.spec.BlindGate = proto.BeforeApply
	}
	if j.spec.DefinitionOfDone != nil {
		j.dod, _ = dod.New(*j.spec.DefinitionOfDone) // the report has any fault
	}

	err := j.refuseFor(j.sourceField(), j.openSource(ctx))
	if outputErr := j.openArtifacts(); err == nil {
		err = outputErr
	}
	if err == nil && j.source != nil {
		j.readPaths()
		j.readPatches()
		err = j.refuseFor("branch", j.findBase(ctx))
	}
	if err == nil && j.origin != "" && j.spec.ApplyToSource && j.entry.Candidate == "" {
		err = j.refuseFor("target_branch", j.checkLanding(ctx))
	}
	if j.report.Failed() && (err != nil || j.origin == "" || j.entry.Candidate != "") {
		return j.refusal()
	}
	return err
}

// refuseFor puts err in the report if it is the job's fault, and else returns it.
func (j *job) refuseFor(field string, err error) error {
	problem, ok := errors.AsType[*mirror.Error](err)
	if !ok || problem.Kind != mirror.NotAllowed && problem.Kind != mirror.Unusable {
		return err
	}
	reason := proto.ReasonRepoUnusable
	if problem.Kind == mirror.NotAllowed {
		reason = proto.ReasonRepoNotAllowed
	}
	j.report.Add(reason, proto.FieldError{Field: field, Error: problem.Problem, Fix: problem.Fix})
	return nil
}

func (j *job) invalid(field, fix, format string, args ...any) {
	j.report.Add(proto.ReasonInvalidJob, proto.FieldError{Field: field, Error: fmt.Sprintf(format, args...), Fix: fix})
}

func (j *job) sourceField() string {
	if j.spec.Repo != "" {
		return "repo"
	}
	return "cwd"
}

func (j *job) openSource(ctx context.Context) (err error) {
	switch cwd, repo := j.spec.Cwd, j.spec.Repo; {
	case j.file.Invalid("cwd") || j.file.Invalid("repo"):
		return nil
	case j.worker && cwd == "" && repo == "":
		j.report.Add(proto.ReasonIncompleteContract, proto.FieldError{Field: "cwd", Error: "the job names no repository",
			Fix: "set repo to a git URL, or cwd to a checkout on the worker's host"})
		return nil
	case j.worker && repo == "" && !filepath.IsAbs(cwd):
		j.invalid("cwd", "give its absolute path on the worker's host", "%q is relative, and a worker is not in the submitter's folder", cwd)
		return nil
	case repo == "":
		if j.entry.Cwd, err = filepath.Abs(hostpath.Expand(cwd)); err != nil {
			return err
		}
	default:
		j.entry.Repo = repo
	}
	if err := j.reachSource(ctx); err != nil {
		return err
	}
	if origin := j.source.Mirror().Origin; j.entry.Repo != "" && origin.Common != "" {
		j.entry.Repo = origin.Name // a later process may be in another folder
	}
	return nil
}

// reachSource opens the source that the journal's entry names.
func (j *job) reachSource(ctx context.Context) (err error) {
	if j.source != nil {
		return nil
	}
	at := worktree.Location{Cwd: j.entry.Cwd, Repo: j.entry.Repo}
	if j.worker {
		at.Permits = func(name string) bool { return permitsRepo(j.config.Repos, name) }
	}
	if j.source, err = j.store.Open(ctx, at); err == nil {
		j.cleanups = append(j.cleanups, j.source.Close)
	}
	return err
}

// readPaths makes the job's paths relative, hides the files that it came from,
// and compiles its lists.
func (j *job) readPaths() {
	origin := j.source.Mirror().Origin
	cwd := filepath.Join(j.source.Root(), origin.Dir)
	preflight.Relative(j.spec, cwd, cmp.Or(j.entry.Cwd, cwd))
	for _, file := range j.request.Files {
		if file = realPath(file); origin.Root != "" && inside(file, origin.Root) && !inside(file, origin.Common) {
			rel, _ := filepath.Rel(cwd, file)
			j.spec.Hidden = append(j.spec.Hidden, allowlist.Literal(rel))
		}
	}
	j.allow, j.hidden = j.report.Lists(origin.Dir)
}

func (j *job) findBase(ctx context.Context) error {
	if j.file.Invalid("branch") {
		return nil
	}
	tip, err := j.source.Tip(ctx, j.spec.Branch)
	if err != nil {
		return err
	}
	j.origin = tip.Commit
	if j.entry.Candidate == "" {
		j.result.Branch, j.result.SourceHeadBefore, j.result.SourceHeadAfter = tip.Branch, tip.Commit, tip.Commit
		if j.spec.ApplyToSource {
			j.entry.Branch = cmp.Or(j.spec.TargetBranch, tip.Branch)
			j.result.Branch = j.entry.Branch
		}
	}
	return nil
}

// checkLanding looks for what would stop a landing, before any is paid for.
func (j *job) checkLanding(ctx context.Context) error {
	m, name := j.source.Mirror(), j.entry.Branch
	if name == "" {
		return cmp.Or(m.Busy(mirror.Branch{}), error(&mirror.Error{Kind: mirror.Unusable,
			Problem: m.Name + " has a detached HEAD, so there is no branch to land on", Fix: "check out a branch there, or set branch or target_branch"}))
	}
	if !matchesAny(j.config.Git.Branches, name) {
		return &mirror.Error{Kind: mirror.NotAllowed, Problem: fmt.Sprintf("this host's git.branches does not let jobs land on %q", name),
			Fix: fmt.Sprintf("set target_branch to one that matches %q", j.config.Git.Branches)}
	}
	if m.HasCommitHooks(ctx) {
		j.warn("the source's commit hooks do not run; put what they check in the definition of done")
	}
	if len(j.basePatches) > 0 {
		j.warn("base_patches land in the same commit as the change, whatever the allowlist says")
	}
	err := j.checkCheckout(ctx)
	if dirty, ok := errors.AsType[*mirror.DirtyError](err); ok {
		j.report.Add(proto.ReasonSourceDirty, dirtyProblem(dirty))
		j.dirtyPaths = j.source.Relative(dirty.Paths)
		return nil
	}
	return err
}

// checkCheckout is fitToLand without the turn. Another job's landing makes the
// checkout look dirty for a moment, so that verdict must hold on a quiet branch.
func (j *job) checkCheckout(ctx context.Context) error {
	const patience = 5 * time.Second
	m := j.source.Mirror()
	if m.Common == "" {
		return nil
	}
	var before mirror.Branch
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		branch, err := m.Branch(ctx, j.entry.Branch)
		if err != nil {
			return err
		}
		err = j.fitToLand(ctx, branch)
		if _, dirty := errors.AsType[*mirror.DirtyError](err); !dirty || branch == before && branch.TurnRef == "" || time.Now().After(deadline) {
			return err
		}
		before = branch
	}
}

// fitToLand returns an error if the user is at work where the job would be.
func (j *job) fitToLand(ctx context.Context, branch mirror.Branch) error {
	if err := j.source.Mirror().Busy(branch); err != nil || j.allow == nil {
		return err
	}
	// To a job that may write anywhere, a stray file matters only if the change
	// comes to have its name, which the landing finds out.
	untracked := !slices.Contains(j.spec.Allowlist, ".")
	return mirror.Uncommitted(ctx, branch, j.allow.Roots(), untracked, func(path string) bool { return j.allow.Allows(path) && !j.hidden.Allows(path) })
}

func dirtyProblem(dirty *mirror.DirtyError) proto.FieldError {
	return proto.FieldError{Field: "allowlist", Error: dirty.Error(), Fix: "commit or stash them, or set apply_to_source to false to get a patch"}
}
