package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// offline makes package managers use their caches at once, rather than retry a
// network that is not there.
var offline = map[string]string{
	"CARGO_NET_OFFLINE":   "true",
	"GOPROXY":             "off",
	"PIP_RETRIES":         "0",
	"UV_OFFLINE":          "1",
	"npm_config_offline":  "true",
	"CODE_RUNNER_OFFLINE": "1", // read by mavenRC
}

// places are the folders that a command's variables point to.
type places struct{ home, caches, temp, reports string }

// environment lists a command's variables. Later sources win: defaults, the
// host's toolchain settings, the network's, pass_env, then the command's own.
func (s *Session) environment(cmd Command, at places) []string {
	h := s.box.host()
	env := map[string]string{
		"PATH": strings.Join(slices.Concat(cmd.PathFirst, h.path), ":"), "HOME": at.home, "TMPDIR": at.temp,
		"USER": "sandbox", "LOGNAME": "sandbox", "LANG": "C.UTF-8", "TERM": "dumb",

		"GOCACHE":    filepath.Join(at.caches, buildCache),
		"GOMODCACHE": filepath.Join(at.caches, goModules),
		"CARGO_HOME": filepath.Join(at.caches, ".cargo"),
		// A same-size edit within a second would otherwise run the stale bytecode.
		"PYTHONDONTWRITEBYTECODE":       "1",
		"PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"UV_LINK_MODE":                  "copy", // its cache is another mount
		"npm_config_update_notifier":    "false",
	}
	maps.Copy(env, h.settings)
	if cmd.Network || !s.box.Isolated() {
		maps.Copy(env, h.online)
	} else {
		maps.Copy(env, offline)
		if s.hasVenv && !cmd.Keep.home() {
			env["UV_NO_SYNC"] = "1" // the worktree's newer files would make `uv run` reinstall the project
		}
	}
	if !s.box.Isolated() {
		env["USER"], env["LOGNAME"] = h.env["USER"], h.env["LOGNAME"]
		env["PYTHONUSERBASE"] = h.expand("~/.local")
	}
	for _, name := range s.box.cfg.PassEnv {
		if value, set := h.env[name]; set {
			env[name] = value
		}
	}
	maps.Copy(env, cmd.Env)
	if cmd.Reports != "" {
		env["CODE_RUNNER_REPORTS"] = at.reports
	}
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// parseEnv reads NAME=value lines.
func parseEnv(lines []string) map[string]string {
	env := map[string]string{}
	for _, line := range lines {
		if name, value, ok := strings.Cut(line, "="); ok {
			env[name] = value
		}
	}
	return env
}
