package briefing

import (
	"path"
	"slices"
	"strings"
)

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
	failure := causesFirst(withPathOnEachRow(s.clues.Failure))
	for _, m := range s.resolved(failure+strings.Join(s.clues.Failing, "\n"), 2*mostPaths) {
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
	meanings := map[string][]string{} // a failure may name one path hundreds of times
	for _, m := range mentions(text, s.odd) {
		if _, known := meanings[m.path]; !known {
			meanings[m.path] = s.resolve(m.path)
		}
		for _, name := range meanings[m.path] {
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
		if tracked := s.repo.TrackedPath(name); tracked != "" {
			return []string{tracked}
		}
	}
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	var longer []string
	shorter := ""
	for _, file := range s.byStem()[stem(name)] {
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
