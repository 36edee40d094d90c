package jobid_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/jobid"
)

func TestANewIDHasAShortForm(t *testing.T) {
	id := jobfile.NewID()
	if short := jobid.Short(id); short == id || !strings.HasSuffix(id, "-"+short) {
		t.Errorf("%s is shortened to %s", id, short)
	}
}

func TestMatching(t *testing.T) {
	const first, second = "j-261225-062442-b2pdwayp6o", "j-261225-062442-b2qqqqqqqq"
	ids := []string{second, first, first, "fix", "fix-login", first + "-tests"}
	for typed, want := range map[string]string{
		"fix":        "fix",
		"fix-":       "fix-login",
		"login":      "fix-login",
		first:        first,
		"b2pdwayp6o": first,
		"b2p":        first,
		"yp6o":       first,
		"b2":         first + " " + second,
		"062442":     "",
	} {
		if got := strings.Join(jobid.Matching(typed, ids), " "); got != want {
			t.Errorf("%s matches %q, want %q", typed, got, want)
		}
	}
}

func TestCutsNumber(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"job-1", "job-12"}:                   true,
		{"2", "job-12"}:                       true,
		{"12", "job-12"}:                      false,
		{"job", "job-12"}:                     false,
		{"job-12", "job-12"}:                  false,
		{"j-2", "j-261225-062442-b2pdwayp6o"}: false,
	} {
		if got := jobid.CutsNumber(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %t", pair, got)
		}
	}
}
