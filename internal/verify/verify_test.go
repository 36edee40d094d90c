package verify_test

import (
	"reflect"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/verify"
)

// The zero values are the only ones that another package can make.
func TestNoVerdictCanBeMadeOutsideThisPackage(t *testing.T) {
	for _, value := range []any{verify.Checked{}, verify.Commit{}, verify.BlindVerdict{}} {
		for field := range reflect.TypeOf(value).Fields() {
			if field.IsExported() {
				t.Errorf("%T.%s can be set from outside", value, field.Name)
			}
		}
	}
	if _, err := (verify.Checked{}).Commit(t.Context(), nil, "message", config.Git{}); err == nil {
		t.Error("the zero Checked became a commit")
	}
	if (verify.BlindVerdict{}).Clears("") {
		t.Error("the zero BlindVerdict clears the zero Commit")
	}
}
