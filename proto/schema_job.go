package proto

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

const booleanWords = `^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$`

// describeJob adds what a job may hold beyond the Go type's one spelling.
func describeJob(job *jsonschema.Schema) {
	field := job.Properties
	field["task_id"].Pattern = `^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`
	field["job_id"].Pattern = `^[A-Za-z0-9_-]{1,128}$`
	field["blind_attempts"].Maximum = new(3.0)
	job.Not = &jsonschema.Schema{
		Description: "A job has cwd or repo, not both.",
		Required:    []string{"cwd", "repo"},
		Properties:  map[string]*jsonschema.Schema{"cwd": {Type: "string"}, "repo": {Type: "string"}},
	}
	field["definition_of_done"].Properties["repeat"].Maximum = new(100.0)
	field["regression_check"].Properties["repeat"].Maximum = new(100.0)
	field["blind_tests"].Items.Properties["repeat"].Maximum = new(100.0)
	addShortForms(job)
	field["pull_request"].AnyOf[1].Pattern = booleanWords // where a check would have its command
	field["regression_check"].Not = &jsonschema.Schema{Description: "Only false has a meaning here.", Enum: []any{true}}
	field["schema_version"] = &jsonschema.Schema{
		Description: "2 if the job uses a field that version 1 lacks, such as regression_check or pull_request, so that an older worker refuses it.",
		Maximum:     new(float64(JobSchemaVersion)),
	}
}

// addShortForms widens an object's fields. A null stands for an absent field.
func addShortForms(object *jsonschema.Schema) {
	for name, property := range object.Properties {
		description := property.Description
		property.Description = ""
		property = withShortForms(property)
		if !slices.Contains(object.Required, name) {
			property = either(property, &jsonschema.Schema{Type: "null"})
		}
		property.Description = description
		object.Properties[name] = property
	}
}

func withShortForms(s *jsonschema.Schema) *jsonschema.Schema {
	if len(s.Types) > 0 { // a pointer, slice or map: null, and then its own type
		s.Type = s.Types[len(s.Types)-1]
		s.Types = nil
	}
	switch {
	case s.Enum != nil:
		if slices.Contains(s.Enum, "off") || slices.Contains(s.Enum, "none") {
			s.Type = ""
			s.Enum = append(slices.Clone(s.Enum), false)
		}
	case s.Type == "string":
		setTypes(s, "string", "number", "boolean") // read as typed
	case s.Type == "boolean":
		setTypes(s, "boolean", "string")
		s.Pattern = booleanWords
	case s.Type == "integer" || s.Type == "number":
		setTypes(s, s.Type, "string")
		s.ExclusiveMinimum = new(0.0)
		s.Pattern = `^[0-9.][0-9._eE+-]*$`
	case s.Type == "array":
		s.Items = withShortForms(s.Items)
		return either(s, s.Items.CloneSchemas())
	case s.Properties != nil: // a check may be its command alone, and an excerpt its path
		addShortForms(s)
		return either(s, &jsonschema.Schema{Types: []string{"string", "boolean"}})
	case s.AdditionalProperties != nil:
		s.AdditionalProperties = either(withShortForms(s.AdditionalProperties), &jsonschema.Schema{Type: "null"})
	}
	return s
}

// either joins two schemas as plainly as it can.
func either(a, b *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case a.AnyOf != nil && b.AnyOf != nil:
		a.AnyOf = append(a.AnyOf, b.AnyOf...)
	case b.AnyOf != nil:
		return &jsonschema.Schema{AnyOf: append([]*jsonschema.Schema{a}, b.AnyOf...)}
	case a.AnyOf != nil:
		a.AnyOf = append(a.AnyOf, b)
	case a.Types != nil && b.Type == "null":
		a.Types = append(a.Types, b.Type)
	default:
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{a, b}}
	}
	return a
}
