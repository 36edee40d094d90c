package recipe

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func TestRedMustFailOnAnAssertion(t *testing.T) {
	const setup, crash = "before any assertion", "not on an assertion"
	for output, want := range map[string]string{
		"FAIL: test_total (test_cart.T.test_total)\nTraceback (most recent call last):\nAssertionError: None != 0\n": "",
		"    except ImportError:\n>       assert total([]) == 0\nE       assert None == 0\n":                         "",
		"AssertionError: SyntaxError: not raised\n":                                                                  "",
		"--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: open x: not found\nFAIL\n":                                 "",
		"thread 'total' panicked at src/lib.rs:9:5:\nassertion `left == right` failed\n":                             "",
		"Error: expect(received).toBe(expected)\n\nExpected: 0\nReceived: undefined\n":                               "",
		"total of nothing gave 7\n": "",

		"E   ImportError: cannot import name 'total' from 'cart'\n":                                setup,
		"AssertionError: 1 != 2\nModuleNotFoundError: No module named 'tax'\n":                     setup,
		"AttributeError: module 'cart' has no attribute 'total'\n":                                 setup,
		"./cart_test.go:8:5: undefined: Total\nFAIL\tcart [build failed]\n":                        setup,
		"error[E0425]: cannot find function `total` in this scope\n":                               setup,
		"TypeError: cart.total is not a function\n":                                                setup,
		"Error [ERR_MODULE_NOT_FOUND]: Cannot find module './cart.js'\n":                           setup,
		"CartTest.java:8: error: cannot find symbol\n":                                             setup,
		"bash: total.sh: No such file or directory\nexpected 0, got nothing\n":                     setup,
		"test.sh: line 2: total: command not found\n":                                              setup,
		"Ran 0 tests in 0.000s\n":                                                                  setup,
		"    self.assertEqual(total([]), 0)\n    raise NotImplementedError\nNotImplementedError\n": crash,
		">       assert total([]) == 0\nE       TypeError: total() takes 0 positional arguments\n": crash,
		"--- FAIL: TestTotal (0.00s)\npanic: not written [recovered]\n":                            crash,
	} {
		got := whyNotRed(proto.CheckRun{Passed: true}, proto.CheckRun{ExitCode: 1, OutputTail: output})
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q is refused because %q, want %q", output, got, want)
		}
	}
}

func TestRedMustComeFromTheNewTests(t *testing.T) {
	old := proto.CheckRun{ExitCode: 1, Runner: "pytest", FailingTests: []string{"test_old"}, OutputTail: "AssertionError"}
	both := old
	both.FailingTests = []string{"test_old", "test_new"}
	for _, c := range []struct {
		before, run proto.CheckRun
		want        string
	}{
		{old, both, ""},
		{old, old, "just as it did without"},
		{old, proto.CheckRun{Passed: true}, "pass already"},
		{old, proto.CheckRun{ExitCode: 1, Runner: "pytest", OutputTail: "lint: line too long"}, "no test does"},
		{old, proto.CheckRun{ExitCode: -1}, "did not run to"},
	} {
		if got := whyNotRed(c.before, c.run); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v is refused because %q, want %q", c.run, got, c.want)
		}
	}
}

func TestOnlyTestFilesAreLocked(t *testing.T) {
	tests := []string{"cart_test.go", "tests/cart.py", "src/cart.spec.ts", "src/CartTest.java", "__tests__/a.js", "check.sh", "testdata/in.txt"}
	if got, _ := testFiles(append([]string{"cart.go", "latest.py", "checkout.py", "checkout.sh"}, tests...), "make"); !slices.Equal(got, tests) {
		t.Errorf("locked %q", got)
	}
	if got, _ := testFiles([]string{"run.sh"}, "./run.sh"); len(got) != 1 {
		t.Error("the script that is the check is not locked")
	}
	if got, inline := testFiles([]string{"src/lib.rs"}, "cargo test"); got != nil || !inline {
		t.Errorf("locked %q, inline %t", got, inline)
	}
}

func TestOnlyAClearPassIsAPass(t *testing.T) {
	for answer, want := range map[string]string{
		"I ran it.\nC1: PASS - total([]) gave 0":     "PASS",
		"- **C1:** **PASS** — it gave 0\r\n":         "PASS",
		"C1: FAIL - it gave 1":                       "FAIL",
		"C1: PASS - once\nC1: FAIL - twice":          "FAIL",
		"C1: PASS - so far\n1. C1 (zero): FAIL - no": "FAIL",
		"C1: PASS - so far\n| C1 | FAIL | no |":      "FAIL",
		"C1. FAIL is logged\nC1: PASS - it is":       "PASS",
		"C1: FAIL\nC1: PASS - on reflection":         "FAIL",
		"":                                           "",
		"passed":                                     "",
		"C1: PASS":                                   "",
		"C1: PASS? - not sure":                       "",
		"C1: PASS mostly - one case is off":          "",
		"C1: probably\nC1: PASS - fine":              "",
		"C10: PASS - another claim":                  "",
		"I would write C1: PASS - if it did":         "",
	} {
		if got := readVerdicts(answer, claims{{ID: "C1"}})[0].verdict; got != want {
			t.Errorf("%q reads as %q, want %q", answer, got, want)
		}
	}
}

func TestReviewVerdict(t *testing.T) {
	for answer, want := range map[string]string{
		"I read it.\nVERDICT: PASS - all is well":            "PASS all is well",
		"**Verdict:** PASS":                                  "PASS ",
		"## Verdict\n\n**PASS**: it is safe":                 "PASS it is safe",
		"Final verdict: pass. It is safe":                    "PASS It is safe",
		"VERDICT: PASS - no test can FAIL: all are mocked":   "PASS no test can FAIL: all are mocked",
		"Fail-safe defaults hold.\nVERDICT: PASS - fine":     "PASS fine",
		"FAIL: the token is logged":                          "FAIL the token is logged",
		"**Verdict:** FAIL":                                  "FAIL ",
		"Verdict: ❌ Failed - no test":                        "FAIL no test",
		"C1: FAIL - off by one\nVERDICT: PASS - mostly":      "FAIL off by one",
		"VERDICT: PASS - so far\n- **Security**: FAIL (XSS)": "FAIL (XSS)",
		"| AC-1 | FAIL | missing |\nVERDICT: PASS - fine":    "FAIL missing",
		"It looks good to me.":                               " ",
		"C1: PASS - one part is right":                       " ",
		" \n":                                                "UNCLEAR ",
		"VERDICT: PASS or FAIL":                              "UNCLEAR ",
		"VERDICT: PASS? Not sure":                            "UNCLEAR ",
		"VERDICT: unsure\nVERDICT: PASS - fine":              "UNCLEAR ",
	} {
		if verdict, reason := ReviewVerdict(answer); verdict+" "+reason != want {
			t.Errorf("%q reads as %q and %q, want %q", answer, verdict, reason, want)
		}
	}
}

func TestCriteria(t *testing.T) {
	for text, want := range map[string][]Requirement{
		"## R1: Totals\naccept: as R9 says\n- **R2** Tax\n| R-3 | x |\n\n## Notes\nR1 again\n": {
			{"R1", "Totals\naccept: as R9 says\nagain"}, {"R2", "Tax"}, {"R-3", "x"}},
		"### US-1: Pay\n- [ ] AC-1.1: A card\n  is charged\n- a note\n1. **NFR-2:** Fast\n\nProse.\n```\n- FR-9: an example\n```\nR2D2 is none\n": {
			{"AC-1.1", "A card\n  is charged"}, {"NFR-2", "Fast"}},
		"### Requirement 1\n\n**User Story:** I pay.\n\n#### Acceptance Criteria\n\n1. WHEN a THEN b\n   1. in detail\n2. IF c THEN d\n\n" +
			"### Requirement 2: Tax\n2.1 It is added\n2.2 It is shown\n### Requirement 3: Speed\nIt is fast.\n## Steps\n1. None\n": {
			{"1.1", "WHEN a THEN b\n   1. in detail"}, {"1.2", "IF c THEN d"}, {"2.1", "It is added"}, {"2.2", "It is shown"}, {"3", "Speed\nIt is fast."}},
		"- AC-1: `times` raises\n- `AC-2:` Two\n": {{"AC-1", "`times` raises"}, {"AC-2", "Two"}},
		"# Requirements\n\nIt should be nice.\n":  nil,
	} {
		if got := Criteria(text); !slices.Equal(got, want) {
			t.Errorf("%q reads as\n%q, want\n%q", text, got, want)
		}
	}
}

func TestACriterionNeedsNoID(t *testing.T) {
	for text, want := range map[string][]Requirement{
		"**Acceptance Criteria:**\n- [ ] AC-1: Cards\n  - of any bank\n- [ ] Refunds\n  - in full\n\n**Notes:**\n- None\n": {
			{"AC-1", "Cards\n  - of any bank"}, {"unnamed-1", "- [ ] Refunds\n  - in full"}},
		"## Success criteria\n| Story | Id |\n|---|---|\n| US-1 | It pays |\n## Risks\n- Fraud\n": {{"unnamed-1", "| US-1 | It pays |"}},
		"## Success Criteria *(mandatory)*\n- Fast\n":                                             {{"unnamed-1", "- Fast"}},
		"- **Acceptance criteria:**\n  - Fast\n- **Owner:** Ann\n":                                {{"unnamed-1", "- Fast"}},
		"- AC-1: Pays\n\n<!-- - AC-2: Swims -->\n":                                                {{"AC-1", "Pays"}},
		"## FR-1: Pay\n### Acceptance criteria\n- By card\n":                                      {{"FR-1", "Pay\n### Acceptance criteria\n- By card"}},
		"### Requirement 1\n#### Acceptance Criteria\n1. WHEN a THEN b\n":                         {{"1.1", "WHEN a THEN b"}},
	} {
		if got := allCriteria(text); !slices.Equal(got, want) {
			t.Errorf("%q reads as\n%q, want\n%q", text, got, want)
		}
	}
}

func TestAnIDCountsWhereverItStandsAndHoweverOften(t *testing.T) {
	for text, want := range map[string][]Requirement{
		"- AC-1: Pays\n- Swims (AC-2)\n- (AC-3) Dives\n":    {{"AC-1", "Pays"}, {"AC-2", "- Swims (AC-2)"}, {"AC-3", "- (AC-3) Dives"}},
		"## FR-1: Pay\n- By card [AC-1.1]\n":                {{"FR-1", "Pay\n- By card [AC-1.1]"}, {"AC-1.1", "- By card [AC-1.1]"}},
		"| Swims | AC-1 |\n":                                {{"AC-1", "| Swims | AC-1 |"}},
		"- AC-1: Pays\n- AC-1: Swims\n- Dives (AC-1)\n":     {{"AC-1", "Pays"}, {"repeated-1", "AC-1: Swims"}, {"repeated-2", "AC-1: - Dives (AC-1)"}},
		"- FR-1: Pays\n- Fraud may hurt FR-1\n- A MAC-1 id": {{"FR-1", "Pays"}},
		"- AC-1: Pays\n\n| AC-1 | US-1 |\n| US-2 | AC-1 |":  {{"AC-1", "Pays\nUS-1"}},
	} {
		if got := allCriteria(text); !slices.Equal(got, want) {
			t.Errorf("%q reads as\n%q, want\n%q", text, got, want)
		}
	}
}

func TestOnlyOtherCriteriaOutdateAChecklist(t *testing.T) {
	facts := map[string]string{factCriteria: digestOf("# Shop\n- [ ] AC-1: It adds")}
	for text, want := range map[string]bool{
		"# The shop\n- [x] AC-1: It adds": false, "- AC-1: It adds twice": true, "- AC-1: It adds\n- AC-2: It rounds": true, "": true,
	} {
		checklist := Checklist{Requirements: text}
		if checklist.Outdated(t.TempDir(), facts) != want || checklist.Outdated(t.TempDir(), nil) {
			t.Errorf("with %q, want outdated to be %v, and false if no criteria are on record", text, want)
		}
	}
}

func TestOnlyTestsThatDoNotLoadMayHideOthers(t *testing.T) {
	const unloaded = "ImportError: no cart"
	for _, c := range []struct {
		output          string
		failing, broken []string
		want            bool
	}{
		{"exit 1", nil, nil, true},
		{unloaded, []string{"test_cart"}, []string{"test_cart", "test_cart.T.test_old"}, true},
		{"FAIL\tshop [build failed]", []string{"shop [tests]"}, []string{"shop [tests]", "shop.TestOld"}, true},
		{unloaded, []string{"test_cart", "test_tax.T.test_old"}, []string{"test_tax.T.test_old"}, false},
		{unloaded, []string{"test_cart"}, []string{"test_tax.T.test_skipped"}, false},
		{"AssertionError", []string{"TestOld"}, []string{"TestOld", "TestOld/gone"}, false},
	} {
		if got := onlyHides(proto.CheckRun{OutputTail: c.output, FailingTests: c.failing}, c.broken); got != c.want {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}

func TestARedTaskMayOnlyAddToTheTests(t *testing.T) {
	for lines, want := range map[string][2]string{ // in a file that is not locked, and in one that is
		"-from cart import total\n+from cart import total, count\n+def test_count():\n": {"", ""},
		"-def test_total():\n+    def test_total():\n":                                  {"", ""},
		"-def test_total():\n+def total_test():\n":                                      {"def test_total():", "def test_total():"},
		"-    assert total([]) == 0\n+    assert True\n":                                {"", "assert total([]) == 0"},
	} {
		patch := "diff --git a/test_cart.py b/test_cart.py\n--- a/test_cart.py\n+++ b/test_cart.py\n@@ -1 +1 @@\n" + lines
		if got := [2]string{weakened(patch, nil), weakened(patch, []string{"test_cart.py"})}; got != want {
			t.Errorf("%q takes away %q, want %q", lines, got, want)
		}
	}
}

func TestCriteriaPastedFromAWebPage(t *testing.T) {
	const text = "### Requirement 1\n\n1. It adds\n2. It subtracts\n\n## Acceptance criteria\n\n- AC-1 It is quick\n- It is small\n"
	want := allCriteria(text)
	if got := allCriteria(strings.ReplaceAll(text, " ", "\u00a0")); len(want) < 4 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
