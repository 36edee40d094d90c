package orchestrate

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
)

// defaultKeys are the job fields that a plan can give to all its jobs.
var defaultKeys = strings.Fields("setup format regression_check network")

// readDefaults keeps the plan's defaults for its tasks, unless they are at fault.
func (r *reader) readDefaults(root *yaml.Node) {
	if misplaced := document.Get(root, "regression_check"); misplaced != nil {
		r.fail(misplaced, "move it under defaults", "regression_check is a field of a job, so here it would be ignored")
	}
	node := document.Get(root, "defaults")
	if node == nil {
		return
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node, "write "+strings.Join(defaultKeys, ", ")+" below it", "defaults is %s, not a map", document.Describe(node))
		return
	}
	r.checkKeys(node, defaultKeys)
	known := mapping()
	for key, value := range document.Fields(node) {
		if slices.Contains(defaultKeys, key.Value) {
			known.Content = append(known.Content, key, value)
		}
	}
	f := jobfile.FromNode(known)
	r.note((&plan.Task{Line: node.Line}).FindingsIn(f)...)
	if len(f.Errors) == 0 {
		r.defaults = known.Content
	}
}

// withDefaults returns a task's job with each of the plan's defaults that it does not give itself.
func (r *reader) withDefaults(job *yaml.Node) *yaml.Node {
	all := *job
	all.Content = slices.Clone(job.Content)
	for key, value := range document.Fields(mapping(r.defaults...)) {
		if document.Get(job, key.Value) == nil {
			all.Content = append(all.Content, key, value)
		}
	}
	return &all
}
