package correction

import (
	"slices"

	"github.com/coderunner/code-runner/proto"
)

// MayNameBlindTest reports whether the words that go with a reason may have a blind test's name. Even that is kept from a model that plans.
func MayNameBlindTest(reason proto.Reason) bool {
	return slices.Contains([]proto.Reason{proto.ReasonBlindTestsFailed, proto.ReasonFlakyCheck, proto.ReasonBlindTestBroken, proto.ReasonDoDTooWeak}, reason)
}
