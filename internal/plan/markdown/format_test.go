package markdown

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/problem"
)

func TestFormat(t *testing.T) {
	const (
		phase   = "## Phase 1: One\n\n"
		box     = "- [ ] 1.1 Task\n\n"
		fielded = "- [ ] 1.1 Task\n  - **Verify**: `make a`\n\n"
		tag     = "<mission>M</mission>\n"
		verify  = "\nVerify: `make a`\n"
	)
	for text, want := range map[string]plan.Format{
		phase + box + tag:                     plan.TDDAB,
		phase + box:                           plan.TasksMD,
		"## 1. One\n" + box:                   plan.OpenSpec,
		"## 1. One\n" + fielded:               plan.TasksMD,
		phase + "- [ ] 1. A\n":                plan.Kiro,
		box + "  - _Requirements: 1.2_\n":     plan.Kiro,
		phase + "- [ ] **T001** A\n":          plan.SpecKit,
		"## 1. A\n- [ ] B\n":                  plan.OpenSpec,
		phase + "```\n" + box + tag + "```\n": plan.Phases,
		phase + "<!--\n" + box + "-->\n":      plan.Phases,

		// Boxes that are the steps of phases.
		phase + "- [ ] 3 tests pass\n":                                                                plan.Phases,
		"## 1. A\nDo this.\n- [ ] B\n":                                                                plan.Phases,
		"## 1. A\n- [ ] B\n" + verify:                                                                 plan.Phases,
		"## 1. A\n- [ ] B\n## 2. C\nDo this.\n":                                                       plan.Phases,
		phase + "- [ ] 1. A\n- [ ] 2. B\n" + verify:                                                   plan.Phases,
		phase + "- [ ] 1. A\n## Phase 2: Two\n- [ ] 1. B\n":                                           plan.Phases,
		phase + "Do this.\n- [ ] 1.1 A\n- [ ] 1.2 B\n" + verify:                                       plan.Phases,
		"## 1. A\nDo this.\n## 2. B\n- [x] 2.0 is tagged\n":                                           plan.Phases,
		"## 1. Make a.py\n## Later\n- [x] 2.0 is tagged\n":                                            plan.Phases,
		"## 1. A\n" + verify + "## Later\n- [x] T001 A\n- [x] T002 B\n":                               plan.Phases,
		phase + "Do this.\n- [ ] T001 is filed\n":                                                     plan.Phases,
		phase + "- [ ] 1.1 is agreed\n\nDo this.\n":                                                   plan.Phases,
		phase + "Do this.\n- [ ] T001 A\n" + verify + "## Phase 2\nDo that.\n- [ ] T002 B\n" + verify: plan.Phases,
		phase + "  - [ ] 1.1 A\n  - [ ] 1.2 B\n":                                                      plan.Phases,
		phase + "**Goal**: Pay\n\n- [ ] T001 A\n":                                                     plan.SpecKit,

		// Boxes and task headings.
		fielded + "### Task 2: Notes\n":           plan.TasksMD,
		"### Task 1: A\n" + fielded:               plan.TasksMD,
		"### Task 1: A\n" + box:                   plan.TaskHeadings,
		phase + "### Task 1: A\n## Later\n" + box: plan.TaskHeadings,
	} {
		if got := read(t, text).Format; got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
		if got := read(t, strings.ReplaceAll(text, "[ ]", "[x]")).Format; got != want {
			t.Errorf("%q is %s once it is ticked", text, got)
		}
	}
}

func TestTheFolderBreaksATie(t *testing.T) {
	for _, c := range []struct {
		folder, text string
		want         plan.Format
	}{
		{"openspec/changes/a", "## Phase 1: A\nText\n- [ ] B\n", plan.OpenSpec},
		{"openspec/changes/a", "## Phase 1: A\n- [ ] B\n\nVerify: `make a`\n", plan.Phases},
		{"openspec/changes/a", "## 1. A\n- [ ] B\n## 2. C\nText\n", plan.Phases},
		{".kiro/specs/a", "- [ ] 1.1 A\n", plan.Kiro},
		{".kiro/specs/a", "- [ ] T001 A\n", plan.SpecKit},
	} {
		p, err := Read([]byte(c.text), filepath.Join(t.TempDir(), c.folder))
		if err != nil || p.Format != c.want {
			t.Errorf("%q in %s is %+v, want %s: %v", c.text, c.folder, p, c.want, err)
		}
	}
}

func TestAFileWithNoTaskIsAnError(t *testing.T) {
	for _, text := range []string{"", "## 2024 in review\n", "    ## 1. Indented code\n"} {
		if _, err := Read([]byte(text), ""); !errors.Is(err, ErrUnknownFormat) {
			t.Errorf("%q gave %v", text, err)
		}
	}
	_, err := Read([]byte("# Notes\n\n- [ ] milk\n"), "")
	if found := problem.From(err); found.Line != 3 || found.Fix != writeTasks {
		t.Errorf("boxes with no ids gave %+v", found)
	}
	_, err = Read([]byte("## Work\n- [ ] milk\n"), "openspec/changes/a")
	same(t, problem.From(err).Fix, writeTasks+numberSections)
	wantProblem(t, read(t, "Text\n\n  - [x] V1 Indented\n"), "error 3: "+noTask)
}
