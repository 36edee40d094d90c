package document

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

const (
	stringTag = "!!str"
	intTag    = "!!int"
	floatTag  = "!!float"
	boolTag   = "!!bool"
	nullTag   = "!!null"
)

// IsNull reports whether a value is missing, null or left empty.
func IsNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.Tag == nullTag
}

// Fields yields a map's keys and values in order, and nothing for any other node.
func Fields(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Get returns the value of a map's key, or nil if it is missing or null.
func Get(n *yaml.Node, name string) *yaml.Node {
	for key, value := range Fields(n) {
		if key.Value == name && !IsNull(value) {
			return value
		}
	}
	return nil
}

// Items returns a list's items. A null has none, and any other value stands for
// the list that holds it alone.
func Items(n *yaml.Node) []*yaml.Node {
	switch {
	case IsNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// Bool reads true, yes or on and their opposites, in any letter case, quoted or not.
func Bool(n *yaml.Node) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(n.Value)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

var decimal = lazyregexp.New(`^[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// Float reads a finite decimal number, quoted or not.
func Float(n *yaml.Node) (value float64, ok bool) {
	text := strings.TrimSpace(n.Value)
	if !decimal.MatchString(text) {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return value, err == nil
}

// groupedThousands is a thousand in much of the world, and one in the rest.
var groupedThousands = lazyregexp.New(`^\s*[1-9]\d{0,2}\.\d{3}\s*$`)

// Int reads a whole number, quoted or not, which may be written as 5.0 or 1e6.
func Int(n *yaml.Node) (value int64, ok bool) {
	f, ok := Float(n)
	if !ok || f != math.Trunc(f) || math.Abs(f) >= 1<<53 || groupedThousands.MatchString(n.Value) {
		return 0, false
	}
	return int64(f), true
}

// Describe says what kind of value a node is, without quoting it.
func Describe(n *yaml.Node) string {
	switch {
	case IsNull(n):
		return "empty"
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	}
	return "a single value"
}
