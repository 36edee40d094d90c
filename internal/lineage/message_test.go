package lineage

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/git"
)

func TestGitFindsTheJobsTrailersAndOursInOneBlock(t *testing.T) {
	parse := func(message string) string {
		out, err := git.Repo{Dir: "/"}.Feed(t.Context(), []byte(message), "interpret-trailers", "--parse")
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	const ours, signed = "Code-Runner-Job: j\nCode-Runner-Task: 1\n", "Signed-off-by: A <a@example.com>"
	for _, text := range []string{
		"fix: add", "fix: add\nRefs: 1", "Add\n\nWhy.", "Add\n\nRefs: 1\n\nWhy.", "Add\n\n" + signed + "\nChange-Id: I5",
		"Add\n\nWhy.\n \n\nRefs : 1\n  and 2", "Add\n\nRefs: 1\nprose", "Add\n\n  indented\nRefs: 1", "Add\n\nRefs: 1\n# note\nSee: 2",
		"Add\n\na\nb\nc\n" + signed, "Add\n\na\nb\nc\nd\n" + signed, "Add\n\nRefs: 1\n(cherry picked from commit abc)", "Add\n\nBREAKING CHANGE: all",
	} {
		if got, want := parse(Message(text, "j", "1")), parse(text+"\n")+ours; got != want {
			t.Errorf("%q has the trailers %q, want %q", text, got, want)
		}
	}
	forged := Message("Add\n\n"+signed+"\nCode-Runner-Job: other\ncode-runner-revert: j", "j", "1")
	if got := parse(forged); got != signed+"\n"+ours || JobOf(forged) != "j" || strings.Contains(forged, "\nCode-Runner-Job: other") {
		t.Errorf("a job forged a trailer:\n%s", forged)
	}
}
