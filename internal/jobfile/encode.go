package jobfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
)

// ToJSON rewrites a job as JSON that reads as the original does, faults included.
// The fields in set replace the job's own, and a nil one is removed. It fails only
// for a job that [Read] finds unreadable.
func ToJSON(data []byte, set map[string]any) ([]byte, error) {
	root, err := document.Parse(data, limits)
	if err != nil {
		return nil, err
	}
	if fault := notAJob(root); fault != nil {
		return nil, fault
	}
	job := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] == nil {
			continue
		}
		node, err := toNode(set[name])
		if err != nil {
			return nil, fmt.Errorf("set %s: %w", name, err)
		}
		job.Content = append(job.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, node)
	}
	for key, node := range document.Fields(root) {
		if key.Value != "metadata" {
			node = asTyped(node)
		}
		if _, replaced := set[key.Value]; !replaced {
			job.Content = append(job.Content, key, node)
		}
	}
	return document.JSON(job)
}

func toNode(v any) (*yaml.Node, error) {
	text, err := json.Marshal(map[string]any{"v": v})
	if err != nil {
		return nil, err
	}
	root, err := document.Parse(text, document.Limits{})
	if err != nil {
		return nil, err
	}
	return root.Content[1], nil
}

// asTyped copies a tree, turning True and TRUE into strings, since JSON would
// change their spelling and a variable's value or a command must keep it.
func asTyped(n *yaml.Node) *yaml.Node {
	out := *n
	if n.Tag == "!!bool" && n.Value != "true" && n.Value != "false" {
		out.Tag = "!!str"
	}
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		out.Content[i] = asTyped(child)
	}
	return &out
}
