package jobfile

import (
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var yamlID = lazyregexp.New(`(?m)^(job_id|task_id): +["']?([\w.-]+)["']? *(?: #.*)?$`)

// salvageIDs finds the ids of a job that could not be parsed, so that its refusal
// still reaches whoever waits on that job_id.
func salvageIDs(data []byte) (job, task string) {
	text, err := document.Text(data)
	if err != nil {
		text = string(data)
	}
	found := topLevelJSON(text)
	if len(found) == 0 {
		for _, match := range yamlID.FindAllStringSubmatch(text[:min(len(text), 2*MaxBytes)], 2) {
			found[match[1]] = match[2]
		}
	}
	usable := func(id string) string {
		if strings.EqualFold(id, "null") {
			return ""
		}
		return id
	}
	return usable(jobID.FindString(found["job_id"])), usable(taskID.FindString(found["task_id"]))
}

// topLevelJSON returns the ids among the fields that come before the first fault.
func topLevelJSON(text string) map[string]string {
	found := map[string]string{}
	decoder := json.NewDecoder(strings.NewReader(text))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return found
	}
	for range limits.Nodes {
		key, err := decoder.Token()
		var raw json.RawMessage
		if err != nil || decoder.Decode(&raw) != nil {
			break
		}
		if name, _ := key.(string); name == "job_id" || name == "task_id" {
			found[name] = strings.Trim(string(raw), `"`)
		}
	}
	return found
}
