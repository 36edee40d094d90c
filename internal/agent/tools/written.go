package loop

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
)

var writtenCallStart = regexp.MustCompile(`\{\s*"name"\s*:`)

// writtenEdits finds the calls that a small model writes out as JSON in its reply, where
// its server does not look for them. Only edits count, so prose never runs a command.
func writtenEdits(tools []Tool, reply string) (calls []model.Call) {
	read := 0
	for _, start := range writtenCallStart.FindAllStringIndex(reply, maxCallsPerReply) {
		var call struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		decoder := json.NewDecoder(strings.NewReader(reply[start[0]:]))
		if start[0] < read || decoder.Decode(&call) != nil {
			continue
		}
		read = start[0] + int(decoder.InputOffset())
		if arguments := cmp.Or(string(call.Arguments), string(call.Parameters)); arguments != "" && find(tools, call.Name).Writes {
			calls = append(calls, model.Call{Name: call.Name, Arguments: arguments})
		}
	}
	return calls
}
