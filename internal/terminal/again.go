package terminal

import "slices"

// Again is the command that was typed, with more flags.
func (s *Screen) Again(flags ...string) string {
	words := s.typed.Again
	end := len(words)
	if dashes := slices.Index(words, "--"); dashes >= 0 {
		end = dashes
	}
	return commandLine(slices.Concat(words[:end], flags, words[end:]))
}

// IsPlaceholder reports whether text is what a suggested command has in place of the person's own words.
func IsPlaceholder(text string) bool { return text == feedback }
