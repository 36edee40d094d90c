package loop

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/golden"
)

func TestATranscriptKeepsItsFields(t *testing.T) {
	stored := golden.Read(t, "v2/do/results/j-270101-010514-4etqqgdqu3/add-2-3-gives-21a750.transcript.jsonl")
	for line := range bytes.Lines(stored) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		golden.WantWhole(t, line, e)
	}
}
