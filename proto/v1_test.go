package proto_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

func readV1(t *testing.T, name string) json.RawMessage {
	t.Helper()
	data, err := os.ReadFile("../testdata/v1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// wantWhole fails unless loaded still encodes all that golden holds. It may have gained fields.
func wantWhole(t *testing.T, golden json.RawMessage, loaded any) {
	t.Helper()
	var want, got any
	encoded, err := json.Marshal(loaded)
	if err != nil || json.Unmarshal(golden, &want) != nil || json.Unmarshal(encoded, &got) != nil {
		t.Fatalf("not JSON: %v", err)
	}
	added := cmp.FilterPath(func(path cmp.Path) bool {
		_, isKey := path.Last().(cmp.MapIndex)
		old, _ := path.Last().Values()
		return isKey && !old.IsValid()
	}, cmp.Ignore())
	if diff := cmp.Diff(want, got, added); diff != "" {
		t.Errorf("a %T has lost something:\n%s", loaded, diff)
	}
}

func TestAVersion1JobStillLoads(t *testing.T) {
	for _, name := range []string{"job.yaml", "job.json"} {
		f := jobfile.Read(readV1(t, name))
		if f.Errors != nil || f.Warnings != nil {
			t.Errorf("%s: %v %q", name, f.Errors, f.Warnings)
		}
		wantWhole(t, readV1(t, "job.json"), f.Job)
	}
}

func TestVersion1OutcomesStillLoad(t *testing.T) {
	for name, into := range map[string]any{"result": new(proto.Result), "correction": new(proto.CourseCorrection), "event": new(proto.Event)} {
		golden := readV1(t, name+".json")
		if err := json.Unmarshal(golden, into); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		wantWhole(t, golden, into)
		if err := validate(t, name, golden); err != nil {
			t.Errorf("%s no longer fits its schema: %v", name, err)
		}
	}
}
