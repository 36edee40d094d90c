package drafting

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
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

func (s Scope) neverWriteInTests() []string {
	return slices.Concat(repofile.Automation(), s.Hooks, s.Exceptions(s.guarded()))
}

func (s Scope) neverWriteInChange() []string {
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
