package drafting

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/testfile"
)

// Scope is what a person lets a drafted job write, besides what the model proposes.
type Scope struct {
	// Dir is the job's folder, from the repository's root.
	Dir string
	// Allow joins the allowlist. An entry that itself names tests, CI files or hooks makes those writable.
	Allow []string
	// Hooks are more patterns of hook files, from the repository's root.
	Hooks []string
}

// ScopeIn returns the scope of a job in a folder of this host. Outside a checkout, the folder counts as the root.
func ScopeIn(ctx context.Context, dir string, allow []string) Scope {
	scope := Scope{Allow: allow}
	root, err := git.Repo{Dir: dir}.Root(ctx)
	if err != nil {
		return scope
	}
	if below, inside := hostpath.Below(root, hostpath.Real(dir)); inside && below != "." {
		scope.Dir = below
	}
	scope.Hooks = HooksIn(ctx, git.Repo{Dir: root})
	return scope
}

// HooksIn returns the folder of hooks that git is set to use, if that is among the repository's own files.
func HooksIn(ctx context.Context, repo git.Repo) []string {
	settings, _ := repo.Settings(ctx, `^core\.hookspath$`, "--type=path") // without them, the usual folders are still guarded
	var patterns []string
	for _, setting := range settings {
		name, inside := hostpath.Below(repo.Dir, hostpath.Real(hostpath.From(repo.Dir, setting.Value)))
		if inside && name != "." && !hostpath.Within(name, ".git") {
			patterns = append(patterns, allowlist.Literal(name))
		}
	}
	return patterns
}

// NoAutomation is a never_write of the CI files and hooks that Allow does not name.
func (s Scope) NoAutomation() []string {
	automation := slices.Concat(repofile.Automation(), s.Hooks)
	return append(automation, s.Exceptions(automation)...)
}

func (s Scope) neverWriteInTests() []string {
	return slices.Concat(repofile.Automation(), s.Hooks, s.Exceptions(s.guarded()))
}

// NoTestsOrAutomation is a never_write of those, and of the tests that Allow does not name.
func (s Scope) NoTestsOrAutomation() []string {
	return slices.Concat(s.guarded(), s.Exceptions(s.guarded()))
}

func (s Scope) guarded() []string {
	return slices.Concat(testfile.Guard(), repofile.Automation(), s.Hooks)
}

// Exceptions returns the exclusions that lift a never_write for the entries of Allow that it covers
// as they are written. A wider entry, such as "." or "**/*.yml", names none of its files.
func (s Scope) Exceptions(neverWrite []string) (exclusions []string) {
	guard, err := allowlist.New("", neverWrite)
	if err != nil {
		return nil // and the job is refused for it
	}
	for _, pattern := range s.Allow {
		name := path.Join(s.Dir, pattern)
		namesGuarded := guard.Allows(name) || !strings.ContainsAny(name, "*?") && guard.Allows(name+"/x")
		if namesGuarded && !strings.HasPrefix(pattern, "!") {
			exclusions = append(exclusions, "!"+path.Join(allowlist.Literal(s.Dir), pattern))
		}
	}
	return exclusions
}
