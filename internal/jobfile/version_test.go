package jobfile_test

import (
	"encoding/json"
	"testing"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

func TestOnlyAJobWithANewerFieldGetsVersionTwo(t *testing.T) {
	for text, want := range map[string]int{
		"setup: make\nnetwork: setup":                    0,
		"setup: ''\nformat: ''\nregression_check: null":  0,
		"regression_check: make test":                    2,
		"regression_check: false":                        2,
		"format: gofmt -w .":                             2,
		"format: false":                                  2,
		"network: dependencies\nschema_version: 1":       2,
		"definition_of_done: {command: x, repeat: 3}":    2,
		"blind_tests: [a, {command: x, repeat: 3}]":      2,
		"format: gofmt -w .\nschema_version: planner-v7": 2,
	} {
		data := []byte("task_id: a\n" + text)
		got, err := jobfile.Versioned(data)
		var sent struct {
			Version int `json:"schema_version"`
		}
		switch {
		case err != nil:
			t.Errorf("%s: %v", text, err)
		case want == 0 && string(got) != string(data):
			t.Errorf("%s: it was rewritten as %s", text, got)
		case want != 0 && (json.Unmarshal(got, &sent) != nil || sent.Version != want):
			t.Errorf("%s: sent as %s", text, got)
		}
		if errs := jobfile.Read(got).Errors; len(errs) > 0 {
			t.Errorf("%s: %v", text, errs)
		}
	}
}

func TestAHigherVersionIsKeptForTheWorkerToRefuse(t *testing.T) {
	got, err := jobfile.Versioned([]byte("format: x\nschema_version: 3"))
	if err != nil || !jobfile.Read(got).Invalid("schema_version") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestACommandThatIsTurnedOffSurvivesJSON(t *testing.T) {
	data, err := json.Marshal(jobfile.Read([]byte("setup: ''\nformat: false\nregression_check: false")).Job)
	job := jobfile.Read(data).Job
	if err != nil || job.Setup != proto.NoCommand || job.Format != proto.NoCommand || !job.RegressionCheck.Off {
		t.Errorf("got %s, %v", data, err)
	}
}
