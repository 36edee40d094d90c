package sandbox

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// goModules is where Go's module cache lies in HOME.
const goModules = "go/pkg/mod"

// mavenRC is read by mvn and mvnw before they start.
const mavenRC = `[ -z "$CODE_RUNNER_OFFLINE" ] || set -- --offline "$@"
# Accept a cached artifact whichever repository the host's own settings got it from.
MAVEN_OPTS="-Daether.enhancedLocalRepository.trackingFilename=_sandbox -Daether.lrm.enhanced.trackingFilename=_sandbox $MAVEN_OPTS"
`

// moduleCache is a host folder of downloaded packages. Commands see it
// copy-on-write, under the name in HOME where its tool looks by default.
type moduleCache struct{ name, source string }

func (h *host) addCache(name, source string) {
	if resolved := hostpath.Real(source); filepath.IsAbs(source) && isFolder(source) && !isShared(resolved) && !h.holdsHome(resolved) {
		h.caches = append(h.caches, moduleCache{name, resolved})
	}
}

// offerAs offers a folder, and names it in a variable if it is shown.
func (h *host) offerAs(variable, folder string) {
	if !filepath.IsAbs(folder) {
		return
	}
	if shown := h.offer(folder); shown {
		h.settings[variable] = folder
	}
}

func (h *host) configHome() string { return h.folder("XDG_CONFIG_HOME", "~/.config") }
func (h *host) cacheHome() string  { return h.folder("XDG_CACHE_HOME", "~/.cache") }

func (h *host) addGo() {
	file := cmp.Or(
		readText(h.folder("GOENV", filepath.Join(h.configHome(), "go/env"))),
		readText(h.expand("~/Library/Application Support/go/env")))
	env := parseEnv(strings.FieldsFunc(file, func(r rune) bool { return r == '\n' || r == '\r' }))
	maps.Copy(env, h.env)
	for _, name := range []string{
		"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "GOAMD64", "CGO_ENABLED",
	} {
		setHarmless(h.settings, name, env[name])
	}
	setHarmless(h.online, "GOPROXY", env["GOPROXY"])
	h.offerAs("GOROOT", env["GOROOT"])
	workspace, _, _ := strings.Cut(env["GOPATH"], ":")
	h.addCache(goModules, cmp.Or(env["GOMODCACHE"], filepath.Join(cmp.Or(workspace, h.expand("~/go")), "pkg/mod")))
	// The user's own build cache holds their other code, and tests that are hidden here.
	h.view.conceal(cmp.Or(env["GOCACHE"], filepath.Join(h.cacheHome(), "go-build")))
}

func (h *host) addPython() {
	for _, packages := range hostpath.Glob(h.expand("~/.local/lib"), "python3*") { // pip install --user
		h.offer(packages)
	}
	h.addCache(".cache/uv", h.folder("UV_CACHE_DIR", filepath.Join(h.cacheHome(), "uv")))
	for _, path := range []string{"/etc/pip.conf", h.expand("~/.pip/pip.conf"), filepath.Join(h.configHome(), "pip/pip.conf")} {
		pip := parseINI(readText(path))
		setHarmless(h.online, "PIP_INDEX_URL", pip["index-url"])
		setHarmless(h.online, "PIP_CERT", pip["cert"])
	}
	h.pass(h.online, "PIP_INDEX_URL", "PIP_CERT", "UV_NATIVE_TLS")
	h.pass(h.settings, "UV_DEFAULT_INDEX", "UV_INDEX_URL") // its cache is kept by index
}

func (h *host) addNode() {
	h.addCache(".npm/_cacache", filepath.Join(h.folder("npm_config_cache", "~/.npm"), "_cacache"))
	h.addCache(".cache/node/corepack", h.folder("COREPACK_HOME", filepath.Join(h.cacheHome(), "node/corepack")))
	for _, path := range []string{"/etc/npmrc", h.expand("~/.npmrc")} {
		// As a file, so that a project's own .npmrc still wins.
		if registry := parseINI(readText(path))["registry"]; harmless(registry) {
			h.homeFiles[".npmrc"] = "registry=" + registry + "\n"
		}
	}
	setHarmless(h.settings, "npm_config_registry", cmp.Or(h.env["npm_config_registry"], h.env["NPM_CONFIG_REGISTRY"]))
}

func (h *host) addRust() {
	cargo := h.folder("CARGO_HOME", "~/.cargo")
	h.offer(filepath.Join(cargo, "bin"))
	h.addCache(".cargo/registry", filepath.Join(cargo, "registry"))
	h.addCache(".cargo/git", filepath.Join(cargo, "git"))
	for _, name := range []string{"credentials.toml", "credentials", "config.toml", "config"} {
		h.view.conceal(filepath.Join(cargo, name))
	}
	if sources := cargoSources(cmp.Or(readText(filepath.Join(cargo, "config.toml")), readText(filepath.Join(cargo, "config")))); sources != "" {
		h.homeFiles[".cargo/config.toml"] = sources
	}
}

func (h *host) addJava() {
	h.offerAs("JAVA_HOME", h.folder("JAVA_HOME", ""))
	gradle := h.folder("GRADLE_USER_HOME", "~/.gradle")
	h.addCache(".gradle/caches/modules-2", filepath.Join(gradle, "caches/modules-2"))
	h.addCache(".gradle/wrapper", filepath.Join(gradle, "wrapper"))

	user := parseMavenSettings(readText(h.expand("~/.m2/settings.xml")))
	repository := strings.NewReplacer("${user.home}", h.home, "${env.HOME}", h.home).Replace(strings.TrimSpace(user.LocalRepository))
	h.addCache(".m2/repository", cmp.Or(repository, h.expand("~/.m2/repository")))
	h.addCache(".m2/wrapper", h.expand("~/.m2/wrapper"))
	h.homeFiles[".mavenrc"] = mavenRC
	if len(user.Mirrors) > 0 {
		h.homeFiles[".m2/settings.xml"] = user.mirrorsOnly()
	}
	global := []string{"/etc/maven/settings.xml"}
	if mvn := h.lookPath("mvn"); mvn != "" {
		global = append(global, filepath.Join(hostpath.Real(mvn), "../../conf/settings.xml"))
	}
	for _, path := range global {
		if reachable(path) {
			h.standIns[hostpath.Real(path)] = parseMavenSettings(readText(path)).mirrorsOnly()
		}
	}
}
