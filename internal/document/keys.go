package document

import (
	"math"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var name = lazyregexp.New(`^[\w$.-]{1,64}$`)

// isName reports whether a key looks like the name of a field, and not like a
// command or a sentence that a stray colon turned into a key.
func isName(key string) bool { return name.MatchString(key) }

// Nearest returns the known key that is closest to key, and the number of edits
// between them. Letter case and separators count for nothing, so "taskId" is no
// edits from "task_id".
func Nearest(key string, known []string) (nearest string, edits int) {
	key = fold(key[:min(len(key), 64)])
	edits = math.MaxInt
	best := math.MaxInt
	for _, candidate := range known {
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(key, folded)
		rank := 2 * distance
		if len(key) >= 4 && strings.Contains(folded, key) || len(folded) >= 4 && strings.Contains(key, folded) {
			rank = min(rank, 5) // "timeout" means timeout_seconds, unless it is a slip for something else
		}
		if rank < best || rank == best && distance < edits {
			nearest, edits = candidate, distance
			best = rank
		}
	}
	return nearest, edits
}

func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}
