package fleet

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

// inflate makes every text and list in v large, so that a field added to the
// result without a rule in fit fails the test.
func inflate(v reflect.Value, items int) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		inflate(v.Elem(), items)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !slices.Contains(bounded, field.Name) {
				inflate(value, items)
			}
		}
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(strings.Repeat("é<", 12_000))
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes(fmt.Appendf(nil, "%q", strings.Repeat("x", 70_000)))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), items, items))
		for i := range items {
			inflate(v.Index(i), items)
		}
	default:
	}
}

// bounded names the fields whose size a job cannot choose.
var bounded = []string{
	"JobID", "TaskID", "Worker", "Sandbox", "Status", "Runner", "MissingFields", "PatchArtifact",
	"SourceHeadBefore", "SourceHeadAfter", "SourceCommit", "RevertCommit", "Commit", "RetryOf", "JobArtifact", "URL",
}

func TestFit(t *testing.T) {
	whole := &proto.Result{JobID: "j", Status: proto.StatusFail, Reason: proto.ReasonRevertFailed, SourceCommit: strings.Repeat("a", 40)}
	inflate(reflect.ValueOf(whole).Elem(), 2)
	before := must(json.Marshal(whole))
	if got := must(fit(whole, len(before))); string(got) != string(before) {
		t.Error("a result that fits was changed")
	}
	for _, limit := range []int{len(before) - 1, 512 << 10, 32 << 10} {
		data := must(fit(whole, limit))
		got := must(decodeResult(data))
		if len(data) > limit || got.SourceCommit != whole.SourceCommit || got.Reason != whole.Reason || got.Warnings[0] != cutWarning {
			t.Errorf("limit %d: got %d bytes: %.300s", limit, len(data), data)
		}
	}
	if string(must(json.Marshal(whole))) != string(before) {
		t.Error("fit changed its argument")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
