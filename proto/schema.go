package proto

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var schemaTypes = map[string]reflect.Type{
	"job":        reflect.TypeFor[Job](),
	"result":     reflect.TypeFor[Result](),
	"correction": reflect.TypeFor[CourseCorrection](),
	"event":      reflect.TypeFor[Event](),

	"submit":    reflect.TypeFor[SubmitOutput](),
	"cancel":    reflect.TypeFor[CancelOutput](),
	"artifacts": reflect.TypeFor[ArtifactsOutput](),
	"artifact":  reflect.TypeFor[ArtifactOutput](),
	"show":      reflect.TypeFor[ShowOutput](),
	"apply":     reflect.TypeFor[ApplyOutput](),
	"ui":        reflect.TypeFor[UIOutput](),
	"version":   reflect.TypeFor[VersionOutput](),
}

// SchemaNames lists the names that [Schema] takes.
func SchemaNames() []string { return slices.Sorted(maps.Keys(schemaTypes)) }

// Schema returns the JSON Schema (draft 2020-12) of a job, result, correction or
// event, or of a command's output. It is made from this package's types. Every
// object admits unknown fields, as later versions may add some.
func Schema(name string) ([]byte, error) {
	if name == "course_correction" || name == "course-correction" {
		name = "correction"
	}
	t, ok := schemaTypes[name]
	if !ok {
		return nil, fmt.Errorf("no schema is named %q; the schemas are %s", name, strings.Join(SchemaNames(), ", "))
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: namedTypes()})
	if err != nil {
		return nil, fmt.Errorf("make the %s schema: %w", name, err)
	}
	loosen(schema)
	if name == "job" {
		describeJob(schema)
	}
	schema.Schema = "https://json-schema.org/draft/2020-12/schema"
	schema.Title = "code-runner " + name
	return json.MarshalIndent(schema, "", "  ")
}

// namedTypes holds what reflection cannot see.
func namedTypes() map[reflect.Type]*jsonschema.Schema {
	types := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {Type: "object"}}
	addEnum(types, RoleChange, RoleTests, RoleBlindTests, RoleReview, RolePlan)
	addEnum(types, PlanCode, PlanDesign, PlanHybrid)
	addEnum(types, KindRefactor, KindApproval, KindReproduction)
	addEnum(types, OriginModel)
	addEnum(types, Applied, AlreadyApplied, NotApplied)
	addEnum(types, BaselineRed, BaselineAny)
	addEnum(types, EditsRequired, EditsOptional, EditsNone)
	addEnum(types, AfterApply, BeforeApply)
	addEnum(types, NetworkNone, NetworkSetup, NetworkDependencies, NetworkAll)
	addEnum(types, TestResultsAuto, TestResultsOff)
	addEnum(types, StatusPass, StatusFail, StatusPreflightFail, StatusCancelled, StatusError)
	addEnum(types, ActionUseLocal, ActionUseScillm, ActionAmendContract, ActionSplitTask, ActionRerouteOrAmend)
	addEnum(types, StagePreflight, StageWorktree, StageSetup, StageBaseline, StageRounds, StageTurn,
		StageLanding, StageBlindTests, StageRevert, StageDone)
	addEnum(types, EventAdmit, EventCheckout, EventSetup, EventCheck, EventRoundStart, EventToolCall, EventRoundEnd, EventWait,
		EventMerge, EventLand, EventResume, EventBlindTests, EventBlindVerdict, EventRevert, EventNote, EventEnd)
	addEnum(types, "", ReasonCancelled,
		ReasonNotACodeTask, ReasonNoContract, ReasonIncompleteContract, ReasonInvalidJob, ReasonLiveEndpoint,
		ReasonRepoNotAllowed, ReasonRepoUnusable, ReasonSourceDirty, ReasonSetupFailed, ReasonDoDBroken,
		ReasonBlindTestBroken, ReasonDoDTooWeak, ReasonDoDAlreadyPasses,
		ReasonAllowlistTooNarrow, ReasonAssertionUnmet, ReasonGaveUp, ReasonRoundsExhausted,
		ReasonBudgetExhausted, ReasonTimeout, ReasonBlindTestsFailed, ReasonConflict, ReasonRegression, ReasonFlakyCheck, ReasonEnvironment,
		ReasonBackendUnavailable, ReasonSandboxUnavailable, ReasonSourceUnavailable, ReasonPushRejected,
		ReasonForgeUnusable, ReasonForgeUnavailable, ReasonRevertFailed, ReasonWorkerLost, ReasonInternal)
	return types
}

func addEnum[T ~string](types map[reflect.Type]*jsonschema.Schema, values ...T) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	types[reflect.TypeFor[T]()] = schema
}

// loosen admits unknown fields, and the null that Go writes for a nil map.
func loosen(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	} else if s.AdditionalProperties != nil {
		setTypes(s, "null", "object")
	}
	loosen(s.Items)
	for _, property := range s.Properties {
		loosen(property)
	}
}

// setTypes lets a value be of any of several types. A schema has Type or Types, never both.
func setTypes(s *jsonschema.Schema, types ...string) {
	s.Type = ""
	s.Types = types
}
