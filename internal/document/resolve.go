package document

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/problem"
)

// extent is the size of a value with its aliases written out.
type extent struct{ nodes, bytes, depth int }

// resolver replaces aliases and merge keys in place. It measures each anchored
// value once, so an alias bomb is refused without being expanded.
type resolver struct {
	limits   Limits
	anchored map[*yaml.Node]extent
	path     []step
}

// step leads from a map or list to one of its values.
type step struct {
	key   string
	index int // -1 in a map
}

func resolve(root *yaml.Node, limits Limits) (*yaml.Node, error) {
	r := resolver{limits: limits, anchored: map[*yaml.Node]extent{}}
	if _, err := r.visit(&root); err != nil {
		err.Field = r.field()
		return nil, err
	}
	return root, nil
}

// visit leaves r.path at the faulty value when it fails.
func (r *resolver) visit(slot **yaml.Node) (extent, *problem.Problem) {
	node := *slot
	if node.Kind == yaml.AliasNode {
		size, complete := r.anchored[node.Alias]
		if !complete {
			return size, fault(node.Line, "an alias stands inside the value that it names", "write the value out")
		}
		*slot = node.Alias
		return size, r.checkLimits(size, node.Line)
	}
	if node.Style&yaml.TaggedStyle != 0 && !isPlainTag(node.Tag) {
		return extent{}, bangError(node.Line)
	}
	size := extent{nodes: 1, bytes: len(node.Value)}
	if node.Kind != yaml.ScalarNode {
		size.depth = 1
	}
	if err := r.checkLimits(size, node.Line); err != nil {
		return size, err
	}
	for i := range node.Content {
		next := step{index: i}
		if node.Kind == yaml.MappingNode {
			next = step{key: node.Content[i&^1].Value, index: -1}
		}
		r.path = append(r.path, next)
		child, err := r.visit(&node.Content[i])
		if err != nil {
			return size, err
		}
		r.path = r.path[:len(r.path)-1]
		size = extent{size.nodes + child.nodes, size.bytes + child.bytes, max(size.depth, child.depth+1)}
		if err := r.checkLimits(size, node.Content[i].Line); err != nil {
			return size, err
		}
	}
	if node.Kind == yaml.MappingNode {
		if err := r.merge(node); err != nil {
			return size, err
		}
	}
	if node.Anchor != "" {
		node.Anchor = ""
		r.anchored[node] = size
	}
	return size, nil
}

func (r *resolver) checkLimits(size extent, line int) *problem.Problem {
	switch {
	case len(r.path)+size.depth > r.limits.Depth:
		r.path = r.path[:min(len(r.path), 1)]
		return tooDeep(line, r.limits.Depth)
	case size.nodes > r.limits.Nodes:
		return tooMany(line, r.limits.Nodes)
	case size.bytes > r.limits.Bytes:
		err := tooLarge(r.limits.Bytes)
		err.Line = line
		err.Cause = "with its aliases written out, " + err.Cause
		return err
	}
	return nil
}

// merge refuses duplicate keys, and replaces "<<" by the entries that it brings.
func (r *resolver) merge(node *yaml.Node) *problem.Problem {
	var own, sources []*yaml.Node
	lines := make(map[string]int, len(node.Content)/2)
	for key, value := range Fields(node) {
		if key.Kind != yaml.ScalarNode {
			return fault(key.Line, "a key is a list or a map, as an unfilled {{ template }} is", "fill it in, or "+quoteIt)
		}
		if first, repeated := lines[key.Value]; repeated {
			r.path = append(r.path, step{key: key.Value, index: -1})
			return fault(key.Line, fmt.Sprintf("the key was already given on line %d", first), "keep one of the two")
		}
		lines[key.Value] = key.Line
		if key.Tag == "!!merge" {
			sources = Items(value)
		} else {
			own = append(own, key, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return fault(source.Line, "<< merges something that is not a map", "give it an alias of a map, or a list of them")
		}
		for key, value := range Fields(source) {
			if _, overridden := lines[key.Value]; !overridden {
				lines[key.Value] = key.Line
				own = append(own, key, value)
			}
		}
	}
	node.Content = own
	return nil
}

func (r *resolver) field() string {
	var field strings.Builder
	private := false
	for _, s := range r.path {
		switch {
		case s.index >= 0:
			field.WriteString("[" + strconv.Itoa(s.index) + "]")
		case private || !isName(s.key):
			return strings.TrimPrefix(field.String(), ".")
		default:
			field.WriteString("." + s.key)
			private = strings.Contains(strings.ToLower(s.key), "blind")
		}
	}
	return strings.TrimPrefix(field.String(), ".")
}

func isPlainTag(tag string) bool {
	switch tag {
	case stringTag, intTag, floatTag, boolTag, nullTag, "!!map", "!!seq", "!!merge", "!!timestamp":
		return true
	}
	return false
}
