package repomap

import (
	"fmt"
	"strings"
	"testing"
)

func TestASmallRepositoryIsListedWhole(t *testing.T) {
	got := Draw([]string{".gitignore", "README.md", "src/main/java/A.java", "src/main/java/B.java", "tests/a.sh"}, nil, 900)
	const want = "./: src/main/java/ (2), tests/ (1), README.md, .gitignore\nsrc/main/java/: A.java, B.java\ntests/: a.sh\n"
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestALargeRepositoryKeepsToItsRoomAndShowsTheFocus(t *testing.T) {
	var paths []string
	for i := range 5000 {
		paths = append(paths, fmt.Sprintf("area%02d/part%d/file%d.go", i%50, i%7, i))
	}
	for _, room := range []int{0, 50, 300, 900} {
		got := Draw(paths, []string{"area49/part6/file349.go"}, room)
		if len(got) > room || room >= 300 && !strings.Contains(got, "\narea49/part6/: file349.go") {
			t.Errorf("in %d bytes, got %d:\n%s", room, len(got), got)
		}
	}
}
