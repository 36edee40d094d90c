package planfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
)

// specFolder writes files into specs/cart of a repository, and returns the path of its tasks.md.
func specFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	folder := filepath.Join(root, "specs", "cart")
	for _, dir := range []string{folder, filepath.Join(root, ".git")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "tasks.md")
}

func TestEachFormatIsShownItsOwnDocuments(t *testing.T) {
	path := specFolder(t, map[string]string{
		"design.md": "<design>", "spec.md": "<spec>", "plan.md": "<plan>", "proposal.md": "<proposal>",
		"requirements.md": "### Requirement 1\n1. <1.1>\n2. <1.2>\n### Requirement 2\n1. <2.1>\n### Requirement 21\n1. <21.1>\n",
	})
	for format, documents := range map[plan.Format]string{
		plan.TasksMD: "<design>", plan.Kiro: "<design>", plan.SpecKit: "<spec><plan>", plan.OpenSpec: "<proposal><design>", plan.TaskHeadings: "",
	} {
		task := markdown.Task{Section: "<section>", Cites: []string{"1.2", "2"}}
		around, findings := readBackground(path, &markdown.Plan{Format: format, Context: "<opening>", Tasks: []markdown.Task{task}})
		var got string
		for word := range strings.FieldsSeq(around.forTask(task)) {
			if word[0] == '<' {
				got += word
			}
		}
		if want := "<section><1.2><2.1><opening>" + documents; got != want || len(findings) > 0 {
			t.Errorf("%s is shown %s, want %s; findings: %v", format, got, want, findings)
		}
	}
}

func TestADocumentThatCannotBeReadWarns(t *testing.T) {
	path := specFolder(t, nil)
	if err := os.Mkdir(filepath.Join(filepath.Dir(path), "design.md"), 0o755); err != nil {
		t.Fatal(err)
	}
	_, findings := readBackground(path, &markdown.Plan{Format: plan.OpenSpec})
	if len(findings) != 1 || !findings[0].Warning || !strings.HasPrefix(findings[0].Problem.Cause, "design.md cannot be read") {
		t.Errorf("the findings are %v", findings)
	}
}

func TestALongDocumentIsCutToWhatBearsOnEachTask(t *testing.T) {
	var tasks, design strings.Builder
	design.WriteString("# Design\n\n")
	for i := range 140 {
		fmt.Fprintf(&tasks, "- [ ] 1.%d Write part%d.go\n  - **Verify**: `make`\n", i, i)
		fmt.Fprintf(&design, "## Part\n\nThe file part%d.go holds secret%d.\n%s\n", i, i, strings.Repeat("- \"Filler\" \n", 60))
	}
	design.WriteString("## Constraints\n\nUse no floats.\n")
	p, err := Load(specFolder(t, map[string]string{"tasks.md": tasks.String(), "design.md": design.String()}), Options{})
	if err != nil || len(p.Tasks) != 140 {
		t.Fatal(p, err)
	}
	for i, task := range p.Tasks {
		for _, want := range []string{fmt.Sprintf("secret%d.", i), "Use no floats.", "The rest is in specs/cart/design.md"} {
			if !strings.Contains(task.Job.Prompt, want) || strings.Contains(task.Source, want) {
				t.Fatalf("%q should be in the prompt of task %s, and not in its source", want, task.ID)
			}
		}
	}
	converted, err := orchestrate.Write(p)
	if err != nil || len(converted) > plan.MaxBytes {
		t.Errorf("as YAML the plan has %d bytes: %v", len(converted), err)
	}
}
