package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// toolchainPrograms are followed to their installations even from /usr/bin,
// which is too large to look through.
var toolchainPrograms = []string{"go", "python3", "uv", "node", "npm", "cargo", "java", "mvn", "gradle", "gcc", "make"}

// installMarks are files by which a folder is known to hold one installation
// and nothing else: a virtual environment, conda, Python, Go, Node, Rust, a
// JDK, Maven, Gradle, PostgreSQL and Homebrew.
var installMarks = []string{
	"pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "pkg/tool", "include/node", "lib/node_modules/npm", "lib/rustlib",
	"lib/modules", "bin/m2.conf", "lib/gradle-launcher-*", "share/postgresql", "share/postgres.bki", "Cellar",
}

// managers install toolchains side by side, behind shims. Only the named parts
// of each are shown.
var managers = []struct {
	variable, fallback string
	parts              []string
}{
	{"PYENV_ROOT", "~/.pyenv", []string{""}},
	{"RBENV_ROOT", "~/.rbenv", []string{""}},
	{"NODENV_ROOT", "~/.nodenv", []string{""}},
	{"GOENV_ROOT", "~/.goenv", []string{""}},
	{"JENV_ROOT", "~/.jenv", []string{""}},
	{"RUSTUP_HOME", "~/.rustup", []string{""}},
	{"VOLTA_HOME", "~/.volta", []string{"bin", "tools", "layout.v3", "layout.v4"}},
	{"NVM_DIR", "~/.nvm", []string{"versions", "alias", "nvm.sh", "nvm-exec"}},
	{"SDKMAN_DIR", "~/.sdkman", []string{"candidates"}},
	{"ASDF_DATA_DIR", "~/.asdf", []string{""}},
	{"MISE_DATA_DIR", "~/.local/share/mise", []string{"installs", "shims"}},
	{"UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", []string{""}},
	{"PLAYWRIGHT_BROWSERS_PATH", "~/.cache/ms-playwright", []string{""}},
}

// addPath shows the folders on PATH, and the installations that they lead to.
func (h *host) addPath() {
	standard := []string{"/usr/local/bin", "/usr/bin", "/bin"}
	for _, folder := range append(filepath.SplitList(h.env["PATH"]), standard...) {
		folder = filepath.Clean(folder)
		if filepath.IsAbs(folder) && !slices.Contains(h.path, folder) {
			h.path = append(h.path, folder)
		}
	}
	for _, folder := range h.path {
		resolved := hostpath.Real(folder)
		if resolved == "/usr/bin" || resolved == "/usr/sbin" {
			continue
		}
		if shown := h.offer(folder); !shown {
			continue
		}
		h.addInstall(filepath.Dir(resolved))
		entries, _ := os.ReadDir(resolved)
		for _, entry := range entries {
			if entry.Type() == os.ModeSymlink {
				h.addProgram(filepath.Join(resolved, entry.Name()))
			}
		}
	}
	for _, name := range toolchainPrograms {
		if path := h.lookPath(name); path != "" && h.view.shows(hostpath.Real(filepath.Dir(path))) {
			h.addProgram(path)
		}
	}
}

// offer shows a path that was found rather than asked for, unless far more than
// a toolchain would come with it. It reports whether the path is shown.
func (h *host) offer(path string) bool {
	resolved := hostpath.Real(path)
	broad := isShared(resolved) || h.holdsHome(resolved) || slices.ContainsFunc(
		[]string{"~/.local", "~/.local/share", "~/.config", "~/.cache"},
		func(folder string) bool { return resolved == h.expand(folder) })
	if broad || !reachable(path) {
		return false
	}
	h.view.show(path)
	return true
}

// addProgram shows a program, and the installation that it belongs to.
func (h *host) addProgram(path string) {
	resolved, links := hostpath.Follow(path)
	if !isProgram(resolved) {
		return
	}
	h.view.addLinks(links)
	if hostpath.WithinAny(resolved, h.view.shown) {
		return
	}
	if modules, _, found := strings.Cut(resolved, "/lib/node_modules/"); found {
		h.offer(modules + "/lib/node_modules")
		return
	}
	if shown := h.addInstall(filepath.Dir(filepath.Dir(resolved))); !shown {
		h.offer(resolved)
	}
}

// addInstall shows prefix if it is an installation.
func (h *host) addInstall(prefix string) bool {
	marked := slices.ContainsFunc(installMarks, func(mark string) bool { return len(hostpath.Glob(prefix, mark)) > 0 })
	// `python -m venv .` marks a whole project.
	project := reachable(filepath.Join(prefix, "pyvenv.cfg")) && reachable(filepath.Join(prefix, ".git"))
	if !marked || project {
		return false
	}
	if shown := h.offer(prefix); !shown {
		return false
	}
	for _, name := range []string{".condarc", "etc/npmrc", "pip.conf"} {
		h.view.conceal(filepath.Join(prefix, name))
	}
	h.addInterpreter(prefix)
	return true
}

// addInterpreter shows the Python that a virtual environment was made from. It
// reports whether folder is such an environment.
func (h *host) addInterpreter(folder string) bool {
	if !reachable(filepath.Join(folder, "pyvenv.cfg")) {
		return false
	}
	interpreters := []string{filepath.Join(folder, "bin", "python")}
	if bin := parseINI(readText(filepath.Join(folder, "pyvenv.cfg")))["home"]; filepath.IsAbs(bin) {
		interpreters = append(interpreters, hostpath.Glob(bin, "python3*")...)
	}
	for _, path := range interpreters {
		// A job's repository can name any path here, so only a real Python counts.
		resolved, links := hostpath.Follow(path)
		prefix := filepath.Dir(filepath.Dir(resolved))
		if len(hostpath.Glob(prefix, "lib*/p*y*3*/os.py")) == 0 {
			continue
		}
		if shown := h.offer(prefix); shown {
			h.view.addLinks(links)
			h.view.conceal(filepath.Join(prefix, ".condarc"))
		}
	}
	return true
}

func (h *host) addManagers() {
	for _, manager := range managers {
		root := h.folder(manager.variable, h.shimsOwner(manager.fallback))
		for _, part := range manager.parts {
			if shown := h.offer(filepath.Join(root, part)); shown {
				h.settings[manager.variable] = root
			}
		}
	}
	h.offer(h.expand("~/.tool-versions"))
	h.pass(h.settings, "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", "CONDA_PREFIX")
}

// shimsOwner finds a manager that is not in its usual folder by its shims on PATH,
// as in /opt/pyenv/shims.
func (h *host) shimsOwner(usual string) string {
	name := func(path string) string { return strings.TrimPrefix(filepath.Base(path), ".") }
	for _, folder := range h.path {
		if root := filepath.Dir(folder); name(folder) == "shims" && name(root) == name(usual) {
			return root
		}
	}
	return usual
}
