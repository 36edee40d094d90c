package plan

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// Example is a plan to start from.
//
//go:embed example.yaml
var Example string

// writtenTask is a task as YAML holds it.
type writtenTask struct {
	ID            string              `json:"id"`
	Title         string              `json:"title,omitempty"`
	Runner        Runner              `json:"runner"`
	Mode          string              `json:"mode,omitempty"`
	Lane          string              `json:"lane,omitempty"`
	DependsOn     []string            `json:"depends_on,omitempty"`
	Optional      bool                `json:"optional,omitempty"`
	Done          bool                `json:"done,omitempty"`
	Always        bool                `json:"always,omitempty"`
	KeepRunning   bool                `json:"keep_running,omitempty"`
	Preconditions []map[string]string `json:"preconditions,omitempty"`
	Command       string              `json:"command,omitempty"`
	Skill         string              `json:"skill,omitempty"`
	SkillArgs     []string            `json:"skill_args,omitempty"`
	proto.Job
	Recipe string `json:"recipe,omitempty"`
	With   Recipe `json:"with,omitempty"`
}

func (t *Task) written() writtenTask {
	w := writtenTask{
		ID: t.ID, Title: t.Title, Runner: t.Runner, Lane: t.Lane, DependsOn: t.DependsOn,
		Optional: t.Optional, Done: t.Done, Always: t.Always, KeepRunning: t.KeepRunning,
		Command: t.Command, Skill: t.Skill, SkillArgs: t.SkillArgs, Job: t.Job, With: t.Recipe,
	}
	w.TaskID = ""
	if t.Review {
		w.Mode = "review"
	}
	if t.Recipe != nil {
		w.Recipe = t.Recipe.Name()
	}
	for _, c := range t.Preconditions {
		w.Preconditions = append(w.Preconditions, map[string]string{"type": c.Type, preconditionKeys[c.Type]: c.Target})
	}
	return w
}

// Digest identifies what a task does. Its title, its place in the graph and
// whether it lands are left out, so that changing those repeats no work.
func (t *Task) Digest() string {
	if t.Source != "" {
		return statedir.Key(t.Source)
	}
	w := t.written()
	w.Title, w.Lane, w.DependsOn, w.Optional, w.Done, w.Preconditions = "", "", nil, false, false, nil
	w.ApplyToSource, w.AllowNoBlindTests, w.CommitOnSuccess, w.RollbackOnFailure = false, false, nil, nil
	w.Prompt = strings.TrimPrefix(w.Prompt, t.Title+"\n\nSteps:")
	text, _ := json.Marshal(w) // a Recipe survives JSON
	return statedir.Key(string(text))
}

// Misread returns the faults in a YAML plan's fields, whose values [Plan.YAML]
// would leave out. Those of any other plan are returned as warnings.
func (p *Plan) Misread() []Problem {
	problems := slices.Clone(p.Problems)
	for _, t := range p.Tasks {
		if t.file != nil {
			problems = append(problems, fileProblems(t, t.file)...)
		}
	}
	for i := range problems {
		problems[i].Warning = problems[i].Warning || p.Format != Orchestrate
	}
	return problems
}

// MoveTo keeps a relative repo_root naming the same folder from a new file.
func (p *Plan) MoveTo(path string) {
	if p.Root == "" || strings.ContainsAny(p.Root[:1], "/~$") {
		return
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if root, unrelated := filepath.Rel(folder, filepath.Join(filepath.Dir(p.Path), p.Root)); err == nil && unrelated == nil {
		p.Root = root
	}
}

// YAML writes the plan as an orchestrate-plan that reads as the same graph.
func (p *Plan) YAML() ([]byte, error) {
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
	for key, value := range document.Fields(p.paperwork.metadata) {
		metadata[key.Value] = asJSON(value)
	}
	metadata["title"], metadata["goal"], metadata["repo_root"] = p.Title, p.Goal, nil
	file := struct {
		Version   int               `json:"version"`
		Kind      string            `json:"kind"`
		Root      string            `json:"repo_root,omitempty"`
		From      []string          `json:"derived_from,omitempty"`
		Metadata  map[string]any    `json:"metadata"`
		Execution execution         `json:"execution"`
		Env       map[string]string `json:"env,omitempty"`
		Overlap   json.RawMessage   `json:"capability_overlap,omitempty"`
		Blockers  json.RawMessage   `json:"questions_blockers,omitempty"`
		Notes     []string          `json:"notes,omitempty"`
		Lanes     []lane            `json:"lanes,omitempty"`
		Tasks     []writtenTask     `json:"tasks"`
	}{
		Version: 1, Kind: kind, Root: p.Root, From: p.DerivedFrom, Metadata: metadata,
		Execution: execution{p.Concurrency(), p.WaveBarrier, p.StopOnFailure},
		Env:       p.Env, Overlap: asJSON(p.paperwork.overlap), Blockers: asJSON(p.paperwork.blockers), Notes: p.Notes,
	}
	for _, l := range p.Lanes {
		file.Lanes = append(file.Lanes, lane(l))
	}
	for _, t := range p.Tasks {
		file.Tasks = append(file.Tasks, t.written())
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
	return document.Parse(text, document.Limits{Bytes: 8 * MaxBytes, Nodes: 4 * limits.Nodes})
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
