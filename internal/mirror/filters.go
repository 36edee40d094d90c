package mirror

import (
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/shell"
)

// LargeFiles is the filter of Git LFS. It is the only one that runs in every work tree
// of the mirror, since it keeps its files there.
const LargeFiles = "lfs"

// filter is a driver of the user's git config.
type filter struct {
	clean, smudge, process string
	required               bool
}

// filters returns the user's filters by name, but for that of Git LFS.
func (m *Mirror) filters() map[string]filter {
	filters := map[string]filter{}
	for _, setting := range m.settings() {
		rest, isFilter := strings.CutPrefix(setting.Key, "filter.")
		dot := strings.LastIndexByte(rest, '.')
		if !isFilter || dot < 0 || rest[:dot] == LargeFiles {
			continue
		}
		f := filters[rest[:dot]]
		switch rest[dot+1:] {
		case "clean":
			f.clean = setting.Value
		case "smudge":
			f.smudge = setting.Value
		case "process":
			f.process = setting.Value
		case "required":
			f.required = isOn(setting.Value)
		}
		filters[rest[:dot]] = f
	}
	return filters
}

// FilterNames lists the filters in the user's config, but for that of Git LFS.
func (m *Mirror) FilterNames() []string { return slices.Sorted(maps.Keys(m.filters())) }

// HasFilter reports whether the user's config says how to store a file through a filter.
func (m *Mirror) HasFilter(name string) bool {
	f := m.filters()[name]
	return name == LargeFiles || f.clean != "" || f.process != "" || f.smudge != "" && !f.required
}

// filtersOff are the settings that keep the user's filters from running. Git runs no
// command of a filter whose process is empty.
func (m *Mirror) filtersOff() []string {
	var settings []string
	for name := range m.filters() {
		settings = append(settings, "filter."+name+".process=", "filter."+name+".required=false")
	}
	return settings
}

// Filtering is [Mirror.WorkTree] with the user's filters. Each runs in the source's own
// folder, as under the user's own git, so it finds its keys and none of dir's files. Each is
// required, since git would otherwise store the unfiltered content when it fails.
func (m *Mirror) Filtering(dir, index string) git.Repo {
	r := m.workTree(dir, index)
	enter := "unset GIT_WORK_TREE GIT_INDEX_FILE GIT_DIR GIT_PREFIX GIT_CONFIG_PARAMETERS; cd " + shell.Quote(m.folder()) + " || exit; "
	for name, f := range m.filters() {
		key, prelude := "filter."+name, enter
		if m.runsInstalledModule(f) {
			prelude += "export " + safePath + "; "
		}
		r = r.Set(key + ".required=true")
		if f.process != "" {
			r = r.Set(key + ".process=" + prelude + f.process)
			continue
		}
		for suffix, command := range map[string]string{".clean=": f.clean, ".smudge=": f.smudge} {
			if command == "" {
				command = "cat"
			}
			r = r.Set(key + suffix + strings.ReplaceAll(prelude, "%", "%%") + command) // git expands %f in these two
		}
	}
	return r
}
