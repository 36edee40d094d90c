package runner

import (
	"slices"

	"github.com/coderunner/code-runner/proto"
)

// withFailed adds the index of each blind test that has failed.
func withFailed(indexes []int, blind proto.BlindSummary) []int {
	indexes = slices.Clone(indexes)
	for i, check := range blind.Checks {
		if !check.Passed && !slices.Contains(indexes, i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// earlierHints is the note for a job that starts again after a blind attempt has failed.
// That attempt is spent, so the model must hear what it was to learn from it.
func earlierHints(job proto.Job, hinted []int) string {
	note := "An earlier change for this task passed the definition of done, but failed tests that you cannot see. Make yours right in general, not only for the visible check."
	for i, test := range job.BlindTests {
		if test.Hint != "" && slices.Contains(hinted, i) {
			note += "\nHint: " + test.Hint
		}
	}
	return note
}
