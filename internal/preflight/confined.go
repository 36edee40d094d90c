package preflight

import (
	"os"
	"path"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

var containerTools = text.Set("docker docker-compose podman podman-compose nerdctl")

const dockerFix = lack.DockerFix

// absolutePath finds absolute paths in a command, but not those of URLs.
var absolutePath = lazyregexp.New(`(?:^|[\s'"=<(‘“` + "`" + `])((?:~|\$HOME|\$\{HOME\})?(?:/[\pL\pN_.@+-]+)+)`)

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
		if folder := path.Dir(place); c.blind == nil && (folder == "/tmp" || folder == "/var/tmp") {
			continue // most likely the command's own output, and else the baseline will miss it
		}
		if c.blind != nil {
			r.warn(c.field, "if it needs it, add it to sandbox.blind_paths",
				"%s names a host path that the sandbox does not show", c.field)
		} else {
			r.warn(c.field, "add it to sandbox.read_paths", "%s needs %s, which the sandbox does not show", c.name(), match[1])
		}
	}
}
