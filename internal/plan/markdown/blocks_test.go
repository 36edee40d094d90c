package markdown

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
)

func TestBlocks(t *testing.T) {
	p := read(t, sample(t, "tddab.md"))
	same(t, p.Context, "Give the shop a cart.")
	same(t, p.Blocks, []Block{{
		ID: "02-cart-total", Title: "Sum the lines", Line: 7, Intro: "There is no total yet.",
		Tests:    []string{"an empty cart totals 0", "two lines add up,\n  in any order"},
		Guidance: "Keep prices in cents (€).\n\n```xml\n<block id=\"99-example\">\n</block>\n```",
		Commands: []string{"python3 -m unittest"}, Criteria: []string{"A total is never negative"},
	}, {
		ID: "01-docs", Title: "docs", Line: 27, Intro: "Nothing says how to use it.",
		Actions: []string{"write README.md"}, Commands: []string{"grep -q total README.md"},
	}})
	same(t, p.Findings, []plan.Finding(nil))
}

const (
	mission = "<mission>M</mission>\n"
	aBlock  = "<block id=\"01-a\">\n<intro>I</intro>\n<red>\n- test: T\n</red>\n<success>\n- [ ] S\n</success>\n</block>\n"
)

func TestBlockProblems(t *testing.T) {
	without := func(text string) string { return mission + strings.Replace(aBlock, text, "", 1) }
	for text, want := range map[string]string{
		aBlock:                              "error 1: the plan has no mission",
		mission:                             "error 1: the plan has no block",
		mission + aBlock + aBlock:           "error 11: duplicate id 01-a, first used on line 2",
		without("01-"):                      `error 2: the block's id "a" is not NN-kebab-case`,
		without("<intro>I</intro>"):         "error 2: the block has no intro",
		without("- test: T"):                "error 2: the block lists neither",
		without("- [ ] S"):                  "error 2: the block has no success criteria",
		without("</red>"):                   "error 4: <red> is never closed",
		without("</block>"):                 "error 2: <block> is never closed",
		mission + aBlock + "<red>x</red>\n": "error 11: <red> does not belong here",
	} {
		wantProblem(t, read(t, text), want)
	}
}

func TestAnIndexReadsOnlyInsideItsFolder(t *testing.T) {
	outer := t.TempDir()
	folder := filepath.Join(outer, "plan")
	for name, text := range map[string]string{
		"outside.md": aBlock, "plan/a.md": aBlock, "plan/more/b.md": strings.Replace(aBlock, "01-a", "02-b", 1),
		"plan/empty.md": "text\n", "plan/bad.md": "\n" + strings.Replace(aBlock, "01-a", "B", 1),
	} {
		path := filepath.Join(outer, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, encodings["utf-16le"](text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	if err := os.Symlink("../outside.md", filepath.Join(folder, "link.md")); err != nil {
		t.Fatal(err)
	}
	index := func(names ...string) *Plan {
		p, err := Read([]byte(mission+"<files>\n- "+strings.Join(names, "\n- ")+"\n</files>\n"), folder)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	p := index("`more/b.md`", "[first](./a.md)")
	same(t, p.Findings, []plan.Finding(nil))
	same(t, []string{p.Blocks[0].ID, p.Blocks[1].ID, p.Blocks[1].Part}, []string{"02-b", "01-a", "a.md"})

	for name, want := range map[string]string{
		"../outside.md": `error 2: "../outside.md" is outside`, "link.md": `error 2: "link.md" cannot be read`, "more": `error 2: "more" cannot be read`,
		"a.md": `error 2: "a.md" is listed twice`, "empty.md": `error 2: "empty.md" holds no block`, "bad.md": "bad.mderror 2: the block's id",
	} {
		wantProblem(t, index("a.md", name), want)
	}
}

func TestAPastedCriterionKeepsItsCommand(t *testing.T) {
	for _, line := range []string{"• `go test ./...` passes", "- \\[ \\] `go test ./...` passes", "- [ ] `go\u00a0test\u00a0./...` passes"} {
		p := read(t, "<mission>\nSum.\n</mission>\n<block id=\"01-sum\">\n<intro>\nSum.\n</intro>\n<actions>\n- action: add\n</actions>\n<success>\n"+line+"\n</success>\n</block>\n")
		if b := p.Blocks[0]; len(b.Commands) != 1 || len(b.Criteria) != 0 {
			t.Errorf("%q gives the commands %q and the criteria %q", line, b.Commands, b.Criteria)
		}
	}
}
