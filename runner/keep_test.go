package runner_test

import (
	"encoding/json"
	"os"
	"testing"
)

// Without its version, a release that lacks one of the job's checks would retry it without that check.
func TestAKeptJobHasTheVersionThatItsFieldsRequire(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	result := f.run(f.job(fields{"regression_check": "true"}, fix), "")
	var kept struct {
		Version int `json:"schema_version"`
	}
	text, err := os.ReadFile(result.JobArtifact)
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "its version", kept.Version, 2)
}
