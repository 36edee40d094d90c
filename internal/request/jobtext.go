package request

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

const jobTextHeading = `# A drafted job. Read it, change what you like, and run it with ` + "`code-runner run`" + `.
# Do not commit it, or show it to whoever writes the change: it may hold blind tests.
`

// fieldComments are the comments of a drafted job, in the order of its fields. Other fields come first.
var fieldComments = []struct{ field, comment string }{
	{"apply_to_source", "Land a commit. Without this, the product is a patch."},
	{"pull_request", "Open a pull request once every check has passed."},
	{"allowlist", "All that the change may write."},
	{"never_write", "Tests, CI files and hooks stay as they are, whatever the allowlist says. An entry with ! makes an exception."},
	{"not_proved", "No check shows that the task is done, and the result will say so."},
	{"definition_of_done", "The change must make this pass. Once you have confirmed a check that a model wrote, delete its origin."},
	{"new_tests", "The tests that were seen to fail, as a patch. They land with the change, which cannot write them.\n" +
		"To edit them, start each line with +. The counts after @@ need not be right."},
	{"regression_check", "The change must not make this worse."},
	{"blind_tests", "The model that writes the change never sees these, and they do not land."},
	{"blind_attempts", "After a failed blind test, that model hears its hint and tries once more."},
	{"drafting", "What it took to write this job. It counts against max_tokens and max_cost_usd."},
}

// JobText returns a job as YAML for a person to read and edit.
func JobText(job proto.Job) ([]byte, error) {
	// YAML has no block of text whose lines end in a space, and git reads a blank line of context without one.
	job.NewTests = strings.ReplaceAll(strings.ReplaceAll(job.NewTests, "\n \n", "\n\n"), "\n \n", "\n\n")
	plain, err := json.Marshal(job)
	if err != nil {
		return nil, fmt.Errorf("encode the job: %w", err)
	}
	plain, err = jobfile.Versioned(plain)
	if err != nil {
		return nil, fmt.Errorf("encode the job: %w", err)
	}
	want := jobfile.Read(plain).Job
	for _, style := range []yaml.Style{yaml.LiteralStyle, yaml.DoubleQuotedStyle} {
		text, err := asYAML(plain, style)
		if err == nil && reflect.DeepEqual(jobfile.Read(text).Job, want) {
			return text, nil
		}
	}
	return plain, nil
}

// asYAML rewrites a job's JSON with its comments. style is that of the texts of several lines.
func asYAML(plain []byte, style yaml.Style) ([]byte, error) {
	root, err := document.Parse(plain, document.Limits{})
	if err != nil {
		return nil, err
	}
	restyle(root, style)

	commented := make([][]*yaml.Node, len(fieldComments))
	var others []*yaml.Node
	for i := 0; i < len(root.Content); i += 2 {
		entry := root.Content[i : i+2]
		at := commentFor(entry[0].Value)
		if at < 0 {
			others = append(others, entry...)
			continue
		}
		entry[0].HeadComment = fieldComments[at].comment
		commented[at] = entry
	}

	text := bytes.NewBufferString(jobTextHeading)
	for _, entries := range append([][]*yaml.Node{others}, commented...) {
		if len(entries) == 0 {
			continue
		}
		if !bytes.HasSuffix(text.Bytes(), []byte("\n\n")) { // a block of text would take in another blank line
			text.WriteString("\n")
		}
		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)
		if err := encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: entries}); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

func commentFor(field string) int {
	for i, known := range fieldComments {
		if known.field == field {
			return i
		}
	}
	return -1
}

// restyle drops JSON's braces and quotes.
func restyle(node *yaml.Node, multiline yaml.Style) {
	node.Style = 0
	if strings.Contains(node.Value, "\n") {
		node.Style = multiline
	}
	if document.InCurlyQuotes(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		restyle(child, multiline)
	}
}
