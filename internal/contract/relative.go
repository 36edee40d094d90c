package contract

import (
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/proto"
)

// Relative rewrites the job's absolute paths that lie inside its cwd as relative
// ones. absCwd holds each spelling of that folder, with and without links.
func Relative(job *proto.Job, absCwd ...string) {
	relative := func(name string) string {
		for _, cwd := range absCwd {
			if rest, ok := hostpath.Below(cwd, name); ok {
				return rest
			}
		}
		return name
	}
	for _, patterns := range [][]string{job.Allowlist, job.Hidden, job.MayBeAbsent} {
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
	if check := job.RegressionCheck; check != nil {
		check.JUnitXML = relative(check.JUnitXML)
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
