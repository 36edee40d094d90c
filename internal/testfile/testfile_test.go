package testfile_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/testfile"
)

func TestCountLeavesOutSkippedTests(t *testing.T) {
	for text, want := range map[string]int{
		"func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { t.Skip() }\n": 1,
		"def test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass\n":          1,
		"it('a', f)\nit.skip('b', f)\nxit('c', f)\n":                           1,
		"#[test]\nfn a() { x.skip(1); }\n#[test]\n#[ignore]\nfn b() {}\n":      1,
		"@Test void a() {}\n@Disabled\n@Test void b() {}\n":                    1,
		"TEST(A, B) {}\nTEST_F(A, C) {}\n":                                     2,
		"func Mul() { rows.Skip(1) }\n":                                        0,
	} {
		if got := testfile.Count(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
