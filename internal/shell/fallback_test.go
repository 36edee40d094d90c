package shell

import (
	"slices"
	"testing"
)

func TestAFallbackRunsBecauseOfAFailure(t *testing.T) {
	for command, want := range map[string]bool{
		"a || it": true, "a || { sleep 1; it; }": true, "if ! a; then it; fi": true, "until it; do :; done": true,
		"while ! it; do :; done": true, "for i in 1 2; do it && break; done": true,
		"it || a": false, "a; it": false, "a && it": false, "for i in 1 2; do it; done": false, "while it; do :; done": false,
	} {
		calls := mustParse(t, command).Calls()
		if got := calls[slices.IndexFunc(calls, func(c Call) bool { return c.Name == "it" })].Fallback; got != want {
			t.Errorf("%s: got %t", command, got)
		}
	}
}
