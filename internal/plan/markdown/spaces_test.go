package markdown

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// pasted has the ways in which a web page or an editor spoils the spaces of a line of prose.
var pasted = map[string]func(line string) string{
	"no-break spaces":    func(line string) string { return respaced(line, "\u00a0") },
	"ideographic spaces": func(line string) string { return respaced(line, "\u3000") },
	"a zero-width space": func(line string) string { return "\u200b" + line },
	"joined files":       func(line string) string { return "\ufeff" + line },
}

var spanBoxOrSpace = regexp.MustCompile("`[^`]*`|\\[ \\]| ")

func respaced(line, space string) string {
	return spanBoxOrSpace.ReplaceAllStringFunc(line, func(match string) string {
		if match == " " {
			return space
		}
		return match
	})
}

func paste(text string, spoil func(string) string) string {
	page, _ := parsePage(text, plainProse)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if page.kinds[i] != codeLine && line != "" {
			lines[i] = spoil(line)
		}
	}
	return strings.Join(lines, "\n")
}

func TestAPastedPlanReadsTheSame(t *testing.T) {
	for _, name := range append([]string{"headings.md"}, samples...) {
		text := sample(t, name)
		for way, spoil := range pasted {
			t.Run(name+"/"+way, func(t *testing.T) { same(t, read(t, paste(text, spoil)), read(t, text)) })
		}
	}
}

func TestAPastedPlanIsTickedInPlace(t *testing.T) {
	for _, text := range []string{"### Task 1: Keep [x] apart [ ]\n", "### Task 1: A\n\n1. A list\n   - [ ] A step\n"} {
		ticked := strings.ReplaceAll(text, "[ ]", "[x]")
		for way, spoil := range pasted {
			path := filepath.Join(t.TempDir(), "tasks.md")
			save(t, path, paste(text, spoil))
			if err := Mark(path, taskOf(t, read(t, saved(t, path)), "1"), true); err != nil {
				t.Fatalf("%s: %v", way, err)
			}
			same(t, saved(t, path), paste(ticked, spoil))
		}
	}
}

func TestABoxThatNoTickWouldFitIsReported(t *testing.T) {
	wantProblem(t, read(t, "- [ ] 1.1 A\n- [\u200b ] 1.2 B\n"), "warning 2: 1.2 is not read as a task")
}

func TestCodeKeepsItsOddSpaces(t *testing.T) {
	phase := read(t, ticks("## 1. A\n'''\n\u00a0a\u00a0b\n'''\nVerify\u202f: 'grep \"1\u00a0m\" out'\n")).Phases[0]
	same(t, phase.Verify.Command, "grep \"1\u00a0m\" out")
	same(t, strings.Split(phase.Body, "\n")[1], " a\u00a0b")
}

func TestAPlanInsideAFenceSaysSo(t *testing.T) {
	_, err := Read([]byte("\n```markdown\n## 1. A\n```\n"), t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "line 2: the whole plan is inside a code fence") {
		t.Errorf("got %v", err)
	}
}

func TestASpaceMayPrecedeALabelsColon(t *testing.T) {
	const text = "- [ ] 1.1 A\n  - **Files**: `a.py`\n  - **Verify**: `make a`\n"
	got, want := read(t, strings.ReplaceAll(text, ":", "\u202f:")).Tasks[0], read(t, text).Tasks[0]
	same(t, got.Files, want.Files)
	same(t, got.Verify, want.Verify)
}

func TestABoxThatOnlyLooksRightIsExplained(t *testing.T) {
	const text = "## 1. A\n- [x] 1.1 B\n## 2. C\n- [\u00a0] 2.1 D\n"
	wantProblem(t, read(t, text), "warning 4: this box holds a non-breaking or invisible space")
	wantProblem(t, read(t, text), "warning 4: 2.1 is read as part of a phase")
	if _, err := Read([]byte("- [\u00a0] 1.1 A\n"), t.TempDir()); err == nil || !strings.Contains(err.Error(), "non-breaking") {
		t.Errorf("got %v", err)
	}
}
