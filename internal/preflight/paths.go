package preflight

import (
	"path"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// anyFolder stands in for a cwd whose place in its repository is not yet known.
var anyFolder = strings.Repeat("d/", 31) + "d"

// checkPatterns finds the bad paths that are bad wherever cwd lies.
func (r *Report) checkPatterns() {
	for _, excerpt := range r.job.ReadContext {
		if jobfile.InGitDir(excerpt.Path) {
			r.refuse(proto.ReasonInvalidJob, "read_context", excerpt.Path+" lies in .git", "name a tracked file")
		}
	}
	r.NeverWrite()
	if r.job.Repo != "" {
		r.Lists("")
		return
	}
	r.compile("allowlist", anyFolder, rooted(r.job.Allowlist))
	r.compile("hidden", anyFolder, rooted(r.job.Hidden))
}

// rooted replaces absolute patterns, which may yet prove to lie in cwd, by harmless ones.
func rooted(patterns []string) []string {
	out := make([]string, len(patterns))
	for i, pattern := range patterns {
		out[i] = pattern
		if path.IsAbs(strings.TrimPrefix(pattern, "!")) {
			out[i] = pattern[:strings.Index(pattern, "/")] + "d"
		}
	}
	return out
}

// Lists compiles the job's allowlist and hidden patterns for a cwd that lies at
// dir in its repository, once they are relative. A list with a bad pattern is nil, and
// the report then has the problem.
func (r *Report) Lists(dir string) (allow, hidden *allowlist.List) {
	return r.compile("allowlist", dir, r.job.Allowlist), r.compile("hidden", dir, r.job.Hidden)
}

// NeverWrite compiles the job's never_write, whose patterns start at the repository's root. It is nil if there are none.
func (r *Report) NeverWrite() *allowlist.List {
	if len(r.job.NeverWrite) == 0 {
		return nil
	}
	return r.compile("never_write", "", r.job.NeverWrite)
}

func (r *Report) compile(field, dir string, patterns []string) *allowlist.List {
	list, err := allowlist.New(dir, patterns)
	r.refuseInvalid(field, err)
	return list
}
