package mirror

import (
	"context"
	"fmt"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
)

// Author makes a commit for the source: by the configured author, else the
// host's git identity, else the worker's own, and signed if settings say so.
func (m *Mirror) Author(ctx context.Context, commit git.Commit, settings config.Git) (string, error) {
	by := m.identity(settings.Author)
	if !settings.Sign {
		return m.Objects.WriteCommit(commit, by)
	}
	out, err := m.authorsGit().With("GIT_OBJECT_DIRECTORY="+filepath.Join(m.dir, "objects"),
		"GIT_AUTHOR_NAME="+by.Name, "GIT_AUTHOR_EMAIL="+by.Email, "GIT_COMMITTER_NAME="+by.Name, "GIT_COMMITTER_EMAIL="+by.Email,
	).Feed(ctx, []byte(commit.Message), "commit-tree", "-S", "-p", commit.Parent, commit.Tree)
	if err != nil {
		return "", fmt.Errorf("sign the commit: %w; check user.signingKey and gpg.format in the host's git config, or turn git.sign off", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Draft makes a commit that is not for the source. The same input gives the same commit.
func (m *Mirror) Draft(commit git.Commit) (string, error) {
	return m.Objects.WriteCommit(commit, workerSignature(time.Unix(0, 0).UTC()))
}

// ExpectCommit has git find the author while the job goes on.
func (m *Mirror) ExpectCommit(settings config.Git) { go m.identity(settings.Author) }

// authorsGit runs in the checkout if there is one, since its own identity and signing key count.
func (m *Mirror) authorsGit() git.Repo {
	if m.Source.Root != "" {
		return m.Source.git()
	}
	return m.Git()
}

// readHostAuthor returns "" if git has no identity.
func (m *Mirror) readHostAuthor(ctx context.Context) string {
	author, _ := m.authorsGit().Set("user.useConfigOnly=true").Run(ctx, "var", "GIT_AUTHOR_IDENT")
	return author
}

func (m *Mirror) identity(author string) git.Signature {
	if author == "" {
		author = m.hostAuthor()
	}
	name, rest, _ := strings.Cut(author, "<")
	email, _, found := strings.Cut(rest, ">")
	if address, err := mail.ParseAddress(author); err == nil && address.Name != "" {
		name = address.Name // without its quotes
	}
	if !found {
		return workerSignature(time.Now())
	}
	return git.Signature{Name: strings.TrimSpace(name), Email: email, When: time.Now()}
}

func workerSignature(when time.Time) git.Signature {
	host, _ := os.Hostname()
	return git.Signature{Name: "code-runner", Email: "code-runner@" + host, When: when}
}
