package jobfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// Repository is what a repository says of all its jobs, in a file of its own.
type Repository struct {
	Setup, Format   string
	RegressionCheck *proto.RegressionCheck
	Env             map[string]string
	Protect, Carry  []string
}

var repositoryFields = fields[Repository]{
	"schema_version":   func(v value, _ *Repository) { v.checkVersion("the file", 1) },
	"setup":            func(v value, r *Repository) { r.Setup = v.optionalCommand() },
	"format":           func(v value, r *Repository) { r.Format = v.optionalCommand() },
	"regression_check": func(v value, r *Repository) { r.RegressionCheck = v.regressionCheck() },
	"env":              func(v value, r *Repository) { r.Env = v.env() },
	"protect":          func(v value, r *Repository) { r.Protect = v.patterns() },
	"carry":            func(v value, r *Repository) { r.Carry = v.patterns() },
}

// ReadRepository reads a repository's file, whose fields take the forms that they take
// in a job. The File holds only its lines and errors. An unknown key is an error here,
// since passing over one could drop a safeguard from every job.
func ReadRepository(data []byte) (Repository, *File) {
	var r Repository
	root, err := document.Parse(data, limits)
	if err != nil {
		return r, &File{Unreadable: true, Errors: problem.All(err)}
	}
	f := &File{Repairs: map[string]any{}, root: root, lines: map[string]int{}}
	top := value{f: f, node: root}
	if document.IsNull(root) || !top.isMap(maxEntries, `write "key: value" for each of `+repositoryKeys) {
		return r, f
	}
	known := &yaml.Node{Kind: yaml.MappingNode}
	for key, node := range document.Fields(root) {
		if repositoryFields[key.Value] == nil {
			value{f: f, node: key}.refuseInRepository()
		} else {
			known.Content = append(known.Content, key, node)
		}
	}
	readFields(value{f: f, node: known}, &r, repositoryFields)
	for _, ignored := range f.Warnings {
		ignored.Cause = strings.TrimSuffix(ignored.Cause, " is ignored")
		f.Errors = append(f.Errors, ignored)
	}
	f.Warnings = nil
	return r, f
}

const repositoryKeys = "setup, regression_check, format, env, protect and carry"

// hostKeys are the sandbox's settings, which only the host's config can give.
var hostKeys = strings.Fields("sandbox read_paths blind_paths pass_env allow_network services")

// refuseInRepository reports the key that v is.
func (v value) refuseInRepository() {
	key := v.node.Value
	nearest, edits := document.Nearest(key, slices.Sorted(maps.Keys(repositoryFields)))
	switch {
	case slices.Contains(hostKeys, key):
		v.fail(key+" is a setting of the host, which a repository cannot grant itself", "move it to the host's config")
	case IsField(key):
		v.fail(key+" is a field that only a job can set", "move it to the job; this file takes "+repositoryKeys)
	case edits <= 2:
		v.fail(fmt.Sprintf("unknown key %.100q looks like a slip for %s", key, nearest), "rename it to "+nearest)
	default:
		v.fail(fmt.Sprintf("unknown key %.100q", key), "remove it, or indent it under its own key; this file takes "+repositoryKeys)
	}
}
