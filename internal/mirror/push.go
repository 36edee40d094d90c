package mirror

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

const pushTimeout = 10 * time.Minute

// push moves refs on one of r's remotes. Problems call that by name.
func push(ctx context.Context, name string, r git.Repo, remote string, refs []refUpdate) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pushTimeout,
		problem.New(Unavailable, tryAgain, "a push to %s did not end within %s", name, pushTimeout))
	defer cancel()

	// Naming each old value makes the push a compare-and-swap. It forces nothing
	// on the branch, whose new commit is a child of the old.
	args := []string{"push", "--porcelain", "--no-verify"}
	if strings.HasPrefix(refs[0].ref, turnsPrefix) {
		args = append(args, "--atomic")
	}
	specs := []string{remote}
	for _, u := range refs {
		args = append(args, "--force-with-lease="+u.ref+":"+u.from)
		specs = append(specs, u.to+":"+u.ref)
	}
	report, err := r.Run(ctx, slices.Concat(args, specs)...)
	if git.ExitCode(err) < 0 {
		return err
	}
	status := refusedStatus(report)
	return updateProblem(name, classify(status, err.Error()), strings.TrimSuffix(err.Error()+"; "+status, "; "))
}

var lfsPointer = lazyregexp.New(`\Aversion https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n`)

// sendLargeFiles uploads the Git LFS objects that commit adds, as the pre-push
// hook of Git LFS would.
func (m *Mirror) sendLargeFiles(ctx context.Context, commit string) error {
	ids, err := m.largeFiles(commit)
	if len(ids) > 0 {
		_, err = m.contact(ctx, m.Git(), pushTimeout, append([]string{"lfs", "push", "--object-id", remote}, ids...)...)
	}
	return err
}

// largeFiles lists the Git LFS objects that commit adds, and that the mirror has.
func (m *Mirror) largeFiles(commit string) ([]string, error) {
	if !hostpath.Exists(m.dir, "lfs", "objects") {
		return nil, nil
	}
	made, err := change.In(m.Objects, commit)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, file := range made.Files() {
		if !file.New.IsRegular() {
			continue
		}
		content, err := m.Objects.Blob(file.New.Hash)
		if err != nil {
			return nil, err
		}
		if match := lfsPointer.FindSubmatch(content); match != nil {
			if id := string(match[1]); hostpath.Exists(m.dir, "lfs", "objects", id[:2], id[2:4], id) {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}
