package orchestrate

import (
	_ "embed"
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
)

// Example is a plan to start from.
//
//go:embed example.yaml
var Example string

// Write returns any plan as an orchestrate-plan that reads as the same graph.
func Write(p *plan.Plan) ([]byte, error) {
	type lane struct {
		ID    string `json:"id"`
		Label string `json:"label,omitempty"`
	}
	type execution struct {
		MaxConcurrency int  `json:"max_concurrency"`
		WaveBarrier    bool `json:"wave_barrier,omitempty"`
		StopOnFailure  bool `json:"stop_on_failure,omitempty"`
	}
	metadata := map[string]any{}
	for key, value := range p.Preamble.Metadata {
		metadata[key] = value
	}
	metadata["title"], metadata["goal"] = p.Title, p.Goal
	delete(metadata, "repo_root") // it is written at the top
	file := struct {
		Version   int               `json:"version"`
		Kind      string            `json:"kind"`
		Root      string            `json:"repo_root,omitempty"`
		From      []string          `json:"derived_from,omitempty"`
		Metadata  map[string]any    `json:"metadata"`
		Execution execution         `json:"execution"`
		Env       map[string]string `json:"env,omitempty"`
		Defaults  *plan.Defaults    `json:"defaults,omitempty"`
		Gate      string            `json:"final_gate,omitempty"`
		Overlap   json.RawMessage   `json:"capability_overlap,omitempty"`
		Blockers  json.RawMessage   `json:"questions_blockers,omitempty"`
		Notes     []string          `json:"notes,omitempty"`
		Waivers   []plan.Waiver     `json:"waivers,omitempty"`
		Lanes     []lane            `json:"lanes,omitempty"`
		Tasks     []plan.TaskFields `json:"tasks"`
	}{
		Version: 1, Kind: kind, Root: p.Root, From: p.DerivedFrom, Metadata: metadata,
		Execution: execution{p.Concurrency(), p.WaveBarrier, p.StopOnFailure},
		Env:       p.Env, Overlap: p.Preamble.CapabilityOverlap, Blockers: p.Preamble.Blockers, Notes: p.Notes,
		Defaults: p.Preamble.Defaults, Waivers: p.Waivers,
	}
	if p.Gate != nil {
		file.Gate = p.Gate.Command
	}
	for _, l := range p.Lanes {
		file.Lanes = append(file.Lanes, lane(l))
	}
	for _, t := range p.Tasks {
		file.Tasks = append(file.Tasks, t.Fields())
	}
	root, err := toNode(file)
	if err != nil {
		return nil, err
	}
	dropEmpty(document.Get(root, "metadata"))
	for _, task := range document.Items(document.Get(root, "tasks")) {
		dropEmpty(task)
	}
	return encodeYAML(restyle(root, ""))
}

func asJSON(node *yaml.Node) json.RawMessage {
	if node == nil {
		return nil
	}
	text, _ := document.JSON(node) // what JSON cannot hold is left out
	return text
}

func toNode(value any) (*yaml.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return document.Parse(text, document.Limits{Bytes: 8 * plan.MaxBytes, Nodes: 4 * limits.Nodes})
}

func dropEmpty(node *yaml.Node) {
	var kept []*yaml.Node
	for key, value := range document.Fields(node) {
		if !document.IsNull(value) && (value.Kind != yaml.ScalarNode || value.Value != "") {
			kept = append(kept, key, value)
		}
	}
	node.Content = kept
}
