package service_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/coderunner/code-runner/"

// listed maps each package of this module to one of its lists in `go list`. Test
// files do not count, and this module's packages go without its name.
func listed(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-buildvcs=false", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	check(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		names := strings.Fields(line)
		packages[names[0]] = names[1:]
	}
	return packages
}

func TestJobsAreReachedOnlyThroughTheService(t *testing.T) {
	t.Parallel()
	imports := listed(t, "Imports")
	for imported, allowed := range map[string][]string{
		"runner":                  {"internal/service", "internal/fleet/worker"},
		"internal/fleet":          {"internal/service", "internal/fleet/worker", "internal/fleet/embedded"},
		"internal/fleet/worker":   {"cmd/code-runner", "internal/demo"},
		"internal/fleet/embedded": {"cmd/code-runner", "internal/demo"},
	} {
		for _, name := range allowed {
			if !slices.Contains(imports[name], imported) {
				t.Errorf("%s does not import %s: take it out of this rule", name, imported)
			}
		}
		for name, list := range imports {
			// Benchmarks and test rigs set up fleets of their own.
			exempt := strings.HasPrefix(name, "internal/dev/") && imported != "runner"
			if slices.Contains(list, imported) && !slices.Contains(allowed, name) && !exempt {
				t.Errorf("%s imports %s: use internal/service", name, imported)
			}
		}
	}
}

func TestAClientLinksNeitherTheRunnerNorAServer(t *testing.T) {
	t.Parallel()
	const server = "github.com/nats-io/nats-server/v2/server"
	links := listed(t, "Deps")
	for name, want := range map[string]struct{ runner, server bool }{
		"internal/fleet":          {},
		"internal/fleet/embedded": {server: true},
		"internal/fleet/worker":   {runner: true},
		"internal/service":        {runner: true},
	} {
		equal(t, name+" links the runner", slices.Contains(links[name], "runner"), want.runner)
		equal(t, name+" links the server", slices.Contains(links[name], server), want.server)
	}
}
