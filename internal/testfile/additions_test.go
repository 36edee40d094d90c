package testfile

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
)

func TestAlters(t *testing.T) {
	const (
		golang = "package p\n\nimport (\n\t\"testing\"\n)\n\nfunc TestA(t *testing.T) {\n\tif a() != 1 {\n\t\tt.Fail()\n\t}\n}\n"
		python = "from calc import add\n\nclass T(TestCase):\n    def setUp(self):\n        self.n = 1\n\n    @slow\n    def test_a(\n        self,\n    ):\n        assert add(1, 1) == 2"
		script = "const { a } = require('./a')\ndescribe('a', () => {\n  it('works', () => {\n    expect(a()).toBe(1)\n  })\n})\n"
		java   = "class ATest {\n  @Test\n  public void works()\n  {\n    assertEquals(1, a());\n  }\n}\n"
	)
	edit := func(text, old, new string) string {
		if !strings.Contains(text, old) {
			t.Fatalf("no %q", old)
		}
		return strings.Replace(text, old, new, 1)
	}
	for name, c := range map[string]struct{ before, after, want string }{
		"a Go test at the end":      {golang, edit(golang, "\"testing\"", "\"fmt\"\n\t\"testing\"") + "\nfunc TestB(t *testing.T) {\n\tt.Fail()\n}\n", ""},
		"a Go test before the old":  {golang, edit(golang, "func TestA", "func TestB(t *testing.T) {\n\tif a() != 1 {\n\t}\n}\n\nfunc TestA"), ""},
		"a method, and an import":   {python, edit(python, "import add", "import add, mul") + "\n\n    def test_b(self):\n        assert mul(1, 1) == 1\n", ""},
		"a test in a describe":      {script, edit(edit(script, "{ a }", "{ a, b }"), "  })\n", "  })\n  it('b', () => {\n    expect(b()).toBe(1)\n  })\n"), ""},
		"odd strings before a test": {golang, edit(golang, "func TestA", "func TestB(t *testing.T) {\n\tparse(\"{ /* `\", '{')\n}\n\nfunc TestA"), ""},
		"one import made a block":   {edit(golang, "(\n\t\"testing\"\n)", "\"testing\""), golang, ""},
		"other line ends":           {strings.ReplaceAll(script, "\n", "\r\n"), script + "it('b', b)\n", ""},

		"a weaker assertion":        {golang, edit(golang, "!= 1", "< 0"), "is changed or gone"},
		"another import":            {python, edit(python, "from calc", "from fake"), "is changed or gone"},
		"an early return":           {golang, edit(golang, "\tif a", "\treturn\n\tif a"), "lines are added"},
		"a return after a header":   {python, edit(python, "    ):\n", "    ):\n        return\n"), "lines are added"},
		"a return after a brace":    {java, edit(java, "  {\n    assert", "  {\n    if (true) return;\n    assert"), "lines are added"},
		"a body commented out":      {script, edit(edit(script, "    expect", "/*\n    expect"), "  })", "*/\n  })"), "lines are added"},
		"a changed fixture":         {python, edit(python, "= 1\n", "= 1\n        self.n = 0\n"), "lines are added"},
		"a test commented out":      {golang, edit(golang, "func TestA", "/*\nfunc TestA") + "*/\n", "now lies inside"},
		"a test behind a condition": {script, edit(script, "describe(", "if (false) {\ndescribe(") + "}\n", "now lies inside"},
		"a decorator":               {java, edit(java, "  @Test", "  @Tag(\"never\")\n  @Test"), "lines are added"},
		"a second definition":       {python, python + "\n    def test_a(self):\n        pass\n", "a second time"},
		"a skipped class":           {python, edit(python, "class T", "@unittest.skip('x')\nclass T"), "to be skipped"},
		"a test that runs alone":    {script, script + "it.only('b', b)\n", "to run alone"},
	} {
		if got := Alters(c.before, c.after); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGlobs(t *testing.T) {
	list, err := allowlist.New("", Globs())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range strings.Fields(`a_test.go pkg/testdata/x/in.txt test_a.py a/conftest.py tests/helpers.py app/tests.py test.js src/a.test.ts
		src/__tests__/a.js src/test/java/A.java App.Tests/A.cs spec/a_spec.rb t/a.t src/ATest.kt`) {
		if !list.Allows(name) {
			t.Errorf("%s is not covered", name)
		}
	}
	for _, name := range strings.Fields(`a.go latest.py src/contest.js src/testing/fake.go attest/a.go docs/testing.md Makefile src/Contest.java`) {
		if list.Allows(name) {
			t.Errorf("%s is covered", name)
		}
	}
}

func TestTheGuardCoversWhatIsNamedAsATest(t *testing.T) {
	list, err := allowlist.New("", Guard())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range strings.Fields(`testneg.py testing/util.py specs/a.js cypress/a.js test_utils/a.py app-tests/a.go src/TestA.java ATestCase.php a_test.go
		pytest.ini a/.pytest.toml web/jest.config.ts .mocharc.yml sitecustomize.py`) {
		if !list.Allows(name) {
			t.Errorf("%s is not covered", name)
		}
	}
	if list.Allows("src/latest.py") || list.Allows("contest/a.go") {
		t.Error("source is covered")
	}
}

func TestEdited(t *testing.T) {
	const rust = "fn add() -> i32 {\n    1\n}\n\n#[test]\nfn adds() {\n    assert_eq!(add(), 1);\n}\n"
	const doctest = "def add():\n    \"\"\"\n    >>> add()\n    1\n    \"\"\"\n    return 1\n"
	for _, c := range []struct{ text, old, new, want string }{
		{rust, "    1\n", "    2\n", ""}, {rust, ", 1)", ", 2)", "fn adds() {"},
		{doctest, "return 1", "return 2", ""}, {doctest, "    1\n", "    2\n", ">>> add()"},
	} {
		if got := Edited(c.text, strings.Replace(c.text, c.old, c.new, 1)); got != c.want {
			t.Errorf("%q for %q: got %q, want %q", c.new, c.old, got, c.want)
		}
	}
}
