package deliver

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// Destination is the repository in which a source's pull requests are opened, as its
// forge's API and git each reach it.
type Destination struct {
	mirror *mirror.Mirror
	api    *forge.Repository
	remote *mirror.Remote
}

// OpenDestination matches a source to its forge, and contacts no other host. repo is the
// job's field of that name.
func OpenDestination(ctx context.Context, m *mirror.Mirror, repo string, forges []*forge.Forge) (*Destination, error) {
	remote, err := m.Remote(ctx, repo)
	if err != nil {
		return nil, err
	}
	api, err := forge.Match(forges, slices.Concat(remote.URLs, remote.PushURLs)...)
	if err != nil {
		return nil, err
	}
	for _, address := range remote.PushURLs {
		if pushed, err := forge.Match(forges, address); err == nil && !pushed.Is(api) {
			return nil, problem.New(forge.Unusable, "give the URL of one of them in repo",
				"origin is %s but pushes to %s, and pull requests from a fork are not supported", remote.Name, git.Redact(address))
		}
	}
	remote.LogIn(api.Forge().GitLogin())
	return &Destination{mirror: m, api: api, remote: remote}, nil
}

// Start finds where a job with pull_request begins, and sees that the forge and git would
// take its work. It changes nothing there. Every commit that it names is the forge's.
func (d *Destination) Start(ctx context.Context, job proto.Job) (contract.Start, error) {
	if err := d.api.CheckAccess(ctx); err != nil {
		return contract.Start{}, err
	}
	base, err := d.base(ctx, job.Branch)
	if err != nil {
		return contract.Start{}, err
	}
	head, pull, err := d.head(ctx, cmp.Or(job.TargetBranch, jobfile.HeadBranch(job.TaskID)), base.Name)
	if err != nil {
		return contract.Start{}, err
	}

	start := contract.Start{Branch: base.Name, Target: head.Name, TargetExisted: head.Commit != "", PullRequest: pull.URL}
	from := base
	if start.TargetExisted {
		from = head
	}
	start.Commit, err = lineage.Trusted(ctx, d.mirror, from)
	if err == nil && start.TargetExisted {
		start.Fork, err = d.fork(ctx, start, base)
	}
	if err == nil {
		err = d.remote.CanPush(ctx, head, start.Commit)
	}
	if err != nil {
		return contract.Start{}, err
	}
	return start, nil
}

// base reads the branch that the pull request is against. By default that has the name of the source's HEAD.
func (d *Destination) base(ctx context.Context, name string) (mirror.Branch, error) {
	if name == "" && d.remote.IsOrigin() {
		current, err := d.mirror.Branch(ctx, "")
		if err != nil {
			return mirror.Branch{}, err
		}
		if current.Name == "" {
			return mirror.Branch{}, startProblem("branch", "check out a branch there, or set branch",
				"%s has a detached HEAD, so there is no branch to open a pull request against", d.mirror.Source.Name)
		}
		name = current.Name
	}
	base, err := d.remote.Branch(ctx, name)
	if err == nil && (base.Commit == "" || base.Name == "") {
		return mirror.Branch{}, startProblem("branch", "push that branch, or set branch to one that the forge has",
			"%s has no branch %q to open a pull request against", d.remote.Name, cmp.Or(name, "HEAD"))
	}
	return base, err
}

// head returns the task's present branch, and its open pull request if it has one. A name
// whose pull request has been closed is never used again: NAME--2 follows, then NAME--3.
func (d *Destination) head(ctx context.Context, first, base string) (mirror.Branch, forge.Pull, error) {
	const mostNames = 100
	if first == base {
		return mirror.Branch{}, forge.Pull{}, startProblem("target_branch", "set branch to the one that is to get the change, or target_branch to another name",
			"the pull request would be from %q into itself", base)
	}
	name := first
	for n := 2; n <= mostNames; n++ {
		pull, err := d.api.Find(ctx, name, base)
		switch {
		case err != nil:
			return mirror.Branch{}, forge.Pull{}, err
		case pull.Open && pull.Base != base:
			return mirror.Branch{}, forge.Pull{}, startProblem("branch", "set branch to "+pull.Base+", or target_branch to another name",
				"%q has an open pull request against %q and not %q, at %s", name, pull.Base, base, pull.URL)
		case pull.Open || pull.Number == 0:
			head, err := d.remote.Branch(ctx, name)
			return head, pull, err
		}
		name = first + "--" + strconv.Itoa(n)
	}
	return mirror.Branch{}, forge.Pull{}, startProblem("target_branch", "set target_branch to another name", "%q has had too many pull requests", first)
}

func (d *Destination) fork(ctx context.Context, start contract.Start, base mirror.Branch) (string, error) {
	fork, err := d.mirror.MergeBase(ctx, start.Commit, base.Commit)
	if err == nil && fork == "" {
		return "", startProblem("target_branch", "in a shallow clone, run git fetch --unshallow; or set target_branch to another name",
			"%q shares no known commit with %q", start.Target, base.Name)
	}
	return fork, err
}

func startProblem(field, fix, format string, args ...any) error {
	p := problem.New(mirror.Unusable, fix, format, args...)
	p.Field = field
	return p
}

// Unpushed counts the commits that the source's own branch of that name has and the forge's lacks.
func (d *Destination) Unpushed(ctx context.Context, name string) (int, error) {
	if !d.remote.IsOrigin() {
		return 0, nil
	}
	ours, err := d.mirror.Branch(ctx, name)
	if err != nil || ours.Commit == "" {
		return 0, err
	}
	return d.mirror.Ahead(ctx, ours.Commit, d.remote.LastFetched(name))
}
