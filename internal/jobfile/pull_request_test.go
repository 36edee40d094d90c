package jobfile_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/jobfile"
)

func TestHeadBranchIsANameThatGitTakes(t *testing.T) {
	for id, want := range map[string]string{"1.2": "1.2", "a..b": "a_b", "go.lock": "go_", "end.": "end_", ".my plan~1": "_my_plan_1"} {
		if got := jobfile.HeadBranch(id); got != "code-runner/"+want {
			t.Errorf("%q gives %q", id, got)
		}
	}
}
