package briefing

import (
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/testfile"
)

// followChanges points to the files that earlier rounds wrote.
func (s *Survey) followChanges() {
	for _, name := range s.clues.Changed[:min(len(s.clues.Changed), maxFiles)] {
		s.name(name, changedPath)
	}
}

// followAllowlist points to the files of an allowlist that spells out a few, or that covers very few.
func (s *Survey) followAllowlist() {
	var spelled []string
	for _, pattern := range s.clues.Allowlist {
		if name := path.Clean(pattern); s.repo.mayWrite(name) {
			spelled = append(spelled, name)
		}
	}
	if len(s.repo.Writable) <= narrowGlob {
		spelled = s.repo.Writable
	}
	if len(spelled) > smallAllowlist {
		return
	}
	for _, name := range spelled {
		s.name(name, allowedPath)
	}
}

// fallBackOnAllowlist points to all the writable source, if there is little. It is for
// when no clue leads to a file to change, as a small model seldom looks for one itself.
func (s *Survey) fallBackOnAllowlist() {
	sources := slices.DeleteFunc(slices.Clone(s.repo.Writable), func(name string) bool { return language(name) == "" || testfile.ByPath(name) })
	if len(sources) > maxFiles {
		return
	}
	for _, name := range sources {
		s.pointAt(name, leastWeight)
	}
}
