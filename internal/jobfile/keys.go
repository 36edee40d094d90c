package jobfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// fields maps each key of a T to what reads it. A nil reader means that the key
// is accepted and has no effect.
type fields[T any] map[string]func(value, *T)

// readFields reads the map v into target. A near miss is an error, but is read
// as the key that it misses, so that one slip does not also look like a gap in
// the contract.
func readFields[T any](v value, target *T, known fields[T]) {
	var names []string
	unknown := 0
	for key, node := range document.Fields(v.node) {
		name := key.Value
		if _, ok := known[name]; !ok {
			unknown++
			if unknown == maxEntries+1 {
				v.fail(fmt.Sprintf("there are more than %d unknown keys", maxEntries), "move your own data under metadata")
			}
			if document.IsNull(node) || unknown > maxEntries || len(v.f.Errors) >= maxFindings {
				continue
			}
			if names == nil {
				names = slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(name string) bool { return known[name] == nil })
			}
			name = v.unknownKey(key, node, names)
			if name == "" {
				continue
			}
		}
		child := v.child("."+name, node) // this records the field's line, even if nothing reads the field
		if known[name] != nil && !isEmpty(node) {
			known[name](child, target)
		}
	}
}

// plainWord is narrower than a name: it must not match a blind test's file.
var plainWord = lazyregexp.New(`^[A-Za-z_-]{1,40}$`)

// unknownKey reports a key, and returns the known one to read it as, if any.
func (v value) unknownKey(key, node *yaml.Node, known []string) string {
	at := v
	at.node = key
	if v.blind && !plainWord.MatchString(key.Value) {
		at.fail("one key is not a field of a blind test", `put a command that holds ": " in single quotes, and indent a file's path under files`)
		return ""
	}
	nearest, edits := document.Nearest(key.Value, known)
	name := strings.TrimPrefix(v.field+"."+key.Value, ".")
	if !IsNearMiss(nearest, edits) {
		advice := ""
		if v.field == "" && slices.Contains([]string{"assertion", "junit_xml", "test_results"}, key.Value) {
			advice = ", but this one belongs under definition_of_done or a blind test"
		}
		at.warnIgnored(name, nearest+advice)
		return ""
	}
	at.field = strings.ToValidUTF8(name[:min(len(name), 100)], "")
	if document.Get(v.node, nearest) != nil {
		at.fail(fmt.Sprintf("unknown key %.100q is almost %s, which is given too", name, nearest), "keep only "+nearest)
		return ""
	}
	at.fail(fmt.Sprintf("unknown key %.100q looks like a slip for %s", name, nearest), "rename it to "+nearest)
	if v.repairKey(key.Value, nearest, node) {
		v.f.repaired = append(v.f.repaired, v.f.Errors[len(v.f.Errors)-1])
	}
	return nearest
}

// IsField reports whether key is one that a job may have.
func IsField(key string) bool {
	_, known := jobFields[key]
	return known
}

// IsNearMiss reports whether a key that is so many edits from a known one is a slip
// for it. It allows more edits to a longer key, where chance explains them less.
func IsNearMiss(known string, edits int) bool {
	return edits == 0 || edits == 1 && len(known) >= 6 || edits == 2 && len(known) >= 8
}

// repairKey records a renaming where a merge patch can say it without a blind test.
func (v value) repairKey(wrong, right string, node *yaml.Node) bool {
	text, err := document.JSON(asTyped(node))
	if err != nil || right == "blind_tests" || mentionsBlindTests(node) {
		return false
	}
	patch := v.f.Repairs
	switch {
	case v.field == "":
	case v.field == "definition_of_done" && document.Get(v.f.root, v.field) != nil:
		patch, _ = v.f.Repairs[v.field].(map[string]any)
		if patch == nil {
			patch = map[string]any{}
			v.f.Repairs[v.field] = patch
		}
	default:
		return false
	}
	patch[wrong] = nil
	patch[right] = json.RawMessage(text)
	return true
}

// mentionsBlindTests finds blind tests that were indented under another key by mistake.
func mentionsBlindTests(n *yaml.Node) bool {
	for key := range document.Fields(n) {
		if strings.Contains(strings.ToLower(key.Value), "blind") {
			return true
		}
	}
	return slices.ContainsFunc(n.Content, mentionsBlindTests)
}
