package briefing

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestTheExampleIsTheTestMostLikeTheTask(t *testing.T) {
	files := map[string]string{
		"tests/data.txt":      "reversed numeric_range raises\n",
		"tests/test_other.py": "def test_other():\n    numeric_range(1)\n",
		"tests/test_more.py":  "def test_first():\n" + strings.Repeat("    pass\n", 98) + "    reversed(numeric_range(1))\n",
	}
	repo := Repository{Read: func(name string) ([]byte, error) { return []byte(files[name]), nil }, TrackedPath: func(name string) string { return name }}
	tests := slices.Sorted(maps.Keys(files))
	for _, c := range []struct {
		task  string
		shown []string
		want  string
	}{
		{"reversed(numeric_range(0)) raises", nil, "[{tests/test_more.py 1 15} {tests/test_more.py 92 125}]"},
		{"It is wrong", []string{"other.py"}, "[{tests/test_other.py 1 26}]"},
		{"It is wrong", tests, "[]"},
	} {
		if got := fmt.Sprint(repo.ExampleTest(tests, c.shown, c.task)); got != c.want {
			t.Errorf("%s, with %v: got %s, want %s", c.task, c.shown, got, c.want)
		}
	}
}
