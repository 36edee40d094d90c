package briefing

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/agent/tools"
)

// mention is what looks like a path in a text, and the lines that come with it, counted from 1.
type mention struct {
	path        string
	first, last int
}

// lineAfterPath matches the ways in which programs and people give a line:
// a.go:12, a.go:12-20, "a.py", line 12, a.ts(12,3), A.java:[12,3], a.c#L12 and a.php on line 12.
var lineAfterPath = regexp.MustCompile("^(?::\\[?|\\(|#L|[\"'`]?[,:]? \\(?(?:on |at )?lines? )(\\d+)(?:-L?(\\d+))?")

// plainName matches the usual files that have no extension.
var plainName = regexp.MustCompile(`(?:[\w.-]+/)*(?:Makefile|Dockerfile|Gemfile|Rakefile|Justfile)\b|(?:\./|\b(?:bin|scripts?)/)[\w/-]+`)

func mentions(text string) (found []mention) {
	const most = 400
	for _, at := range slices.Concat(tools.PathLike.FindAllStringIndex(text, most), plainName.FindAllStringIndex(text, most)) {
		m := mention{path: strings.TrimPrefix(text[at[0]:at[1]], "//")} // as in file:///a.js
		if lines := lineAfterPath.FindStringSubmatch(text[at[1]:min(at[1]+40, len(text))]); lines != nil {
			m.first, _ = strconv.Atoi(lines[1])
			m.last, _ = strconv.Atoi(lines[2]) // 0 if there is none
		}
		if !slices.Contains(found, m) {
			found = append(found, m)
		}
	}
	return found
}

// followPaths points to the files and lines that the task, the check and its failure name.
func (s *Survey) followPaths() {
	const mostPaths, mostRange = 12, 200
	for _, m := range s.resolved(s.clues.Task, mostPaths) {
		s.name(m.path, taskPath)
		for line := m.first; line > 0 && line <= min(max(m.last, m.first), m.first+mostRange); line++ {
			s.mark(m.path, line-1, taskLine)
		}
	}
	for _, m := range s.resolved(s.clues.Command, mostPaths) {
		s.pointAt(m.path, commandPath)
	}
	// Later places are more often echoes of the first.
	const fading = 0.9
	weight := failureLine
	for _, m := range s.resolved(s.clues.Failure+"\n"+strings.Join(s.clues.Failing, "\n"), 2*mostPaths) {
		if m.first > 0 {
			s.mark(m.path, m.first-1, weight)
			weight *= fading
		} else if language(m.path) != "" || s.repo.mayWrite(m.path) && !isManifest(m.path) {
			s.pointAt(m.path, failurePath)
		}
	}
}

// isManifest knows the settings that test runners name in their banners.
func isManifest(name string) bool {
	return slices.Contains([]string{".toml", ".ini", ".cfg"}, path.Ext(name)) || slices.Contains([]string{"package.json", "pom.xml"}, path.Base(name))
}

// resolved returns the first mentions in a text that are of the repository's files, under their real paths.
func (s *Survey) resolved(text string, most int) (found []mention) {
	for _, m := range mentions(text) {
		for _, name := range s.resolve(m.path) {
			m.path = name
			if len(found) < most && !slices.Contains(found, m) {
				found = append(found, m)
			}
		}
	}
	return found
}

// resolve returns the files that a printed path may mean. Programs print paths from
// the root of the disk, from a folder of their own, or as bare names.
func (s *Survey) resolve(printed string) []string {
	name := path.Clean(printed)
	if s.repo.has(name) {
		return []string{name}
	}
	if isBorrowed(name) {
		return nil
	}
	if path.IsAbs(name) || strings.HasPrefix(name, "../") {
		_, err := s.repo.Scan(name)
		if err != nil && path.IsAbs(name) {
			return nil
		}
		if err == nil && !path.IsAbs(name) {
			return []string{name}
		}
	}
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	var longer []string
	shorter := ""
	for _, file := range s.byStem[stem(name)] {
		if strings.HasSuffix("/"+file, "/"+name) {
			longer = append(longer, file)
		} else if strings.HasSuffix(name, "/"+file) && len(file) > len(shorter) {
			shorter = file
		}
	}
	if len(longer) == 0 && shorter != "" {
		return []string{shorter}
	}
	return s.likeliest(longer)
}

// likeliest chooses among files of one name by the folders that the clues name, and
// then by the allowlist. It returns none if that leaves several.
func (s *Survey) likeliest(names []string) []string {
	const most = 2
	said := s.clues.Command + "\n" + strings.Join(s.clues.Failing, "\n") + "\n" + s.clues.Task + "\n" + s.clues.Failure
	dotted := strings.ReplaceAll(said, ".", "/") // as in a Java class's name
	best := bestBy(names, func(name string) int {
		score := 0
		folders := strings.Split(path.Dir(name), "/")
		for n := 1; n <= len(folders) && len(names) < 1000; n++ {
			if !strings.Contains(dotted, strings.Join(folders[len(folders)-n:], "/")) {
				break
			}
			score += 2
		}
		if s.repo.mayWrite(name) {
			score++
		}
		return score
	})
	if len(best) > most {
		return nil
	}
	return best
}

// bestBy returns the items that share the highest score.
func bestBy[T any](items []T, score func(T) int) (best []T) {
	highest := 0
	for _, item := range items {
		points := score(item)
		if best == nil || points > highest {
			best = []T{item}
			highest = points
		} else if points == highest {
			best = append(best, item)
		}
	}
	return best
}
