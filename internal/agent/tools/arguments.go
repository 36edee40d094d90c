package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/text"
)

// arguments are those of all the tools.
type arguments struct {
	Path      string     `json:"path"`
	Content   string     `json:"content"`
	OldText   string     `json:"old_text"`
	NewText   string     `json:"new_text"`
	StartLine lineNumber `json:"start_line"`
	EndLine   lineNumber `json:"end_line"`
	Glob      string     `json:"glob"`
	Pattern   string     `json:"pattern"`
	Command   string     `json:"command"`
	Reason    string     `json:"reason"`
}

// lineNumber is an integer that models also write as "12" or 12.0.
type lineNumber int

func (n *lineNumber) UnmarshalJSON(data []byte) error {
	digits := strings.Trim(string(data), `"`)
	if digits == "null" || digits == "" {
		return nil
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return fmt.Errorf("%s is not a line number", text.Fit(string(data), 40))
	}
	*n = lineNumber(max(min(value, 1e9), 0))
	return nil
}

// ReadArguments decodes a call's arguments into target, and checks them against the
// tool's schema. An absent content must not pass for an empty one.
func ReadArguments(tool model.Tool, written string, target any) error {
	var schema struct{ Required []string }
	if err := json.Unmarshal(tool.Parameters, &schema); err != nil {
		return err
	}
	object := []byte(cmp.Or(strings.TrimSpace(written), "{}"))
	var given map[string]any
	if err := cmp.Or(json.Unmarshal(object, &given), json.Unmarshal(object, target)); err != nil {
		return fmt.Errorf("the arguments are not a valid JSON object for %s (%w). Call it again", tool.Name, err)
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return fmt.Errorf("%s is missing: %s needs %s", name, tool.Name, strings.Join(schema.Required, ", "))
		}
	}
	return nil
}

// subject returns the argument that says most about a call.
func subject(written string) string {
	var args arguments
	_ = json.Unmarshal([]byte(written), &args) // what could be read is enough
	return cmp.Or(args.Path, args.Command, args.Pattern, args.Glob)
}

// newCall makes a call from pairs of an argument's name and its value.
func newCall(tool string, pairs ...string) model.Call {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(args) // strings always encode
	return model.Call{Name: tool, Arguments: text.String()}
}
