package jobfile

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/proto"
)

func (v value) checkVersion(what string, newest int64) {
	if n, _ := document.Int(v.node); n > newest { // planners also put labels of their own here
		v.fail(fmt.Sprintf("%s has version %d, and this code-runner reads up to %d", what, n, newest), "upgrade code-runner")
	}
}

// Versioned returns a job with the schema_version that its fields require. A job
// that needs no higher version than it has is returned as it is.
func Versioned(data []byte) ([]byte, error) {
	f := Read(data)
	if f.Unreadable {
		return data, nil
	}
	required := f.Job.RequiredVersion()
	if f.Has("format") { // `format: false` leaves no command, but is still a newer field
		required = proto.JobSchemaVersion
	}
	var given int64
	if node := document.Get(f.root, "schema_version"); node != nil {
		given, _ = document.Int(node)
	}
	if int64(required) <= max(given, 1) {
		return data, nil
	}
	return ToJSON(data, map[string]any{"schema_version": required})
}
