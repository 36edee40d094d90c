package plan

import (
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// TaskFields is a task as a YAML or JSON plan holds it. Digests are made from it,
// so a change to its JSON makes every task of a resumed plan run again.
type TaskFields struct {
	ID            string              `json:"id"`
	Title         string              `json:"title,omitempty"`
	Runner        Runner              `json:"runner"`
	Mode          string              `json:"mode,omitempty"`
	Lane          string              `json:"lane,omitempty"`
	DependsOn     []string            `json:"depends_on,omitempty"`
	Optional      bool                `json:"optional,omitempty"`
	Done          bool                `json:"done,omitempty"`
	Once          bool                `json:"once,omitempty"`
	Always        bool                `json:"always,omitempty"`
	KeepRunning   bool                `json:"keep_running,omitempty"`
	Preconditions []map[string]string `json:"preconditions,omitempty"`
	Command       string              `json:"command,omitempty"`
	Skill         string              `json:"skill,omitempty"`
	SkillArgs     []string            `json:"skill_args,omitempty"`
	proto.Job
	WriteTests   bool         `json:"write_tests,omitempty"`
	AskApproval  bool         `json:"ask_approval,omitempty"`
	Skills       []string     `json:"skills,omitempty"`
	SkillUse     SkillUse     `json:"skill_use,omitempty"`
	Requirements []string     `json:"requirements,omitempty"`
	Origin       proto.Origin `json:"origin,omitempty"`
	Recipe       string       `json:"recipe,omitempty"`
	With         Recipe       `json:"with,omitempty"`
}

// Fields returns the task as a YAML or JSON plan holds it.
func (t *Task) Fields() TaskFields {
	f := TaskFields{
		ID: t.ID, Title: t.Title, Runner: t.Runner, Lane: t.Lane, DependsOn: t.DependsOn,
		Optional: t.Optional, Done: t.Done, Once: t.Once, Always: t.Always, KeepRunning: t.KeepRunning,
		Command: t.Command, Skill: t.Skill, SkillArgs: t.SkillArgs, Job: t.Job, With: t.Recipe,
		WriteTests: t.WriteTests, AskApproval: t.AskApproval, Skills: t.Skills, SkillUse: t.SkillUse, Requirements: t.Requirements, Origin: t.Origin,
	}
	f.TaskID = ""
	if t.Review {
		f.Mode = "review"
	}
	if t.Recipe != nil {
		f.Recipe = t.Recipe.Name()
	}
	for _, c := range t.Preconditions {
		f.Preconditions = append(f.Preconditions, map[string]string{"type": c.Type, PreconditionKeys[c.Type]: c.Target})
	}
	return f
}

// Digest identifies what a task does. Its title, its place in the graph and
// whether it lands are left out, so that changing those repeats no work.
func (t *Task) Digest() string { return statedir.Key(t.digested()) }

// PinDigest keeps the task's digest as it is, whatever is done to its fields.
func (t *Task) PinDigest() { t.Source = t.digested() }

func (t *Task) digested() string {
	if t.Source != "" {
		return t.Source
	}
	f := t.Fields()
	f.Title = ""
	if f.Setup == proto.NoCommand { // stored digests hold an empty setup as none
		f.Setup = ""
	}
	f.Prompt = strings.TrimPrefix(f.Prompt, t.Title+"\n\nSteps:") // a task with no prompt has its title there
	f.Lane, f.DependsOn = "", nil
	f.Optional, f.Done, f.Once = false, false, false
	f.Preconditions = nil
	f.WriteTests, f.Origin = false, ""
	f.Skills, f.Requirements = nil, nil
	f.SkillUse = ""
	f.ApplyToSource, f.AllowNoBlindTests = false, false
	f.CommitOnSuccess, f.RollbackOnFailure = nil, nil
	data, _ := json.Marshal(f) // a Recipe survives JSON
	return string(data)
}
