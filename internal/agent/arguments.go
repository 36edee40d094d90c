package agent

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/model"
)

//go:embed prompts/tools.json
var toolsJSON []byte

// toolSpecs are the tools as a model is told of them.
var toolSpecs = func() (specs []model.Tool) {
	if err := json.Unmarshal(toolsJSON, &specs); err != nil {
		panic(err)
	}
	return specs
}()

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
	text := strings.Trim(string(data), `"`)
	if text == "null" || text == "" {
		return nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf("%s is not a line number", head(string(data), 40))
	}
	*n = lineNumber(max(min(value, 1e9), 0))
	return nil
}

// readArguments checks a call against its tool's schema. An absent content must
// not pass for an empty one.
func readArguments(call model.Call) (args arguments, err error) {
	var names []string
	for _, spec := range toolSpecs {
		names = append(names, spec.Name)
	}
	i := slices.Index(names, call.Name)
	if i < 0 {
		return args, fmt.Errorf("there is no tool %q. The tools are %s", head(call.Name, 80), strings.Join(names, ", "))
	}
	var schema struct{ Required []string }
	if err := json.Unmarshal(toolSpecs[i].Parameters, &schema); err != nil {
		return args, err
	}
	text := []byte(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	var given map[string]any
	if err := cmp.Or(json.Unmarshal(text, &given), json.Unmarshal(text, &args)); err != nil {
		return args, fmt.Errorf("the arguments are not a valid JSON object for %s (%w). Call it again", call.Name, err)
	}
	for _, name := range schema.Required {
		if given[name] == nil {
			return args, fmt.Errorf("%s is missing: %s needs %s", name, call.Name, strings.Join(schema.Required, ", "))
		}
	}
	return args, nil
}

// describe names a call in one short line.
func describe(call model.Call) string {
	args, _ := readArguments(call) // what could be read is enough
	return oneLine(call.Name+" "+cmp.Or(args.Path, args.Command, args.Pattern, args.Glob), 120)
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
