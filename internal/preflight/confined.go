package preflight

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

var containerTools = set("docker docker-compose podman podman-compose nerdctl")

const dockerFix = "start the container on the host and name its port in sandbox.services, or run this check as a local task"

// absolutePath finds absolute paths in a command or its output, but not those of URLs.
var absolutePath = regexp.MustCompile(`(?:^|[\s'"=<(‘“` + "`" + `])((?:~|\$HOME|\$\{HOME\})?(?:/[\pL\pN_.@+-]+)+)`)

// isScratch reports whether the sandbox has its own copy of a path.
func isScratch(place string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(place, "/"), "/")
	return top == "dev" || top == "proc" || top == "" || place == "/tmp" || place == "/var/tmp" || place == hostpath.Home()
}

func onHost(place string) bool {
	_, err := os.Stat(place)
	return err == nil
}

func (r *Report) warnHostFiles(c *command, t Tree) {
	for _, match := range absolutePath.FindAllStringSubmatch(c.spec.Command, 50) {
		place := path.Clean(hostpath.Expand(match[1]))
		if _, inside := hostpath.Below(t.Root, place); inside || isScratch(place) || t.Sees(place, c.blind != nil) || !onHost(place) {
			continue
		}
		if c.blind != nil {
			r.warn(c.field, "if it needs it, add it to sandbox.blind_paths",
				"%s names a host path that the sandbox does not show", c.field)
		} else {
			r.warn(c.field, "add it to sandbox.read_paths", "%s needs %s, which the sandbox does not show", c.name(), match[1])
		}
	}
}

var (
	dockerFailure = regexp.MustCompile(`(?i)connect to the docker (daemon|api)|docker\.sock|valid docker environment|rootless docker not found|` +
		`error while fetching server api version|(docker|docker-compose|podman): (command )?not found|connect to podman`)
	networkFailure = regexp.MustCompile(`(?i)could not resolve host|temporary failure in name resolution|network is unreachable|` +
		`\b(EAI_AGAIN|ENETUNREACH|UnknownHostException)\b|getaddrinfo ENOTFOUND|dial tcp: lookup |failed to lookup address|name or service not known`)
	fileFailure = regexp.MustCompile(`(?i)no such file|ENOENT|not found|does not exist|cannot (open|find|access)|can't open`)
)

// SandboxCause returns a sentence, with the fix, if a command's output shows
// that it needed Docker, the network or a host file that the sandbox hides.
// Otherwise it returns "". The sentence may quote a path from the output.
func SandboxCause(output string, sees func(hostPath string) bool) string {
	switch {
	case dockerFailure.MatchString(output):
		return "The command needs Docker, which the sandbox does not offer: " + dockerFix + "."
	case networkFailure.MatchString(output):
		return "The command could not reach the network, which is off unless the job asks for it: fetch what it needs in setup " +
			"with network: setup, or set network: all. Both need sandbox.allow_network."
	}
	looked := 0
	for line := range strings.Lines(output) {
		if sees == nil || looked > 100 {
			break
		}
		line = line[:min(len(line), 1000)]
		if !strings.Contains(line, "/") || !fileFailure.MatchString(line) {
			continue
		}
		for _, match := range absolutePath.FindAllStringSubmatch(line, 4) {
			looked++
			place := path.Clean(strings.TrimRight(match[1], "."))
			if path.IsAbs(place) && !isScratch(place) && !isReporter(line, match[1]) && !sees(place) && onHost(place) {
				return fmt.Sprintf("The command needs %s, which the sandbox hides: add it to sandbox.read_paths in the host's config, or commit it.", place)
			}
		}
	}
	return ""
}

// isReporter reports whether a path is the program or source file that a line of
// output comes from, and not the file that it misses.
func isReporter(line, name string) bool {
	rest, first := strings.CutPrefix(strings.TrimSpace(line), name)
	return first && !strings.HasPrefix(strings.ToLower(rest), ": no such file")
}
