// Package jobid says how a job's id can be shortened.
package jobid

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// generated matches the ids that jobfile.NewID makes: a date, a time and a random part.
var generated = lazyregexp.New(`^j-\d{6}-\d{6}-([a-z2-7]{10})$`)

// Short is the random part of an id that was generated, and all of any other.
func Short(id string) string {
	match := generated.FindStringSubmatch(id)
	if match == nil {
		return id
	}
	return match[1]
}

// IsGenerated reports whether an id was made at random, so that no other job has it.
func IsGenerated(id string) bool { return generated.MatchString(id) }

// Matching returns, in order, the ids that typed may stand for. A whole id is taken
// before a whole random part, and that before a beginning or an ending.
func Matching(typed string, ids []string) []string {
	for _, matches := range []func(id string) bool{
		func(id string) bool { return id == typed },
		func(id string) bool { return Short(id) == typed },
		func(id string) bool {
			return strings.HasPrefix(id, typed) || strings.HasSuffix(id, typed) || strings.HasPrefix(Short(id), typed)
		},
	} {
		found := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !matches(id) })
		if len(found) > 0 {
			slices.Sort(found)
			return slices.Compact(found)
		}
	}
	return nil
}

// CutsNumber reports whether typed is a chosen id with part of a number cut off, as
// job-1 is of job-12. That is more likely another job of the series than a short form.
func CutsNumber(typed, id string) bool {
	if IsGenerated(id) || typed == id {
		return false
	}
	cut := len(id) - len(typed)
	if strings.HasPrefix(id, typed) {
		cut = len(typed)
	}
	return strings.Trim(id[cut-1:cut+1], "0123456789") == ""
}
