package agent

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/proto"
)

func TestTheFirstPromptHoldsWhatTheTaskNeeds(t *testing.T) {
	b := newBench(t, do(words(solved)))
	b.folder, b.files = "app", map[string]string{
		"AGENTS.md": "Outer rule.\n", "app/AGENTS.md": "Inner rule.\n", "app/test.sh": checkScript,
		"app/words.txt": "has ``` in it\r\n", "app/spec.txt": "L1\nL2\nL3\nL4\n", "app/other.txt": "unrelated", "app/answers.txt": "canary",
	}
	b.job.Prompt += " See answers.txt."
	b.job.Hidden, b.job.ReadContext = []string{"answers.txt"}, []proto.Excerpt{{Path: "spec.txt", StartLine: 2, EndLine: 3}}
	b.solve("")
	holds(t, b.script.Request(0), "Outer rule.", "Inner rule.", "spec.txt (lines 2-3 of 4)\n```\nL2\nL3\n```", "You may change only: words.txt",
		"words.txt\n``````\nhas ``` in it\n``````", "bash test.sh", "no one in: has", "for word in one two three")
	lacks(t, b.script.Request(0), "L1", "L4", "unrelated", "canary", "<no value>")
}

func TestGuidesAboveTheWritableFilesAreShown(t *testing.T) {
	b := newBench(t, do(words(solved)))
	maps.Copy(b.files, map[string]string{
		"AGENTS.md": "\xff\xfeT\x00o\x00p\x00", "a/AGENTS.md": "Middle", "a/b/AGENTS.md": "Inner", "a/b/x.txt": "", "c/AGENTS.md": "Elsewhere",
	})
	b.job.Allowlist = []string{"words.txt", "a/b/x.txt"}
	b.solve("")
	holds(t, b.script.Request(0), "AGENTS.md\n```\nTop\n```\n\na/AGENTS.md\n```\nMiddle\n```\n\na/b/AGENTS.md\n```\nInner\n```")
	lacks(t, b.script.Request(0), "Elsewhere")
}

func TestTheFirstPromptIsBounded(t *testing.T) {
	for window, limit := range map[int]int{0: loop.MaxRoom + 12<<10, 4096: 4096 * 3} {
		b := newBench(t, do(words(solved)))
		for i := range 250 {
			b.files[fmt.Sprintf("a/%03d.txt", i)] = strings.Repeat("filler\n", 600)
		}
		b.files["AGENTS.md"], b.files["big.txt"] = strings.Repeat("rule\n", 50_000), strings.Repeat("x", 300_000)
		b.files["words.txt"] = "the file that matters\n"
		b.job.Allowlist, b.job.ReadContext, b.backend.ContextTokens = []string{"**"}, []proto.Excerpt{{Path: "big.txt"}}, window
		b.job.Prompt += " Do it in words.txt."
		b.job.DefinitionOfDone.Command = "seq 20000; bash test.sh >/dev/null"
		b.solve("")
		holds(t, b.script.Request(0), "a/ (250)", "the start of line 1 of 1", "the file that matters")
		if size := len(b.script.Request(0)); size > limit {
			t.Errorf("with a window of %d the first request has %d bytes", window, size)
		}
	}
}

func TestTheFirstPromptTellsOfGitAndOfTheOtherCommands(t *testing.T) {
	b := newBench(t, do(words(solved)))
	b.job.Setup, b.job.Format = "make generate", "make tidy"
	b.job.RegressionCheck = &proto.RegressionCheck{Check: proto.Check{Command: "make suite"}}
	b.solve("")
	holds(t, b.script.Request(0), "git stash refuses", "setup runs again", "make generate", "formats the files", "make tidy", "a regression check runs too", "make suite")
}

func TestTheGuideOfTheNamedFileOutranksOthers(t *testing.T) {
	b := newBench(t, do(words(solved)))
	for _, folder := range strings.Split("abcdefghij", "") {
		b.files[folder+"/AGENTS.md"] = "The rule of " + folder + ".\n"
		b.files[folder+"/code.py"] = "x = 1\n"
		b.job.Allowlist = append(b.job.Allowlist, folder+"/**")
	}
	b.job.Prompt += " Change j/code.py too."
	b.solve("")
	holds(t, b.script.Request(0), "The rule of j.")
}
