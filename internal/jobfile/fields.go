package jobfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

var (
	taskID = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
	jobID  = lazyregexp.New(`^[A-Za-z0-9_-]{1,128}$`)
)

func (v value) id(form *lazyregexp.Regexp, rule string) string {
	if !form.MatchString(v.node.Value) {
		v.fail(v.quoted()+" is not a valid id", "use up to 128 "+rule)
		return ""
	}
	return v.node.Value
}

var remoteHelper = lazyregexp.New(`^(?i:ext|fd)::`)

// repo is never quoted, since a URL may hold a password.
func (v value) repo() string {
	repo := v.line(maxPath)
	switch {
	case strings.HasPrefix(repo, "-"):
		v.fail("it starts with -, which git would read as an option", "write a URL, or a path that starts with / or ./")
	case remoteHelper.MatchString(repo):
		v.fail("it names a git transport that runs a command", "write an https, ssh or file URL, or a path")
	default:
		return repo
	}
	return ""
}

func (v value) branch() string {
	name := strings.TrimPrefix(v.line(maxPath), "refs/heads/")
	if name == "" || name == "HEAD" && v.field == "branch" {
		return ""
	}
	if len(name) > maxName || name == "HEAD" || name[0] == '-' || plumbing.NewBranchReferenceName(name).Validate() != nil {
		v.fail(v.quoted()+" is not a valid branch name", `write one such as main or fix/cache, with no space, "..", or any of ~^:?*[\`)
		return ""
	}
	return name
}

// patterns also takes a block of text with one pattern a line.
func (v value) patterns() []string {
	if text := strings.TrimSpace(v.node.Value); strings.Contains(text, "\n") {
		list := &yaml.Node{Kind: yaml.SequenceNode, Line: v.node.Line}
		for line := range strings.Lines(text) {
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: line, Line: v.node.Line})
		}
		v.node = list
	}
	return v.list(maxPatterns, value.line, maxPath)
}

func (v value) network() proto.Network {
	if v.isFalse() {
		return proto.NetworkNone
	}
	return oneOf(v, proto.NetworkNone, proto.NetworkSetup, proto.NetworkDependencies, proto.NetworkAll)
}

var envName = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]{0,199}$`)

// env quotes no value, and no name that may be a mistyped NAME=value.
func (v value) env() map[string]string {
	const shape = `write "NAME: value" for each variable`
	if !v.isMap(maxEntries, shape) {
		return nil
	}
	env := map[string]string{}
	for key, node := range document.Fields(v.node) {
		name, _, _ := strings.Cut(key.Value, "=")
		switch {
		case !envName.MatchString(key.Value):
			value{f: v.f, node: key, field: v.field}.fail(fmt.Sprintf("the key that starts %.40q is not a variable's name", name), shape+", with only letters, digits and _ in NAME, and no digit first")
		case !document.IsNull(node):
			env[name] = cmp.Or(v.child("."+name, node).text(maxCommand), blank(node))
		}
	}
	return env
}

// blank returns a value that is only white space, for the fields where that is not "absent".
func blank(n *yaml.Node) string {
	if strings.TrimSpace(n.Value) == "" {
		return n.Value
	}
	return ""
}

func (v value) dollars() float64 {
	amount, ok := document.Float(v.node)
	if !ok || amount <= 0 || amount > maxCostUSD {
		v.fail(fmt.Sprintf("%s is not an amount above 0 and up to %d", v.quoted(), int(maxCostUSD)), "write dollars as a plain number such as 0.50, or leave the field out")
		return 0
	}
	return amount
}

func (v value) metadata() json.RawMessage {
	if !v.isMap(limits.Nodes, `write "key: value" entries`) {
		return nil
	}
	text, err := document.JSON(v.node)
	if err != nil {
		v.fail(err.Error(), "write plain JSON or YAML values")
		return nil
	}
	if inResult, _ := json.Marshal(json.RawMessage(text)); len(inResult) > maxMetadata {
		v.fail(fmt.Sprintf("it takes %d bytes as JSON, and the limit is %d", len(inResult), maxMetadata), "store the data elsewhere, and pass a reference to it")
		return nil
	}
	return text
}
