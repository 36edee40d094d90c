package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
)

const (
	headsPrefix   = "refs/heads/"
	remotesPrefix = "refs/remotes/"
	turnsPrefix   = "refs/code-runner/turn/"
)

// Branch is what the source said of a branch at one moment.
type Branch struct {
	Name     string // empty for a detached HEAD
	Commit   string // empty if there is no such branch
	TurnRef  string // the commit at its turn ref, if it has one
	Turn     Turn   // what that commit says
	Checkout string // where the branch is checked out, if anywhere

	mirror *Mirror // that found the checkout
}

var errOvertaken = errors.New("a ref moved between being listed and being fetched")

// Branch asks the source for a branch, or for its HEAD when name is empty, and
// fetches what it names.
func (m *Mirror) Branch(ctx context.Context, name string) (Branch, error) {
	return m.readBranch(ctx, m, name)
}

// server is where branches are read: the source, or its [Remote].
type server interface {
	list(ctx context.Context, name string) (Branch, error)
	Fetch(ctx context.Context, ref, seen string) (string, error)
}

func (m *Mirror) readBranch(ctx context.Context, from server, name string) (Branch, error) {
	var fetched Branch
	err := retry.Policy{First: time.Millisecond, Tries: 5}.Do(ctx, func() error {
		listed, err := from.list(ctx, name)
		if err != nil {
			return retry.Final(err)
		}
		fetched, err = m.fetchBranch(ctx, from, listed)
		switch {
		case problem.CodeOf(err) == Unavailable: // a ref may have gone since it was listed
			return err
		case err == nil && (fetched.Commit != listed.Commit || fetched.TurnRef != listed.TurnRef):
			return errOvertaken
		}
		return retry.Final(err)
	})
	if errors.Is(err, errOvertaken) { // the branch never rests, and each move of it is a compare-and-swap anyway
		return fetched, nil
	}
	return fetched, err
}

func (m *Mirror) fetchBranch(ctx context.Context, from server, b Branch) (_ Branch, err error) {
	if b.TurnRef != "" {
		b.TurnRef, b.Turn, err = m.readTurn(ctx, from, b)
		if err != nil {
			return Branch{}, err
		}
	}
	if b.Commit != "" {
		b.Commit, err = from.Fetch(ctx, refOrHead(b.Name), b.Commit)
	}
	return b, err
}

func (m *Mirror) list(ctx context.Context, name string) (Branch, error) {
	if m.Source.Common != "" {
		return m.listLocal(ctx, name)
	}
	out, err := m.contact(ctx, m.Git(), askTimeout, listArgs(remote, name)...)
	if err != nil {
		return Branch{}, err
	}
	return m.readListing(out, name)
}

func refOrHead(name string) string {
	if name == "" {
		return "HEAD"
	}
	return headsPrefix + name
}

func listArgs(remote, name string) []string {
	return []string{"ls-remote", "--symref", remote, refOrHead(name), turnsPrefix + "*"}
}

// readListing reads what git printed for [listArgs].
func (m *Mirror) readListing(out, name string) (Branch, error) {
	b := Branch{Name: name}
	refs := map[string]string{}
	for line := range strings.SplitSeq(out, "\n") {
		value, ref, _ := strings.Cut(line, "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: "+headsPrefix); !symbolic {
			refs[ref] = value
		} else if ref == "HEAD" {
			b.Name = target
		}
	}
	b.Commit = refs[refOrHead(name)]
	b.TurnRef = refs[turnsPrefix+b.Name]
	if len(b.Commit) > len(git.EmptyTree) {
		return Branch{}, errSHA256(m.Source.Name)
	}
	return b, nil
}

func (m *Mirror) listLocal(ctx context.Context, name string) (Branch, error) {
	if !hostpath.Exists(m.Source.url) {
		return Branch{}, problem.New(Unavailable, "put it back, then "+tryAgain, "%s has gone", m.Source.Name)
	}
	if name == "" {
		return m.listHead(ctx)
	}
	b, _, err := m.listNamed(ctx, name)
	return b, err
}

// listHead lists the branch at the HEAD of a source on this host.
func (m *Mirror) listHead(ctx context.Context) (Branch, error) {
	// The file gives a guess, which spares a command if git confirms it.
	if guess := branchInFile(m.Source.gitDir()); guess != "" {
		if b, isHead, err := m.listNamed(ctx, guess); err == nil && isHead {
			return b, nil
		}
	}
	head, err := m.Source.git().Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	if git.ExitCode(err) == 1 {
		commit, err := m.contact(ctx, m.Source.git(), askTimeout, "rev-parse", "--verify", "HEAD")
		return Branch{Commit: commit}, err
	}
	if err != nil {
		return Branch{}, fmt.Errorf("read the HEAD of %s: %w", m.Source.Name, err)
	}
	b, _, err := m.listNamed(ctx, strings.TrimPrefix(head, headsPrefix))
	return b, err
}

// branchInFile returns the branch that the file HEAD names. There is none for a detached HEAD,
// or where refs are not files: git then writes a name that no branch can have.
func branchInFile(gitDir string) string {
	text, _ := os.ReadFile(filepath.Join(gitDir, "HEAD"))
	name, isBranch := strings.CutPrefix(strings.TrimSpace(string(text)), "ref: "+headsPrefix)
	if !isBranch || strings.HasPrefix(name, ".") {
		return ""
	}
	return name
}

// listNamed lists a branch of a source on this host, and reports whether its HEAD is on that branch.
func (m *Mirror) listNamed(ctx context.Context, name string) (_ Branch, isHead bool, err error) {
	out, err := m.contact(ctx, m.Source.git(), askTimeout, "for-each-ref",
		"--format=%(refname)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00%(symref)", headsPrefix+name, turnsPrefix+name)
	b, aliasOf := Branch{Name: name}, ""
	for line := range strings.SplitSeq(out, "\n") {
		fields := append(strings.Split(line, "\x00"), "", "", "", "")
		ref, commit, checkout := fields[0], fields[1], fields[3]
		switch ref {
		case turnsPrefix + name:
			b.TurnRef = commit
		case headsPrefix + name:
			b.Commit, isHead, aliasOf = commit, fields[2] == "*", fields[4]
			if isHead {
				b.Checkout, b.mirror = m.Source.Root, m
			} else if checkout != "" && hostpath.Exists(checkout, ".git") {
				b.Checkout, b.mirror = checkout, m
			}
		}
	}
	if target, ok := strings.CutPrefix(aliasOf, headsPrefix); ok { // git names a checkout only under that name
		actual, err := m.listLocal(ctx, target)
		b.Checkout, b.mirror = actual.Checkout, actual.mirror
		return b, false, err
	}
	return b, isHead, err
}

// CanCreate returns a problem unless the source can have a new branch of that
// name, and a person would expect it to be a new one.
func (m *Mirror) CanCreate(ctx context.Context, name string) error {
	refs, err := m.branchRefs(ctx)
	if err != nil {
		return err
	}
	return canCreate(name, m.Source.Name, refs)
}

// canCreate judges a new branch's name by the refs that a repository has.
func canCreate(name, repository string, refs []string) error {
	const longestPart = 255 - len(".lock") // each part of a ref's name may become a file's
	const rename = "set target_branch to another name"
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > longestPart {
			return problem.New(Unusable, rename, "the branch %q cannot be made, as a part of its name has over %d bytes", name, longestPart)
		}
	}
	for _, ref := range refs {
		if other, ok := strings.CutPrefix(ref, headsPrefix); ok && other != name && (hostpath.Within(name, other) || hostpath.Within(other, name)) {
			return problem.New(Unusable, rename, "the branch %q cannot be made in %s, as git cannot have it beside the branch %q", name, repository, other)
		}
		if tracked, ok := strings.CutPrefix(ref, remotesPrefix); ok {
			if _, theirs, _ := strings.Cut(tracked, "/"); theirs == name {
				return problem.New(Unusable, fmt.Sprintf("to build on it, run git branch %s %s there; or %s", name, tracked, rename),
					"%s has the branch %q only on a remote, as %s, and a new one would fork it", repository, name, tracked)
			}
		}
	}
	return nil
}

// branchRefs lists the source's branches and, for one on this host, its remotes' too.
func (m *Mirror) branchRefs(ctx context.Context) ([]string, error) {
	r, args := m.Git(), []string{"ls-remote", "--heads", remote}
	if m.Source.Common != "" {
		r, args = m.Source.git(), []string{"for-each-ref", "--format=%(objectname)%09%(refname)", headsPrefix, remotesPrefix}
	}
	out, err := m.contact(ctx, r, askTimeout, args...)
	return refNames(out), err
}

func refNames(listing string) []string {
	var refs []string
	for line := range strings.SplitSeq(listing, "\n") {
		_, ref, _ := strings.Cut(line, "\t")
		refs = append(refs, ref)
	}
	return refs
}
