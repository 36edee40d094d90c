package preflight

import (
	"path"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// Relative rewrites the job's absolute paths that lie inside its cwd as relative
// ones. absCwd holds each spelling of that folder, with and without links.
func Relative(job *proto.Job, absCwd ...string) {
	relative := func(name string) string {
		for _, cwd := range absCwd {
			if rest, ok := under(cwd, name); ok {
				return rest
			}
		}
		return name
	}
	for _, patterns := range [][]string{job.Allowlist, job.Hidden} {
		for i, pattern := range patterns {
			name, excludes := strings.CutPrefix(pattern, "!")
			name = relative(name)
			switch {
			case excludes:
				name = "!" + name
			case strings.HasPrefix(name, "!"): // a file's own name, which must not read as an exclusion
				name = "./" + name
			}
			patterns[i] = name
		}
	}
	for i := range job.ReadContext {
		job.ReadContext[i].Path = relative(job.ReadContext[i].Path)
	}
	if done := job.DefinitionOfDone; done != nil {
		done.JUnitXML = relative(done.JUnitXML)
	}
	for i := range job.BlindTests {
		test := &job.BlindTests[i]
		test.JUnitXML = relative(test.JUnitXML)
		for name, text := range test.Files {
			if short := relative(name); short != name {
				delete(test.Files, name)
				test.Files[short] = text
			}
		}
	}
}

// under returns an absolute name's path from dir, if it is dir or lies inside it.
func under(dir, name string) (string, bool) {
	if !path.IsAbs(dir) || !path.IsAbs(name) {
		return "", false
	}
	rest, ok := strings.CutPrefix(path.Clean(name)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
	return path.Clean(rest), ok
}

// anyFolder stands in for a cwd whose place in its repository is not yet known.
var anyFolder = strings.Repeat("d/", 31) + "d"

// checkPatterns finds the bad paths that are bad wherever cwd lies.
func (r *Report) checkPatterns() {
	for _, excerpt := range r.job.ReadContext {
		if jobfile.InGitDir(excerpt.Path) {
			r.refuse(proto.ReasonInvalidJob, "read_context", excerpt.Path+" lies in .git", "name a tracked file")
		}
	}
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
// dir in its repository, after [Relative]. A list with a bad pattern is nil, and
// the report then has the problem.
func (r *Report) Lists(dir string) (allow, hidden *allowlist.List) {
	return r.compile("allowlist", dir, r.job.Allowlist), r.compile("hidden", dir, r.job.Hidden)
}

func (r *Report) compile(field, dir string, patterns []string) *allowlist.List {
	list, err := allowlist.New(dir, patterns)
	r.refuseInvalid(field, err)
	return list
}
