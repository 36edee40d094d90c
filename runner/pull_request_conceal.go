package runner

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// shortestKey keeps a stand-in such as "none" from being taken for a secret.
const shortestKey = 8

// concealer returns the function that takes this host's tokens, keys and folders out of a text.
func (e *execution) concealer(c *contract.Contract) func(string) string {
	cfg := e.runner.host.Config
	folders := map[string]string{hostpath.Home(): "~", e.runner.state: "[state]", c.Source.Common: "[git]", c.Source.Root: "."}
	for _, path := range c.Private {
		folders[path] = "[private]"
	}
	innerFirst := slices.SortedFunc(maps.Keys(folders), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	innerFirst = slices.DeleteFunc(innerFirst, func(folder string) bool { return len(folder) <= len("/") })
	patterns := map[string]*regexp.Regexp{}
	for _, folder := range innerFirst {
		patterns[folder] = wholePath(folder)
	}
	forges := forge.Known(cfg, false)

	return func(s string) string {
		s = git.Redact(s)
		for _, f := range forges {
			s = f.Redact(s)
		}
		for _, backend := range cfg.Backends {
			if key := strings.TrimSpace(os.Getenv(backend.APIKeyEnv)); len(key) >= shortestKey {
				s = strings.ReplaceAll(s, key, "[key]")
			}
		}
		for _, folder := range innerFirst {
			s = patterns[folder].ReplaceAllString(s, "${1}"+folders[folder]+"${2}")
		}
		return s
	}
}

// wholePath matches a path where it is not a part of a longer name.
func wholePath(path string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(strings.ToValidUTF8(path, "")) + `($|[^\w-])`)
}
