package jobfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

var pullRequestFields = fields[proto.PullRequestOptions]{
	"title": func(v value, o *proto.PullRequestOptions) { o.Title = title(v.text(MaxBytes)) },
	"draft": func(v value, o *proto.PullRequestOptions) { o.Draft = v.isTrue() },
}

// unfitForBranch matches what an id or a file's name may hold, and a branch's name may not.
var unfitForBranch = lazyregexp.New(`[^\w.-]+|^\.+|\.{2,}|\.lock$|\.$`)

// HeadBranch is the default target_branch of a job with pull_request, for a task's id.
func HeadBranch(id string) string { return "code-runner/" + unfitForBranch.ReplaceAllString(id, "_") }

// pullRequest reads true, false or a map of options.
func (v value) pullRequest() *proto.PullRequestOptions {
	options := &proto.PullRequestOptions{}
	if v.node.Kind == yaml.MappingNode {
		readFields(v, options, pullRequestFields)
		return options
	}
	if v.isTrue() {
		return options
	}
	return nil
}

// noteBarePullRequest takes a map with no options, which other fields read as absent, for true.
func (f *File) noteBarePullRequest() {
	node := document.Get(f.root, "pull_request")
	if node != nil && node.Kind == yaml.MappingNode && isEmpty(node) {
		f.Job.PullRequest = &proto.PullRequestOptions{}
	}
}
