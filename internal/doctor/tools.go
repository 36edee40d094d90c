package doctor

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/problem"
)

// leastOutputCap is the smallest that OpenAI's Responses API takes.
const leastOutputCap = 16

var plainQuestion = model.Question{Text: "Reply with the word OK.", OutputCap: leastOutputCap}

var toolQuestion = model.Question{
	Text: "Call the tool read_file to read the file notes.txt.",
	Tools: []model.Tool{{
		Name: "read_file", Description: "Read a file.",
		Parameters: json.RawMessage(`{"type":"object","required":["path"],"properties":{"path":{"type":"string"}}}`),
	}},
	OutputCap: 1000, // leaves room to think first
}

// judgeToolCall takes the reply to toolQuestion, or the slip that came in its place.
// It only warns, since one reply does not show what a model always does.
func judgeToolCall(name string, reply model.Reply, slip error) Finding {
	const fix = "set edit_format: text, or serve the model with a chat template for tools"
	switch {
	case slip != nil:
		return warning(name, &problem.Problem{Cause: "the server could not read the model's tool call: " + model.Cause(slip), Fix: fix})
	case slices.ContainsFunc(reply.Calls, readsAFile):
		return healthy(name, "the model called a tool")
	case reply.Cut:
		return warning(name, &problem.Problem{
			Cause: "the model's reply was cut off before it had called a tool",
			Fix:   "if it thinks at length, try a job; otherwise " + fix,
		})
	case len(reply.Calls) > 0:
		call := reply.Calls[0]
		return warning(name, &problem.Problem{Cause: fmt.Sprintf("asked to call read_file with a path, the model called %.40q with %.80q", call.Name, call.Arguments), Fix: fix})
	}
	return warning(name, &problem.Problem{Cause: fmt.Sprintf("asked to call a tool, the model only wrote %.80q", reply.Text), Fix: fix})
}

func readsAFile(call model.Call) bool {
	var arguments struct{ Path string }
	err := json.Unmarshal([]byte(call.Arguments), &arguments)
	return err == nil && call.Name == "read_file" && arguments.Path != ""
}
