package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// systemPaths are the globs that every command may read. /etc is listed piece
// by piece, since a root worker's commands own every file that they are shown.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store", "/snap",
	"/sys/devices/system/cpu",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld-musl-*", "/etc/localtime", "/etc/timezone", "/etc/os-release",
	"/etc/debian_version", "/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/fonts", "/etc/terminfo",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/java", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
	"/etc/java", "/etc/java-*", "/etc/maven", "/etc/python3*", "/etc/perl", "/etc/php", "/etc/R",
}

// networkFiles are shown only with the network on.
var networkFiles = []string{"/etc/resolv.conf", "/etc/gai.conf"}

// secretPaths stay hidden even when a folder around them is shown.
var secretPaths = []string{
	"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private",
	"/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/pip.conf",
	"~/.ssh", "~/.gnupg", "~/.aws", "~/.azure", "~/.kube", "~/.docker", "~/.netrc", "~/.git-credentials", "~/.pgpass",
	"~/.config/gh", "~/.config/gcloud", "~/.config/code-runner", "~/.npmrc", "~/.yarnrc.yml", "~/.pypirc", "~/.condarc",
	"~/.m2/settings.xml", "~/.m2/settings-security.xml", "~/.gradle/gradle.properties",
}

// host is what the worker's machine offers to commands. It is found by reading
// files and variables alone, and does not change afterwards.
type host struct {
	env  map[string]string
	home string // a real path, or empty
	path []string
	view view

	caches []moduleCache
	// settings are variables for every command; online, for those with a network.
	settings, online map[string]string
	// homeFiles, by name in HOME, and standIns, by real path, are the host's
	// configuration files with only their harmless settings.
	homeFiles, standIns map[string]string
}

func discover(env map[string]string) *host {
	h := &host{
		env:      env,
		settings: map[string]string{}, online: map[string]string{},
		homeFiles: map[string]string{".gitconfig": gitIdentity}, standIns: map[string]string{},
	}
	if filepath.IsAbs(env["HOME"]) {
		var links map[string]string
		h.home, links = hostpath.Follow(env["HOME"])
		h.view.addLinks(links)
	}
	for _, pattern := range systemPaths {
		matches, _ := filepath.Glob(pattern)
		h.view.show(matches...)
	}
	for _, path := range secretPaths {
		h.view.conceal(h.expand(path))
	}
	h.addPath()
	h.addManagers()
	h.addNetworkSettings()
	h.addGo()
	h.addPython()
	h.addNode()
	h.addRust()
	h.addJava()
	return h
}

// holdsHome reports whether a real path is the home folder, or a folder around it.
func (h *host) holdsHome(folder string) bool { return hostpath.Within(h.home, folder) }

// expand replaces a leading ~ by the home folder's real path, as it was when the sandbox was made.
func (h *host) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(cmp.Or(h.home, "/nonexistent"), path[1:])
	}
	return path
}

// folder returns the path in a variable, or else the default.
func (h *host) folder(variable, fallback string) string {
	if filepath.IsAbs(h.env[variable]) {
		return filepath.Clean(h.env[variable])
	}
	return h.expand(fallback)
}

func (h *host) lookPath(name string) string {
	for _, folder := range h.path {
		if path := filepath.Join(folder, name); isProgram(path) {
			return path
		}
	}
	return ""
}

func (h *host) shell() (string, error) {
	if path := h.lookPath("bash"); path != "" {
		return path, nil
	}
	return "", hostLacks("install bash", "bash is not on PATH")
}

// isShared reports whether folder is one that everything on the host uses.
func isShared(folder string) bool {
	return slices.Contains([]string{"/", "/tmp", "/var/tmp", "/dev", "/dev/shm", "/etc", "/home", "/opt", "/run", "/srv", "/var"}, folder)
}

// readText returns nothing for a file that cannot be read.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\ufeff")
}

// gitIdentity lets a test commit in a repository of its own.
const gitIdentity = "[user]\n\tname = code-runner\n\temail = code-runner@localhost\n"
