package runner

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// admission is a job's contract and the tools that work by it, or else its refusal.
type admission struct {
	contract *contract.Contract
	verifier *verify.Verifier
	agent    *agent.Agent

	report     *preflight.Report // the baseline may add to it
	dirtyPaths []string
	refused    bool
}

// close has a pointer receiver so that, when deferred, it closes the verifier that the variable holds by then.
func (a *admission) close() {
	if a.verifier != nil {
		a.verifier.Close()
	}
}

// refusal returns the correction for all that preflight has found, or nil.
func (a admission) refusal() *proto.CourseCorrection {
	c := a.report.Correction()
	if c != nil {
		c.Evidence.DirtyPaths = a.dirtyPaths
	}
	return c
}

// admit reads the job and looks at its source. A job with problems is refused here
// only if a worktree could show no more of them.
func (e *execution) admit(ctx context.Context) (admission, error) {
	e.progress.Enter(proto.StagePreflight)
	e.progress.Say(proto.Event{Kind: proto.EventAdmit, Message: "checking the contract"})
	e.runner.box.ExpectCommands()
	model.Preload()
	file := jobfile.Read(e.request.Job)
	file.Job.JobID = e.spec.JobID
	a := admission{report: preflight.Static(file, e.runner.host.Config)}
	defer func() { e.progress.Warn(a.report.Warnings...) }()

	var err error
	if !file.Unreadable {
		a.contract, err = e.resolve(ctx, file, a.report)
	}
	usable := err == nil && a.contract != nil && a.contract.Start.Commit != ""
	if usable && e.journal.last.Phase() == journal.Solving {
		e.beginAhead(ctx, a.contract)
	}
	if usable && a.contract.Job.ApplyToSource && e.journal.last.Phase() == journal.Solving {
		a.dirtyPaths, err = e.checkLanding(ctx, a.contract, a.report)
	}
	if !usable || err != nil {
		a.refused = a.report.Failed()
		return a, err
	}
	e.warnOfHooks(a.contract)
	e.keepJob(a.contract)
	if e.journal.last.AssumesCI {
		a.contract = a.contract.WithCI()
		e.progress.Warn(assumedCI)
	}
	return e.equip(ctx, a), nil
}

// beginAhead starts on what the job's later steps will need, beside the rest of its admission.
func (e *execution) beginAhead(ctx context.Context, c *contract.Contract) {
	if len(c.BasePatches) == 0 && c.NewTests == nil { // or else the base is yet to be made
		e.source.ExpectTask(ctx, c.Start.Commit, c.Job.Network == proto.NetworkAll)
	}
	if c.Job.ApplyToSource {
		e.source.Mirror().ExpectCommit(e.runner.host.Config.Git)
	}
}

// warnOfHooks says that the source's commit hooks do not run, unless format does their work.
func (e *execution) warnOfHooks(c *contract.Contract) {
	if c.Job.Format != "" || c.Job.Edits == proto.EditsNone {
		return
	}
	if warning := e.source.Mirror().HookWarning(c.Start.Commit); warning != "" {
		e.progress.Warn(warning)
	}
}

// equip gives an admission the tools that work by its contract.
func (e *execution) equip(ctx context.Context, a admission) admission {
	a.verifier = verify.New(a.contract, e.source, e.progress, func(n int, text string) error {
		_, err := io.WriteString(e.artifacts.Appender(artifact.BlindLog(n)), text)
		return err
	}, e.pace().Work)
	a.agent = e.newAgent(ctx, a.contract)
	return a
}

// resolve opens the job's source and its folder of artifacts. It returns no contract
// if there is no source to make one for.
func (e *execution) resolve(ctx context.Context, file *jobfile.File, report *preflight.Report) (*contract.Contract, error) {
	host := e.runner.host
	at, err := host.Locate(file, report)
	if err == nil && at != (contract.Location{}) {
		err = refuseFor(report, sourceField(file.Job), e.openSource(ctx, at))
	}
	var source mirror.Source
	if e.source != nil {
		source = e.source.Mirror().Source
	}
	err = cmp.Or(err, e.openArtifacts(host.OutputDir(&file.Job, at, source, report), report))
	if err != nil || e.source == nil {
		return nil, err
	}

	var start contract.Start
	switch {
	case file.Invalid("branch"):
	case file.Job.PullRequest != nil:
		start, err = e.findStartOnForge(ctx, file.Job, report)
	default:
		start, err = e.findStart(ctx, file.Job)
		err = refuseFor(report, "branch", err)
	}
	repository, readErr := e.readRepository(start.Commit, report)
	return host.Resolve(contract.Input{
		Job: &file.Job, Location: at, Source: source, Root: e.source.Root(), Start: start, Repository: repository,
		Files: e.request.Files, Artifacts: e.artifacts.Dir(),
	}, report), cmp.Or(err, readErr)
}

// readRepository returns the repository's settings at a commit. If there is no commit
// or the file is at fault, they are those of a repository with no file.
func (e *execution) readRepository(commit string, report *preflight.Report) (*repofile.File, error) {
	if commit == "" {
		return repofile.None(), nil
	}
	m := e.source.Mirror()
	file, warnings, err := repofile.Load(m.Objects, m.Source, commit)
	e.progress.Warn(warnings...)
	if err == nil {
		return file, nil
	}
	if problem.CodeOf(err) != repofile.Invalid {
		return repofile.None(), err
	}
	for _, fault := range problem.All(err) {
		report.Refuse(proto.ReasonRepoUnusable, *fault)
	}
	return repofile.None(), nil
}

// findStart asks the source where the job begins and lands. A job stays with the
// branch that an earlier delivery chose, whatever has been checked out since.
func (e *execution) findStart(ctx context.Context, job proto.Job) (contract.Start, error) {
	earlier := e.journal.last
	from := job.Branch
	if job.TargetBranch == "" {
		from = cmp.Or(earlier.Branch, from)
	}
	tip, err := e.source.Tip(ctx, from)
	if err != nil {
		return contract.Start{}, err
	}
	start := contract.Start{Commit: tip.Commit, Branch: tip.Branch}
	if !job.ApplyToSource {
		return start, nil
	}
	start.Target = cmp.Or(job.TargetBranch, tip.Branch)
	start.TargetExisted = start.Target == tip.Branch || earlier.BranchExisted
	if !start.TargetExisted {
		target, err := e.source.Mirror().Branch(ctx, start.Target)
		start.TargetExisted = target.Commit != ""
		return start, err
	}
	return start, nil
}

// checkLanding adds to report what would stop the landing, and returns the paths of any uncommitted work.
func (e *execution) checkLanding(ctx context.Context, c *contract.Contract, report *preflight.Report) (dirtyPaths []string, err error) {
	m := e.source.Mirror()
	if len(c.BasePatches) > 0 {
		e.progress.Warn("base_patches land in the same commit as the change, whatever the allowlist says")
	}
	if c.Job.PullRequest != nil { // it lands at the forge, whatever goes on in the checkout
		return nil, nil
	}
	err = deliver.CheckLanding(ctx, m, c)
	if dirty, ok := errors.AsType[*mirror.DirtyError](err); ok {
		report.Add(proto.ReasonSourceDirty, deliver.DirtyProblem(dirty))
		return c.Source.Relative(dirty.Paths), nil
	}
	return nil, refuseFor(report, "target_branch", err)
}

// refusalReasons holds the problems with a source that are the job's own fault.
var refusalReasons = map[problem.Code]proto.Reason{
	mirror.NotAllowed: proto.ReasonRepoNotAllowed,
	mirror.Unusable:   proto.ReasonRepoUnusable,
	forge.Unusable:    proto.ReasonForgeUnusable,
	mirror.Busy:       proto.ReasonRepoUnusable,
}

// refuseFor puts err in the report if it is the job's fault, and else returns it.
func refuseFor(report *preflight.Report, field string, err error) error {
	reason, refuses := refusalReasons[problem.CodeOf(err)]
	if !refuses {
		return err
	}
	found := problem.From(err)
	report.Add(reason, proto.FieldError{Field: field, Error: found.Cause, Fix: found.Fix})
	return nil
}

func sourceField(job proto.Job) string {
	if job.Repo != "" {
		return "repo"
	}
	return "cwd"
}
