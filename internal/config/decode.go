package config

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
)

// decoder fills settings in by their yaml tags. A null keeps the default. The
// tag config:"path" marks paths, which may start with ~ or be relative to dir.
// The tag config:"required" marks a key that its section must have.
type decoder struct {
	dir      string
	problems []error
}

// setting is where a value belongs.
type setting struct {
	key    string
	isPath bool
}

func (s setting) child(name string) string { return strings.TrimPrefix(s.key+"."+name, ".") }

func (d *decoder) fail(n *yaml.Node, key, cause, fix string) {
	d.problems = append(d.problems, &problem.Problem{Code: BadSetting, Line: n.Line, Field: key, Cause: cause, Fix: fix})
}

func (d *decoder) decode(n *yaml.Node, target reflect.Value, at setting) {
	if document.IsNull(n) {
		return
	}
	kind := target.Kind()
	switch {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(n, target.Elem(), at)
	case kind == reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), 0, 0))
		for _, item := range document.Items(n) {
			if !document.IsNull(item) {
				target.Set(reflect.Append(target, d.fresh(item, target.Type().Elem(), at)))
			}
		}
	case kind == reflect.Interface:
		if err := n.Decode(target.Addr().Interface()); err != nil {
			d.fail(n, at.key, err.Error(), "write plain JSON or YAML values")
		}
	case kind != reflect.Struct && kind != reflect.Map:
		d.scalar(n, target, at)
	case n.Kind != yaml.MappingNode:
		d.fail(n, at.key, "this is "+document.Describe(n)+", not a map", `write indented "key: value" lines`)
	case kind == reflect.Struct:
		d.section(n, target, at)
	default:
		target.Set(reflect.MakeMap(target.Type()))
		for key, value := range document.Fields(n) {
			if !document.IsNull(value) || target.Type().Elem().Kind() == reflect.Interface { // there a null is a value
				entry := d.fresh(value, target.Type().Elem(), setting{at.child(key.Value), at.isPath})
				target.SetMapIndex(reflect.ValueOf(key.Value), entry)
			}
		}
	}
}

func (d *decoder) fresh(n *yaml.Node, t reflect.Type, at setting) reflect.Value {
	value := reflect.New(t).Elem()
	d.decode(n, value, at)
	return value
}

func (d *decoder) section(n *yaml.Node, target reflect.Value, at setting) {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = field
			if field.Tag.Get("config") == "required" && document.Get(n, name) == nil {
				d.fail(n, at.key, name+" is missing", "add it, even if it is 0")
			}
		}
	}
	for key, value := range document.Fields(n) {
		field, known := fields[key.Value]
		switch {
		case known:
			d.decode(value, target.FieldByIndex(field.Index), setting{at.child(key.Value), field.Tag.Get("config") == "path"})
		case at.key == "" && strings.HasPrefix(key.Value, "x-"): // a place for YAML anchors
		case key.Value == "api_key":
			d.fail(key, at.child(key.Value), "a key does not belong in the config file", "put it in a variable, and name that in api_key_env")
		case key.Value == "token" && at.key == "forges":
			d.fail(key, at.child(key.Value), "a token does not belong in the config file", "put it in a variable, and name that in token_env")
		default:
			nearest, _ := document.Nearest(key.Value, slices.Sorted(maps.Keys(fields)))
			d.fail(key, at.key, fmt.Sprintf("unknown key %.64q", key.Value), "the nearest known key is "+nearest)
		}
	}
}

func (d *decoder) scalar(n *yaml.Node, target reflect.Value, at setting) {
	if n.Kind != yaml.ScalarNode {
		d.fail(n, at.key, "this is "+document.Describe(n)+", not a single value", "if it is meant as text, put it in single quotes")
		return
	}
	if custom, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := custom.UnmarshalText([]byte(n.Value)); err != nil {
			fault := problem.From(err)
			d.fail(n, at.key, fault.Cause, fault.Fix)
		}
		return
	}
	require := func(ok bool, want, fix string) {
		if !ok {
			d.fail(n, at.key, fmt.Sprintf("%.64q is not %s", n.Value, want), fix)
		}
	}
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		value, err := parseDuration(n.Value)
		require(err == nil && value >= 0, "a duration", "write one with its unit, such as 90s, 5m or 30d")
		target.SetInt(int64(value))
	case target.Kind() == reflect.Bool:
		value, ok := document.Bool(n)
		require(ok, "a boolean", "write true or false")
		target.SetBool(value)
	case target.CanInt():
		value, whole := document.Int(n)
		require(whole && value >= 0 && !target.OverflowInt(value), "a whole number of 0 or more", "write plain digits")
		target.SetInt(value)
	case target.CanFloat():
		value, finite := document.Float(n)
		require(finite && value >= 0, "a number of 0 or more", "write plain digits, with a point for a fraction")
		target.SetFloat(value)
	case at.isPath:
		value := strings.TrimSpace(n.Value)
		require(value != "" && !strings.HasPrefix(hostpath.Expand(value), "$"), "a path", "write it out; only ~ and $HOME are expanded")
		target.SetString(hostpath.From(d.dir, value))
	default:
		require(!strings.Contains(n.Value, "\x00"), "text", "remove the NUL character")
		target.SetString(n.Value)
	}
}

// parseDuration also knows whole days, as in "30d".
func parseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.ParseUint(digits, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
