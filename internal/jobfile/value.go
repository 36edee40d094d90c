package jobfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
)

// maxFindings bounds a file's errors and its warnings, so that a result stays small.
const maxFindings = 50

// value is one value of a job, and its place. Its readers report a fault to the
// file and then return a zero value.
type value struct {
	f     *File
	node  *yaml.Node
	field string
	blind bool // part of a blind test: never to be quoted
}

func (v value) child(field string, node *yaml.Node) value {
	v.field = strings.TrimPrefix(v.field+field, ".")
	v.node = node
	if !isEmpty(node) {
		v.f.lines[v.field] = node.Line
	}
	return v
}

func isEmpty(n *yaml.Node) bool {
	if document.IsNull(n) {
		return true
	}
	hasContent := slices.ContainsFunc(n.Content, func(c *yaml.Node) bool { return !isEmpty(c) })
	return strings.TrimSpace(n.Value) == "" && !hasContent
}

func (v value) fail(cause, fix string) {
	if len(v.f.Errors) < maxFindings {
		v.f.Errors = append(v.f.Errors, &problem.Problem{Code: BadField, Field: cmp.Or(v.field, "job"), Line: v.node.Line, Cause: cause, Fix: fix})
	}
}

// warnIgnored warns of an unknown key, given by its full name.
func (v value) warnIgnored(name, nearest string) {
	if len(v.f.Warnings) < maxFindings {
		v.f.Warnings = append(v.f.Warnings, &problem.Problem{
			Code: IgnoredKey, Field: v.field, Line: v.node.Line,
			Cause: fmt.Sprintf("unknown key %.100q is ignored", name), Fix: "the nearest known key is " + nearest,
		})
	}
}

// quoted is how a message refers to the value.
func (v value) quoted() string {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		return document.Describe(v.node)
	case v.blind:
		return "the value"
	}
	return fmt.Sprintf("%.80q", v.node.Value)
}

// text reads any single value as it was typed.
func (v value) text(limit int) string {
	n := v.node
	switch {
	case n.Kind == yaml.MappingNode:
		v.fail("a map stands where text belongs", `if the text holds ": " or starts with {, put it in single quotes`)
	case n.Kind == yaml.SequenceNode:
		v.fail("a list stands where text belongs", "give one piece of text; if it starts with [, put it in single quotes")
	case len(n.Value) > limit:
		v.fail(fmt.Sprintf("the text has %d bytes, and the limit is %d", len(n.Value), limit), "shorten it, or move it into a file")
	case strings.Contains(n.Value, "\x00"):
		v.fail("the text holds a NUL character", "remove it")
	case !isEmpty(n):
		return n.Value
	}
	return ""
}

// line reads a name or a path, without the space around it.
func (v value) line(limit int) string {
	text := strings.TrimSpace(v.text(limit))
	if strings.ContainsFunc(text, unicode.IsControl) {
		v.fail("the text holds a line break or another control character", "write one value on one line; several go in a list")
		return ""
	}
	return text
}

func (v value) flag() *bool {
	flag, ok := document.Bool(v.node)
	if !ok {
		v.fail(v.quoted()+" is not a boolean", "write true or false")
		return nil
	}
	return &flag
}

func (v value) isTrue() bool {
	flag := v.flag()
	return flag != nil && *flag
}

func (v value) count(most int64) int64 {
	n, ok := document.Int(v.node)
	if !ok || n < 1 || n > most {
		v.fail(fmt.Sprintf("%s is not a whole number from 1 to %d", v.quoted(), most), "write plain digits in that range, with no unit, or leave the field out")
		return 0
	}
	return n
}

func oneOf[T ~string](v value, choices ...T) T {
	text := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(v.node.Value)), "-", "_")
	names := make([]string, len(choices))
	for i, choice := range choices {
		if string(choice) == text {
			return choice
		}
		names[i] = string(choice)
	}
	v.fail(v.quoted()+" is not one of this field's settings", "write "+strings.Join(names, " or "))
	return ""
}

// isFalse lets false stand for "off" or "none". YAML 1.1 tools rewrite off as false.
func (v value) isFalse() bool {
	flag, ok := document.Bool(v.node)
	return ok && !flag
}

// items reads a list, or a single value as a list of one. Empty items are left out.
func (v value) items(most int) []value {
	nodes := document.Items(v.node)
	if len(nodes) > most {
		v.fail(fmt.Sprintf("the list has %d items, and the limit is %d", len(nodes), most), "shorten it, or split the task")
		return nil
	}
	var items []value
	for _, node := range nodes {
		if !isEmpty(node) {
			items = append(items, v.child("["+strconv.Itoa(len(items))+"]", node))
		}
	}
	return items
}

func (v value) list(most int, read func(value, int) string, limit int) []string {
	var texts []string
	for _, item := range v.items(most) {
		if text := read(item, limit); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// isMap checks that the value is a map of at most so many entries.
func (v value) isMap(most int, fix string) bool {
	entries := len(v.node.Content) / 2
	switch {
	case v.node.Kind != yaml.MappingNode:
		v.fail(document.Describe(v.node)+" stands where a map belongs", fix)
	case entries > most:
		v.fail(fmt.Sprintf("the map has %d entries, and the limit is %d", entries, most), "remove some")
	default:
		return true
	}
	return false
}
