package markdown

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/plan"
)

func TestPhases(t *testing.T) {
	p := read(t, sample(t, "phases.md"))
	same(t, p.Phases, []Phase{
		{ID: "1", Title: "Add a total", Line: 9, Verify: Check{Command: "bash total.sh 2 3 | grep -qx 5", Line: 19}},
		{ID: "2", Title: "Café prices", Line: 23, Verify: Check{Command: "test -f prices.txt &&\n{ ! grep -q TODO prices.txt\n}", Line: 25}},
		{ID: "10", Title: "Document it", Line: 32},
	}, cmpopts.IgnoreFields(Phase{}, "Body"))
	same(t, p.Phases[2].Body, "Say how to use it.")
	same(t, p.Findings, []plan.Finding(nil))
	if body := p.Phases[0].Body; !strings.Contains(body, "### 1.1 A detail") || strings.HasSuffix(body, "---") {
		t.Errorf("phase 1 is %q", body)
	}
}

func TestPhaseHeadings(t *testing.T) {
	for text, want := range map[string]string{
		"## Steps\n### 1. A\n#### 2. Detail\n### 2) B\n":     "1:A 2:B",
		"## Step 1: A\n## STEP 2 - B\n## Phase 3\ntext\n":    "1:A 2:B 3:Phase 3",
		"# Phase 2: Search\n## 1. A\n## 2. B\n":              "1:A 2:B",
		"## **1. A**\n## ✅ Phase 2 — B\n## Phase 2b: C ##\n": "1:A 2:B 2b:C",
		"1\\. Not a list\n\nPhase 1: A\n----------\ntext\n":  "1:A",
		"## 1.\tA\n> ## 2. Quoted\n":                         "1:A",
		"## 1.\u00a0A\n## Phase\u00a02: B\n":                 "1:A 2:B",
	} {
		var got []string
		for _, phase := range read(t, text).Phases {
			got = append(got, phase.ID+":"+phase.Title)
		}
		same(t, strings.Join(got, " "), want)
	}
}

func TestPhaseProblems(t *testing.T) {
	for text, want := range map[string]string{
		"## 1. A\n## 1. B\n":                 "error 2: phase 1 is also on line 1",
		"## 1. A\nVerify: it looks right\n":  "warning 2: Verify names no command",
		"## 1. A\nVerify: check it visually": "warning 2: Verify asks for a manual check",
		"## 1. A\nVerify: `make || true`\n":  "warning 2: Verify cannot fail",
		"## 1. A\nVerify: `make && (test`\n": "error 2: Verify is not valid shell",
		"## Phase 1\n\n## Phase 2\nDo it.\n": "error 1: the phase has neither",
	} {
		wantProblem(t, read(t, text), want)
	}
}
