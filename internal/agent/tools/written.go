package tools

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/model"
)

var writtenCallStart = lazyregexp.New(`\{\s*"name"\s*:`)

// WrittenEdits finds the calls that a small model writes out as JSON in its reply, where its
// server does not look for them. Prose never runs a command or deletes a file, and nor does a thought count.
func WrittenEdits(reply string) (calls []model.Call) {
	const most = 100
	reply = thinking.ReplaceAllString(reply, "")
	read := 0
	for _, start := range writtenCallStart.FindAllStringIndex(reply, most) {
		var call struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		decoder := json.NewDecoder(strings.NewReader(reply[start[0]:]))
		if start[0] < read || decoder.Decode(&call) != nil {
			continue
		}
		read = start[0] + int(decoder.InputOffset())
		arguments := cmp.Or(string(call.Arguments), string(call.Parameters))
		if arguments != "" && (call.Name == "write_file" || call.Name == "edit_file") {
			calls = append(calls, model.Call{Name: call.Name, Arguments: arguments})
		}
	}
	return calls
}
